package analysis

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"dlxoperator.dev/dlx-operator/internal/golden"
	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

type example struct {
	name  string
	vhost *vhost
	want  string
}

func version(major, minor int) func(*vhost) {
	return func(v *vhost) { v.Version = topology.Version{major, minor, 0} }
}

func loopExamples() []example {
	retry := func(main ...string) *vhost {
		return newVhost().queue("work", append(main, "dlx=", "key=wait")...).queue("wait", "dlx=", "key=work", "ttl=5000")
	}
	byName := func(exchangeType, key string) *vhost {
		return newVhost().queue("q", "dlx=", "ttl=1").exchange("in", exchangeType).bind("in", key, "q")
	}
	twoTopics := func(first, second string) *vhost {
		return newVhost().queue("a", "dlx=x", "ttl=1").queue("b", "dlx=y", "ttl=1").queue("rest").
			exchange("x", "topic").exchange("y", "topic").bind("x", first, "b").bind("y", second, "a").bind("x", "#", "rest").bind("y", "#", "rest")
	}
	twoHeaders := func(second string) *vhost {
		return newVhost().queue("a", "dlx=x", "ttl=1").queue("b", "dlx=y", "ttl=1").queue("rest").exchange("x", "headers").
			exchange("y", "headers").bind("x", "", "b", "kind=one").bind("y", "", "a", second).bind("x", "", "rest").bind("y", "", "rest")
	}
	alternate := func(pattern string) *vhost {
		return newVhost().queue("q", "dlx=x", "key=a.b", "ttl=1").queue("rest").exchange("x", "topic", "alternate-exchange=back").
			exchange("back", "fanout").bind("x", pattern, "rest").bind("back", "", "q")
	}
	return []example{
		{"retry by rejection", retry(), "warning Cycle wait,work"},
		{"retry by TTL", retry("ttl=100"), "error Cycle wait,work"},
		{"retry by drop-head", retry("max-length=5"), "error Cycle wait,work"},
		{"a full queue that refuses sends nothing", retry("max-length=5", "overflow=reject-publish"), "warning Cycle wait,work"},
		{"retry by delivery limit", retry("queue-type=quorum", "delivery-limit=3"), "error Cycle wait,work"},
		{"default delivery limit of 4.0", retry("queue-type=quorum").with(version(4, 0)), "error Cycle wait,work"},
		{"no default delivery limit on 3.13", retry("queue-type=quorum").with(version(3, 13)), "warning Cycle wait,work"},
		{"own name through a fanout", byName("fanout", ""), "warning Cycle q; warning Unroutable q"},
		{"own name through a direct binding", byName("direct", "q"), "error Cycle q"},
		{"own name through a topic binding", byName("topic", "*"), "error Cycle q; warning Unroutable q"},
		{"own name through a direct binding before a fanout", byName("fanout", "").bind("amq.direct", "q", "@in"), "error Cycle q; warning Unroutable q"},
		{"own name supplied upstream of a fanout", byName("fanout", "").queue("up", "dlx=in", "key=q"), "error Cycle q; warning Unroutable q"},
		{"patterns that overlap", twoTopics("order.*.#", "#.eu"), "error Cycle a,b"},
		{"patterns that do not overlap", twoTopics("order.*", "*.*.eu"), ""},
		{"patterns that only too long a key could match", twoTopics(strings.Repeat("a", 128)+".#", "#."+strings.Repeat("b", 127)), ""},
		{"the same with stars", twoTopics(strings.Repeat("a", 128)+".*", "*."+strings.Repeat("b", 127)), ""},
		{"a star needs a word", twoTopics("*", ""), ""},
		{"a star takes an empty word", twoTopics("a.*.b", "*..*"), "error Cycle a,b"},
		{"no key is one empty word", twoTopics("*", "#."), ""},
		{"headers that agree", twoHeaders("size=big"), "error Cycle a,b"},
		{"headers that exclude each other", twoHeaders("kind=two"), ""},
		{"a header that only has to be there", twoHeaders("kind=null"), "error Cycle a,b"},
		{"alternate exchange taken", alternate("b.*"), "error Cycle q"},
		{"alternate exchange not taken", alternate("a.*"), ""},
		{"a return with another key", newVhost().queue("a", "dlx=x", "ttl=1").queue("b", "dlx=x", "key=second", "ttl=1").queue("end").
			exchange("x", "direct").bind("x", "first", "b").bind("x", "second", "a").bind("amq.direct", "first", "a").bind("x", "second", "end"),
			"error Cycle a; error Cycle a,b"},
		{"a way back that the first way hides", newVhost().queue("home", "dlx=x", "key=one", "ttl=1").queue("a", "dlx=y", "ttl=1").
			queue("b", "dlx=y", "ttl=1").queue("turn", "dlx=z", "key=two", "ttl=1").internal("x", "direct").internal("y", "direct").internal("z", "direct").
			bind("x", "one", "a").bind("x", "one", "b").bind("y", "one", "turn").bind("z", "two", "a").bind("y", "two", "home"),
			"error Cycle a,b,home,turn"},
		{"an internal exchange lets in no key", newVhost().queue("q", "dlx=x", "ttl=1").queue("rest").internal("x", "topic").
			bind("x", "never.*", "q").bind("x", "#", "rest"), ""},
		{"a plugin's exchange", newVhost().queue("q", "dlx=x", "ttl=1").exchange("x", "x-consistent-hash").bind("x", "1", "q"),
			"warning Cycle q; warning NotModelled q"},
	}
}

