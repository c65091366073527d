package analysis

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// shapes make topologies of about so many queues, with five bindings for each.
var shapes = []struct {
	name string
	make func(queues int) *vhost
	// explodes is set where a key goes on to about one more queue, so that paths neither die out nor soon meet.
	explodes bool
}{
	{name: "services", make: services},
	{name: "policy-each", make: policyEach},
	{name: "headers", make: byHeaders},
	{name: "parked", make: parked},
	{name: "parked-internal", make: parkedInternal},
	{name: "alternates", make: alternates},
	{name: "lossy", make: lossy},
	{name: "retry-pairs", make: retryPairs},
	{name: "shared-wait", make: sharedWait},
	{name: "second-try", make: secondTry},
	{name: "one-exchange", make: oneExchange},
	{name: "ring", make: ring},
	{name: "chain", make: chain},
	{name: "kept-ring", make: keptRing},
	{name: "layers", make: layers},
	{name: "random-keys", make: wiring{perExchange: 100, words: 12, rewriting: 1}.make},
	{name: "random-mixed", make: wiring{perExchange: 100, words: 12, rewriting: 0.5}.make},
	{name: "random-kept", make: wiring{perExchange: 100, words: 12}.make},
	{name: "random-sparse", make: wiring{perExchange: 10, words: 12, rewriting: 0.5}.make, explodes: true},
	{name: "random-sparse-kept", make: wiring{perExchange: 10, words: 12}.make, explodes: true},
	{name: "random-wide", make: wiring{perExchange: 500, words: 200, rewriting: 0.3}.make},
}

// patterns returns five patterns about a word. Those of any two words overlap.
func patterns(word string) []string {
	return []string{word + ".#", "*." + word + ".*", "#." + word, "#." + word + ".#.done", "eu.*." + word + ".#"}
}

func (v *vhost) bindAll(exchange string, keys []string, queue string) *vhost {
	for _, key := range keys {
		v.bind(exchange, key, queue)
	}
	return v
}

// services has teams of fifty queues that listen to each other. A policy gives each team a dead-letter queue.
func services(queues int) *vhost {
	random, v, teams := rand.New(rand.NewPCG(1, 1)), newVhost(), queues/50
	for team := range teams {
		name := fmt.Sprint("team", team)
		v.exchange(name, "topic").exchange(name+".dlx", "fanout").queue(name+"-dlq").bind(name+".dlx", "", name+"-dlq").
			policy(name, "^"+name+`\.`, 0, "dlx="+name+".dlx")
		for i := range 49 {
			queue := fmt.Sprint(name, ".worker", i)
			v.queue(queue, "queue-type=quorum")
			for _, pattern := range patterns(fmt.Sprint("entity", random.IntN(40))) {
				v.bind(fmt.Sprint("team", random.IntN(teams)), pattern, queue)
			}
		}
	}
	return v
}

// policyEach gives each queue a policy that sends its dead letters to a queue by name.
func policyEach(queues int) *vhost {
	v := newVhost().exchange("events", "topic")
	for i := range queues / 2 {
		name := fmt.Sprint("q", i)
		v.queue(name).queue(name+".dlq").policy(name, "^"+name+"$", 0, "dlx=", "key="+name+".dlq").
			bindAll("events", slices.Concat(patterns(name), patterns(name+"b")), name)
	}
	return v
}

// byHeaders is retryPairs on headers exchanges.
func byHeaders(queues int) *vhost {
	v := newVhost().exchange("events", "headers").exchange("retry", "headers")
	for i := range queues / 2 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=retry").queue(name+".wait", "dlx=events", "ttl=5000")
		for j := range 5 {
			tenant, kind := "tenant="+name, fmt.Sprint("kind=k", j)
			v.bind("events", "", name, tenant, kind).bind("retry", "", name+".wait", tenant, kind)
		}
	}
	return v
}

