package analysis

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// These bound the length of a message.
const (
	longestName = 255
	mostNames   = 5
	mostLegs    = 6
)

func clip(s string) string {
	if len(s) > longestName {
		return strings.ToValidUTF8(s[:longestName], "") + "..."
	}
	return s
}

func quoted(s string) string { return strconv.Quote(clip(s)) }

// Shown quotes a name unless it is plain, so that it can neither be misread nor act on a terminal.
func Shown(name string) string {
	if name == "" || strings.ContainsFunc(name, func(r rune) bool { return r == ' ' || r == '"' || !unicode.IsPrint(r) }) {
		return quoted(name)
	}
	return clip(name)
}

func nameList(names []string) string {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var parts []string
	for _, name := range names[:min(len(names), mostNames)] {
		parts = append(parts, Shown(name))
	}
	if len(names) > mostNames {
		parts = append(parts, fmt.Sprintf("%d more", len(names)-mostNames))
	}
	return joined(parts, "and")
}

func joined(parts []string, conjunction string) string {
	if len(parts) < 2 {
		return strings.Join(parts, "")
	}
	return strings.Join(parts[:len(parts)-1], ", ") + " " + conjunction + " " + last(parts)
}

// leg is one or more hops as people see them, without the operator's wait queues, relays and exchanges.
type leg struct {
	from, to  string
	cause     topology.Cause
	retries   int
	exchanges []string
	key       string
}

func (n *network) legs(path []Hop) []leg {
	var legs []leg
	retries := 0
	for i, hop := range path {
		from := n.queueByName[hop.From]
		if !from.role.Transit || i == 0 {
			legs, retries = append(legs, leg{from: from.businessName(), cause: hop.Cause, retries: retries}), 0
		}
		current := &legs[len(legs)-1]
		current.to, current.key = hop.To, hop.RoutingKey
		for _, name := range hop.Exchanges {
			if !n.exchangeByName[name].plumbing {
				current.exchanges = append(current.exchanges, name)
			}
		}
		if from.role.Transit && hop.To == current.from && len(current.exchanges) == 0 && i < len(path)-1 {
			legs, retries = legs[:len(legs)-1], current.retries+1
		}
	}
	return legs
}

func exchangeText(name string) string {
	if name == "" {
		return "the default exchange"
	}
	return "exchange " + Shown(name)
}

// AfterRetries words a count of retries, to follow a cause.
func AfterRetries(retries int) string {
	switch retries {
	case 0:
		return ""
	case 1:
		return " after 1 retry"
	default:
		return fmt.Sprintf(" after %d retries", retries)
	}
}

// way words the exchanges and key of a leg.
func (l leg) way() string {
	if len(l.exchanges) == 0 {
		return ""
	}
	text := exchangeText(l.exchanges[0])
	if len(l.exchanges) > 2 {
		text += fmt.Sprintf(", %d more", len(l.exchanges)-2)
	}
	if len(l.exchanges) > 1 {
		text += " and then " + exchangeText(last(l.exchanges))
	}
	return text + " with key " + quoted(l.key)
}

func headersText(table topology.Arguments) string {
	if len(table) == 0 {
		return ""
	}
	text := strconv.Quote(clip(table.String()))
	return " It takes the headers " + strings.ReplaceAll(text[1:len(text)-1], `\"`, `"`) + "."
}

func (n *network) loopMessage(found loop, f *Finding) string {
	legs := n.legs(f.Path)
	var names, details []string
	for i, l := range legs {
		if i == mostLegs-1 && len(legs) > mostLegs {
			names = append(names, fmt.Sprintf("(%d more)", len(legs)-mostLegs))
		}
		if i >= mostLegs-1 && i < len(legs)-1 {
			continue
		}
		detail := fmt.Sprintf("from %s (%s%s) ", Shown(l.from), l.cause, AfterRetries(l.retries))
		if way := l.way(); way != "" {
			detail += "through " + way + " "
		}
		names, details = append(names, Shown(l.from)), append(details, detail+"to "+Shown(l.to))
	}
	return fmt.Sprintf("Dead letters loop: %s -> %s. A message goes %s.%s %s %s",
		strings.Join(names, " -> "), Shown(last(legs).to), strings.Join(details, ", then "), headersText(f.Headers),
		n.loopOutcome(found, f), n.loopCure(found, legs))
}

func (n *network) loopOutcome(found loop, f *Finding) string {
	outcome := "Nothing rejects it on the way, so the broker drops it when it comes back."
	switch {
	case found.endless && found.managed:
		outcome = "It circles for as long as it is rejected, and is never parked."
	case found.endless:
		outcome = "It circles for as long as it is rejected, unless the consumer counts its attempts in x-death."
	case n.queueByName[last(f.Path).From].atLeastOnce:
		outcome = "Nothing rejects it on the way, so the broker holds it instead of letting it back, and later dead letters queue up behind it."
	}
	if found.special {
		outcome += fmt.Sprintf(" Only the key %s does this, and no binding or dead-letter key is known to send it.", quoted(f.RoutingKey))
	}
	if found.doubtful {
		outcome += " An exchange type or policy on the way cannot be modelled, so the loop is not certain."
	}
	return outcome
}