func deadEndExamples() []example {
	lost := func(arguments ...string) *vhost {
		return newVhost().queue("q", arguments...).queue("dlq").exchange("in", "topic").bind("in", "order.*", "q")
	}
	return []example{
		{"missing exchange", lost("dlx=x"), "error Unroutable q"},
		{"missing exchange, manifests alone", lost("dlx=x").partial(), "warning Unroutable q"},
		{"the default exchange by its label", lost("dlx=amq.default"), "error Unroutable q"},
		{"an exchange from a policy", lost().policy("all", "^q", 0, "dlx=x"), "error Unroutable q"},
		{"missing queue", lost("dlx=", "key=nowhere"), "error Unroutable q"},
		{"no bindings", lost("dlx=amq.fanout"), "error Unroutable q"},
		{"binding to a missing queue", lost("dlx=x").exchange("x", "fanout").bind("x", "", "dlqs"), "error Unroutable q"},
		{"a wildcard on a direct exchange", lost("dlx=x").exchange("x", "direct").bind("x", "#", "dlq"), "error Unroutable q"},
		{"some keys lost", lost("dlx=x").exchange("x", "direct").bind("x", "order.paid", "dlq"), "warning Unroutable q"},
		{"all bound keys routed", lost("dlx=x").exchange("x", "topic").bind("x", "order.#", "dlq"), ""},
		{"one length of key lost", lost("dlx=x").exchange("x", "topic").bind("in", "user.#", "q").
			bindAll("x", []string{"order.#", "user", "user.*", "user.*.*.*.#"}, "dlq"), "warning Unroutable q"},
		{"every length of key routed", lost("dlx=x").exchange("x", "topic").bind("in", "user.#", "q").
			bindAll("x", []string{"order.#", "user", "user.*", "user.*.*.#"}, "dlq"), ""},
		{"a binding that leads nowhere beats the alternate", lost("dlx=x", "key=k").exchange("x", "direct", "alternate-exchange=amq.fanout").
			exchange("y", "direct").bind("x", "k", "@y").bind("amq.fanout", "", "dlq"), "error Unroutable q"},
		{"a binding to a missing queue beats the alternate", lost("dlx=x").exchange("x", "topic", "alternate-exchange=amq.fanout").
			bind("x", "#.paid", "gone").bind("amq.fanout", "", "dlq"), "warning Unroutable q"},
		{"such a binding behind one that picks the queue", lost("dlx=amq.headers").exchange("x", "topic", "alternate-exchange=amq.fanout").
			bind("amq.headers", "", "@x", "x-match=all-with-x", "x-last-death-queue=q").
			bind("x", "#.paid", "@amq.direct").bind("amq.fanout", "", "dlq"), "warning Unroutable q"},
		{"the default exchange is no alternate", lost("dlx=x", "key=dlq").exchange("x", "direct", "alternate-exchange="), "error Unroutable q"},
		{"a policy gives the default exchange an alternate", lost("dlx=x").exchange("x", "direct", "alternate-exchange=").
			policy("p", "^$", 0, "alternate-exchange=amq.fanout").bind("amq.fanout", "", "dlq"), ""},
		{"a policy gives a built-in exchange an alternate", lost("dlx=amq.direct").
			policy("p", "direct", 0, "alternate-exchange=amq.fanout").bind("amq.fanout", "", "dlq"), ""},
		{"an undeclared exchange with bindings", lost("dlx=x").bind("x", "", "dlq"), "warning NotModelled q"},
	}
}