// parked gives each queue a dead-letter queue, behind overlapping patterns on both exchanges.
func parked(queues int) *vhost {
	v := newVhost().exchange("events", "topic").exchange("dlx", "topic")
	for i := range queues / 2 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=dlx").queue(name+".dlq").bindAll("events", patterns(name), name).bindAll("dlx", patterns(name), name+".dlq")
	}
	return v
}

// parkedInternal is parked with an internal exchange, and dead-letter queues that expire into an archive.
func parkedInternal(queues int) *vhost {
	v := newVhost().exchange("events", "topic").internal("dlx", "topic").exchange("old", "topic").queue("archive").bind("old", "#", "archive")
	for i := range queues / 2 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=dlx").queue(name+".dlq", "dlx=old", "ttl=86400000").
			bindAll("events", patterns(name), name).bindAll("dlx", patterns(name), name+".dlq")
	}
	return v
}

// alternates sorts dead letters through an exchange for each hundred queues. What none takes goes to an alternate.
func alternates(queues int) *vhost {
	v := newVhost().exchange("events", "topic").exchange("dlx", "topic", "alternate-exchange=amq.fanout").queue("rest").bind("amq.fanout", "", "rest")
	for i := range queues / 2 {
		name, group := fmt.Sprint("q", i), fmt.Sprint("group", i/50)
		if i%50 == 0 {
			v.exchange(group, "topic", "alternate-exchange=amq.fanout").bind("dlx", "#."+group+".#", "@"+group)
		}
		v.queue(name, "dlx=dlx").queue(name+".dlq").bindAll("events", patterns(name), name).bindAll(group, patterns(name), name+".dlq")
	}
	return v
}

// lossy binds each dead-letter queue to fewer keys than its queue gets.
func lossy(queues int) *vhost {
	v := newVhost().exchange("events", "topic").exchange("dlx", "topic")
	for i := range queues / 2 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=dlx").queue(name+".dlq").bindAll("events", patterns(name), name).bindAll("dlx", patterns(name+".failed"), name+".dlq")
	}
	return v
}

func retryPairs(queues int) *vhost {
	v := newVhost().exchange("events", "topic").exchange("retry", "topic")
	for i := range queues / 2 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=retry").queue(name+".wait", "dlx=events", "ttl=5000").
			bindAll("events", patterns(name), name).bindAll("retry", patterns(name), name+".wait")
	}
	return v
}

func sharedWait(queues int) *vhost {
	v := newVhost().exchange("events", "topic").exchange("retry", "fanout").queue("wait", "dlx=events", "ttl=5000").bind("retry", "", "wait")
	for i := range queues - 1 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=retry").bindAll("events", patterns(name), name)
	}
	return v
}

// secondTry looks like retryPairs, but the wait queues give a key that only a last queue takes.
func secondTry(queues int) *vhost {
	v := newVhost().exchange("events", "topic").exchange("retry", "topic").queue("late").bind("events", "late.*", "late")
	for i := range queues / 2 {
		name := fmt.Sprint("q", i)
		v.queue(name, "dlx=retry").queue(name+".wait", "dlx=events", "ttl=5000", fmt.Sprint("key=late.", i)).
			bindAll("events", patterns(name), name).bindAll("retry", patterns(name), name+".wait")
	}
	return v
}

// oneExchange sends all dead letters back where they came from, and each tenth queue takes them all.
func oneExchange(queues int) *vhost {
	v := newVhost().exchange("events", "topic")
	for i := range queues {
		name, keys, arguments := fmt.Sprint("q", i), patterns(fmt.Sprint("q", i)), []string{"dlx=events", "ttl=1"}
		if i%10 == 0 {
			keys[4] = "#"
		}
		if i%3 == 0 {
			arguments = append(arguments, fmt.Sprint("key=dead.", i))
		}
		v.queue(name, arguments...).bindAll("events", keys, name)
	}
	return v
}

func ring(queues int) *vhost { return line(queues, "q0") }

func chain(queues int) *vhost { return line(queues, "end").queue("end").bind("events", "end.#", "end") }