func (n *network) loopCure(found loop, legs []leg) string {
	i := slices.IndexFunc(legs, func(l leg) bool { return n.options.Managed[l.from].BusinessQueue == l.from })
	switch {
	case i >= 0 && len(legs[i].exchanges) == 0:
		return fmt.Sprintf("In the DeadLetterPolicy of a queue on the loop, such as %s, replace the queueRef with a "+
			"deadLetterQueue. To try a message again, use retryTiers.", Shown(legs[i].from))
	case i >= 0:
		return fmt.Sprintf("In the DeadLetterPolicy of a queue on the loop, such as %s, use a deadLetterQueue, or a "+
			"deadLetterExchange and routingKey that do not lead back; or remove the binding that does. To try a message "+
			"again, use retryTiers.", Shown(legs[i].from))
	case found.special:
		return "Set a dead-letter-routing-key, or never publish with that key."
	case found.endless:
		return "Make sure that the consumer gives up at some count, or dead-letter to a queue that does not lead back."
	default:
		return "Give one of these queues a dead-letter exchange or key that does not lead back, or remove the TTL or limit that moves the message."
	}
}

func (n *network) deadEndMessage(q *node, end *deadEnd, f *Finding) string {
	l := n.legs(f.Path)[0]
	var causes []string
	for _, c := range f.Causes {
		causes = append(causes, string(c))
	}
	subject := fmt.Sprintf("Dead letters of %s (%s)", Shown(l.from), strings.Join(causes, ", "))
	if q.role.Transit {
		subject = "Dead letters of " + Shown(l.from)
	} else if q.managed && end.causes[0] == rejected && len(causes) == 1 {
		subject = fmt.Sprintf("Dead letters of %s (rejected%s)", Shown(l.from), AfterRetries(n.retriesBefore(q, end.path[0].cameBy)))
	}
	verb, which := "reach no queue", "They go"
	if end.partial {
		subject, which = "Some d"+subject[1:], "One goes"
	} else if end.doubtful {
		verb = "may reach no queue"
	}
	way := l.way()
	if way == "" {
		way = exchangeText(last(f.Path[0].Exchanges))
	}
	outcome := "The broker drops them."
	if q.atLeastOnce {
		outcome = "The broker holds them, and later dead letters queue up behind them."
	}
	problem, cure := n.deadEndCause(end, f.RoutingKey)
	if q.managed {
		cure += ", or change the target in the DeadLetterPolicy"
	} else {
		cure += ", or change the queue's dead-letter exchange or key"
	}
	return fmt.Sprintf("%s %s. %s to %s, %s. %s %s.", subject, verb, which, way, problem, outcome, cure)
}

// retriesBefore counts the rejections that a message of a managed queue has behind it when it comes by an exchange.
func (n *network) retriesBefore(q *node, cameBy int32) int {
	number, _ := strings.CutPrefix(n.nodes[cameBy].name, q.name+".attempt.")
	retries, _ := strconv.Atoi(number)
	return retries
}

func (n *network) deadEndCause(end *deadEnd, key string) (problem, cure string) {
	x := n.nodes[last(end.path).at]
	absent := "does not exist"
	if n.options.Partial {
		absent = "is not in these manifests"
	}
	switch {
	case x.queue != nil:
		return fmt.Sprintf("but the queue %s that it is bound to %s", Shown(x.name), absent), "Declare that queue"
	case x.missing:
		return fmt.Sprintf("but %s %s", Shown(x.name), absent), fmt.Sprintf("Make sure that %s exists and has a queue bound to it", Shown(x.name))
	case x == n.defaultExchange:
		return "but a queue of that name " + absent, "Declare a queue " + Shown(key)
	case len(x.rules) == 0:
		return fmt.Sprintf("but %s has no bindings", Shown(x.name)), "Bind a queue to " + Shown(x.name)
	case x.routesAs == topology.Headers:
		return "where no binding to a queue matches the headers", fmt.Sprintf("Bind a queue to %s with no conditions", Shown(x.name))
	case x.routesAs == topology.Direct && slices.ContainsFunc(x.rules[:min(len(x.rules), 100)], func(r *rule) bool { return n.example(r.keys) == "#" }):
		return "where no binding to a queue has that key (a direct exchange takes # literally)",
			fmt.Sprintf("Bind a queue to %s with that key", Shown(x.name))
	default:
		return "where no binding to a queue matches that key", fmt.Sprintf("Bind a queue to %s with that key", Shown(x.name))
	}
}

func (n *network) unmodelledMessage(e *node, queues []string) string {
	start := fmt.Sprintf("Dead letters of %s can reach exchange %s", nameList(queues), Shown(e.name))
	switch {
	case e.doubt == plugin:
		return fmt.Sprintf("%s, whose type %s cannot be modelled. It was taken to route like a %s exchange, so they are "+
			"not proved safe. Test that route with a message, or use a built-in type.", start, Shown(e.declaredAs), e.routesAs)
	case n.options.Partial:
		return fmt.Sprintf("%s, whose type these manifests do not give. It was taken to be %s. Set exchangeType on a "+
			"binding to it, or check the manifests together with an export of the broker.", start, e.routesAs)
	default:
		return fmt.Sprintf("%s, which has bindings but is not declared. It was taken to be %s, so they are not proved safe. "+
			"Declare it, or export through the management API: rabbitmqctl leaves internal exchanges out.", start, e.routesAs)
	}
}