func settingsExamples() []example {
	return []example{
		{"limits with no exchange", newVhost().queue("q", "queue-type=quorum", "ttl=60000", "max-length=9").with(version(4, 2)), "warning NoDeadLetterExchange q"},
		{"a stream is not dead-lettered", newVhost().queue("q", "queue-type=stream", "max-length-bytes=9"), ""},
		{"at-least-once with drop-head", newVhost().queue("q", "queue-type=quorum", "dlx=", "key=dlq", "dead-letter-strategy=at-least-once").queue("dlq"),
			"warning AtLeastOnceFallback q"},
		{"one key of another type", newVhost().queue("q").policy("p", "^q", 0, "dlx=x", "delivery-limit=3"), "warning PolicyNotApplied q"},
		{"a policy for another type alone", newVhost().queue("q").policy("p", "", 0, "delivery-limit=3"), ""},
		{"tied policies", newVhost().queue("q").policy("all", "", 0, "ha-mode=all").policy("dlx", "q", 0, "dlx=x"), "error Unroutable q; warning PolicyTie q"},
		{"only the highest policy applies", newVhost().queue("q").policy("all", "", 1, "ha-mode=all").policy("dlx", "q", 0, "dlx=x"), ""},
		{"a policy that matches its dead-letter queue", newVhost().queue("q").queue("dlq").bind("amq.fanout", "", "dlq").
			policy("all", ".*", 0, "dlx=amq.fanout", "ttl=9"), "error Cycle dlq"},
		{"a glob for a pattern", newVhost().queue("q").policy("p", "*", 0, "dlx=x"), "warning NotModelled q"},
		{"a pattern of PCRE's own", newVhost().queue("q").policy("p", `q++`, 0, "dlx=x"), "warning NotModelled q"},
		{"an operator policy's TTL", newVhost().queue("q", "dlx=amq.fanout").bind("amq.fanout", "", "q").with(func(v *vhost) {
			v.OperatorPolicies = newVhost().policy("cap", "", 0, "ttl=1").Policies
		}), "error Cycle q"},
		{"a name that a terminal would obey", newVhost().queue("q\x1b[2J", "dlx=x\n"), "error Unroutable q\x1b[2J"},
	}
}