func line(queues int, end string) *vhost {
	v := newVhost().exchange("events", "topic")
	for i := range queues {
		name, next := fmt.Sprint("q", i), fmt.Sprint("q", i+1)
		if i == queues-1 {
			next = end
		}
		v.queue(name, "dlx=events", "ttl=1", "key="+next+".late").bindAll("events", patterns(name), name)
	}
	return v
}

// keptRing has an exchange for each queue. The key is kept, and must suit every queue on the way.
func keptRing(queues int) *vhost {
	v := newVhost()
	for i := range queues {
		name, keys := fmt.Sprint("q", i), patterns(fmt.Sprint("q", i))
		keys[4] = []string{"order.#", "#.eu", "*.paid.#"}[i%3]
		v.queue(name, fmt.Sprint("dlx=x", (i+1)%queues), "ttl=1").exchange(fmt.Sprint("x", i), "topic").bindAll(fmt.Sprint("x", i), keys, name)
	}
	return v
}

// wording draws keys and patterns of three words.
type wording struct {
	*rand.Rand
	words int
}

func (w wording) key() string { return w.draw(0) }

// pattern has a wildcard for one word in four.
func (w wording) pattern() string { return w.draw(0.25) }

func (w wording) draw(wild float64) string {
	parts := make([]string, 3)
	for i := range parts {
		if parts[i] = fmt.Sprint("w", w.IntN(w.words)); w.Float64() < wild {
			parts[i] = []string{"*", "#"}[w.IntN(2)]
		}
	}
	return strings.Join(parts, ".")
}

// layers has no loop: each hundred queues dead-letter into the exchange of the next hundred.
func layers(queues int) *vhost {
	random, v := wording{rand.New(rand.NewPCG(3, 3)), 12}, newVhost()
	for i := range queues {
		name, exchange := fmt.Sprint("q", i), fmt.Sprint("x", i/100)
		if i%100 == 0 {
			v.exchange(exchange, "topic")
		}
		v.queue(name, fmt.Sprint("dlx=x", i/100+1), "ttl=1")
		for range 5 {
			v.bind(exchange, random.pattern(), name)
		}
	}
	return v
}

// wiring ties queues to topic exchanges at random.
type wiring struct {
	// perExchange is how many queues there are for each exchange, and words how many words the keys are made of.
	perExchange, words int
	// rewriting is the share of queues that have a dead-letter routing key.
	rewriting float64
	seed      uint64
}

func (t wiring) make(queues int) *vhost {
	random, v := wording{rand.New(rand.NewPCG(7, t.seed)), t.words}, newVhost()
	exchange := func() string { return fmt.Sprint("x", random.IntN(queues/t.perExchange)) }
	for i := range queues / t.perExchange {
		v.exchange(fmt.Sprint("x", i), "topic")
	}
	for i := range queues {
		name, arguments := fmt.Sprint("q", i), []string{"dlx=" + exchange()}
		if random.Float64() < t.rewriting {
			arguments = append(arguments, "key="+random.key())
		}
		if random.IntN(3) == 0 {
			arguments = append(arguments, "ttl=1000")
		}
		v.queue(name, arguments...)
		for range 5 {
			v.bind(exchange(), random.pattern(), name)
		}
	}
	return v
}

// explosive is a ring on which each step multiplies the ways to combine patterns, and which no key gets round.
func explosive() *vhost {
	const steps = 12
	v := newVhost()
	for i := range steps {
		name, exchange := fmt.Sprint("q", i), fmt.Sprint("x", i)
		v.queue(name, fmt.Sprint("dlx=x", (i+1)%steps), "ttl=1").exchange(exchange, "topic")
		for j := range 12 {
			pattern := fmt.Sprintf("#.a%d.#.b%d.#.c%d.#", i, j, i)
			if i%(steps/2) == 0 {
				pattern += fmt.Sprint(".end", i)
			}
			v.bind(exchange, pattern, name)
		}
	}
	return v
}

// managed is what the controller analyses on each pass.
func managed(businessQueues int) *vhost {
	v := parked(5 * businessQueues)
	for i := range businessQueues {
		v.business(fmt.Sprint("orders", i), 2, ownQueue)
	}
	return v
}