func managedExamples() []example {
	ladder := "orders,orders.retry.1.5s,orders.retry.2.5s"
	untyped := func(d *layout.Design) { d.Bindings[0].ExchangeType = "" }
	return []example{
		{"the ladder", newVhost().business("orders", 3, ownQueue).business("users", 0, ownQueue), ""},
		{"the ladder in an export", newVhost().business("orders", 3, ownQueue).with(version(4, 2)).exported(), ""},
		{"the longest ladder", newVhost().business("orders", 100, toExchange("shop", "users.failed")).business("users", 100, ownQueue), ""},
		{"discard", newVhost().business("orders", 1, layout.Destination{Kind: layout.ToDiscard}), ""},
		{"own exchange", newVhost().business("orders", 0, toExchange("shop")), "error Cycle orders"},
		{"own exchange after retries", newVhost().business("orders", 2, toExchange("shop")), "error Cycle " + ladder},
		{"own exchange of no given type", newVhost().business("orders", 0, toExchange("shop"), untyped).partial(), "error Cycle orders; warning NotModelled orders"},
		{"own exchange and key through a relay", newVhost().business("orders", 1, toExchange("shop", "orders.again")),
			"error Cycle orders,orders.relay.*,orders.retry.1.5s"},
		{"a look-alike", newVhost().business("orders", 2, toExchange("shop", "users.x")).business("users", 0, ownQueue), ""},
		{"a loop of three", newVhost().business("a", 1, toQueue("b")).business("b", 0, toQueue("c")).business("c", 0, toQueue("a")), "error Cycle a,a.retry.1.5s,b,c"},
		{"a way back for one cause", newVhost().business("a", 1, ownQueue, route(topology.Expired, toQueue("b"))).business("b", 0, toQueue("a")),
			"error Cycle a,a.retry.1.5s,b"},
		{"a way back that a shorter one hides", newVhost().queue("q", "dlx=y").exchange("x", "topic").exchange("y", "topic").
			business("a", 1, toExchange("x", "one.two"), route(topology.DeliveryLimit, toExchange("x"))).
			bind("x", "two.#", "q").bind("x", "*.*", "@y").bind("y", "*.one", "a").queue("rest").bind("x", "#", "rest").bind("y", "#", "rest"),
			"error Cycle a; error Cycle a,a.retry.1.5s,q"},
		{"a route that cannot fire", newVhost().business("a", 1, ownQueue, route(topology.MaxLen, toQueue("a"))), ""},
		{"a loop closed by someone else", newVhost().business("orders", 2, toExchange("out")).exchange("out", "fanout").
			queue("theirs", "dlx=shop", "ttl=9").bind("out", "", "theirs"), "error Cycle " + ladder + ",theirs; warning Unroutable theirs"},
		{"a foreign fault elsewhere", newVhost().business("orders", 2, ownQueue).queue("theirs", "dlx=x"), "error Unroutable theirs"},
		{"a dead end after retries", newVhost().business("orders", 2, ownQueue, route(topology.Rejected, toExchange("out"))).exchange("out", "direct").
			queue("dlq").bind("out", "other", "dlq"), "error Unroutable orders"},
		{"a key kept from the alternate after retries", newVhost().business("orders", 1, toExchange("out")).queue("rest").
			exchange("out", "topic", "alternate-exchange=amq.fanout").bind("amq.fanout", "", "rest").bind("out", "#.paid", "@amq.direct"),
			"warning Unroutable orders"},
		{"a relay that leads nowhere", newVhost().business("orders", 1, toExchange("out", "k")), "error Unroutable orders"},
		{"an exchange that manifests do not declare", newVhost().business("orders", 1, toExchange("out")).partial(), "warning Unroutable orders"},
	}
}

func TestFindings(t *testing.T) {
	for file, examples := range map[string][]example{
		"loops": loopExamples(), "dead-ends": deadEndExamples(), "settings": settingsExamples(), "managed": managedExamples(),
	} {
		var text strings.Builder
		for _, e := range examples {
			findings := e.vhost.analyse()
			before, after, hashed := strings.Cut(e.want, "*")
			if got := summary(findings); got != e.want && (!hashed || !strings.HasPrefix(got, before) || !strings.HasSuffix(got, after)) {
				t.Errorf("%s: got %q, want %q", e.name, got, e.want)
			}
			for _, f := range findings {
				fmt.Fprintf(&text, "%s: %s %s\n\t%s\n", e.name, f.Severity, f.Code, f.Message)
			}
			shuffle(e.vhost)
			if again := e.vhost.analyse(); !reflect.DeepEqual(findings, again) {
				t.Errorf("%s: the order of the listing changes\n%+v\ninto\n%+v", e.name, findings, again)
			}
		}
		path := "testdata/" + file + ".golden"
		golden.Check(t, path, text.String())
	}
}

func shuffle(v *vhost) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, list := range []any{v.Queues, v.Exchanges, v.Bindings, v.Policies} {
		random.Shuffle(reflect.ValueOf(list).Len(), reflect.Swapper(list))
	}
}

func TestALongLoopHasAShortMessageAndEveryQueue(t *testing.T) {
	findings := ring(2000).analyse()
	if len(findings) != 1 || len(findings[0].Queues) != 2000 || len(findings[0].Path) != 2000 || len(findings[0].Message) > 1200 {
		t.Fatalf("got %.2000s", fmt.Sprint(findings))
	}
}

func TestTheLargestBusinessQueueIsWithinTheLimit(t *testing.T) {
	v := newVhost().business("orders", 100, toExchange("shop"), func(d *layout.Design) {
		for i := range 255 {
			d.Bindings = append(d.Bindings, layout.Binding{Exchange: "shop", RoutingKey: fmt.Sprintf("#.k%d.*", i)})
		}
	})
	if findings := v.analyse(); len(findings) != 1 || findings[0].Code != DeadLetterCycle || len(findings[0].Queues) != 101 {
		t.Errorf("got %.500s", summary(findings))
	}
}

func TestExplosivePatternsReachTheLimitAndSpareTheRest(t *testing.T) {
	v := explosive().business("orders", 1, toExchange("shop")).queue("late", "dlx=nowhere")
	got := summary(v.analyse())
	for _, want := range []string{"warning AnalysisLimit q", "error Cycle orders,", "error Unroutable late"} {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %q", want, got)
		}
	}
}

// The limit is counted in steps, so this holds on any machine.
func TestLargeVhostsAreWithinTheLimit(t *testing.T) {
	for _, shape := range shapes {
		if count := unproved(shape.make(benchQueues).analyse()); (count > 0) != shape.explodes {
			t.Errorf("%s: %d queues are not proved", shape.name, count)
		}
	}
}

func TestALoopIsFoundWhereverTheStepsOfOnePartRunOut(t *testing.T) {
	for rules := range 30 {
		v := newVhost().exchange("in", "headers", "alternate-exchange=t").internal("t", "topic").internal("dlx", "headers").
			queue("q", "dlx=dlx", "ttl=1").queue("other").bind("t", "a.*", "q").bind("dlx", "", "@t", "h=yes")
		for i := range 6 {
			v.bind("in", "", "other", fmt.Sprint("g=v", i))
		}
		for i := range rules {
			v.bind("dlx", "", "@t", "g=v5", fmt.Sprint("e=v", i))
		}
		if got := summary(v.analyse()); !strings.Contains(got, "error Cycle q") {
			t.Errorf("with %d more bindings: got %q", rules, got)
		}
	}
}

func TestQueuesThatAMessagePassesOnceAreFoundAmongMany(t *testing.T) {
	v := newVhost().queue("z", "dlx=zx", "ttl=1").exchange("zx", "topic").bind("zx", "#", "z").bind("zx", "in.*", "b").business("b", 0, toExchange("zx", "out"))
	for i := range 3000 {
		exchange, first, second := fmt.Sprint("x", i), fmt.Sprint("a", i), fmt.Sprint("c", i)
		v.exchange(exchange, "topic").queue(first, "dlx="+exchange, "ttl=1").queue(second, "dlx="+exchange, "ttl=1", "key=out").
			bind(exchange, "#", first).bind(exchange, "in", second)
	}
	onLoops := map[string]bool{}
	for _, f := range v.analyse() {
		for _, name := range f.Queues {
			onLoops[name] = onLoops[name] || f.Code == DeadLetterCycle && f.Severity == Error
		}
	}
	for _, q := range v.Queues {
		if !onLoops[q.Name] && !v.Managed[q.Name].Transit {
			t.Fatalf("%s is in no error", q.Name)
		}
	}
}

func TestTooManyArrivalsReachTheLimitAndSpareTheRest(t *testing.T) {
	v := newVhost().business("orders", 2, ownQueue).internal("h", "headers").queue("rest").
		bind("h", "", "rest", "x-match=all-with-x", "x-last-death-reason=maxlen")
	for i := range 2000 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=h").queue(name+".tenant", "dlx=amq.direct").bind("h", "", name+".tenant", "tenant="+name)
	}
	if got := summary(v.analyse()); !strings.Contains(got, "warning AnalysisLimit q") || strings.Contains(got, "orders") {
		t.Errorf("got %.500s", got)
	}
}
