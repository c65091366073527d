package analysis

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

func (n *network) reportDeadEnd(q *node, end *deadEnd) {
	f := n.witness(end.path)
	f.Code, f.Severity, f.Queues = DeadLetterUnroutable, Error, []string{q.businessName()}
	if end.partial || end.doubtful {
		f.Severity = Warning
	}
	for _, c := range slices.Sorted(slices.Values(end.causes)) {
		f.Causes = append(f.Causes, topology.Causes[c])
	}
	f.Message = n.deadEndMessage(q, end, &f)
	n.report(f)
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
	l.keyIsExample = end.keyIsExample
	way := l.way()
	if way == "" {
		way = exchangeText(last(f.Path[0].Exchanges))
	}
	outcome := "The broker drops them."
	if q.atLeastOnce {
		outcome = "The broker holds them, and later dead letters queue up behind them."
	}
	problem, cure := n.deadEndCause(end, f.RoutingKey)
	switch {
	case q.managed:
		cure += ", or change the target in the DeadLetterPolicy"
	case q.routedBy != nil:
		cure += ", or change the dead-letter exchange or key in policy " + Shown(q.routedBy.Name)
	default:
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
	bind := fmt.Sprintf("Bind a queue to %s with that key", Shown(x.name))
	if end.keyIsExample && x.exchange != nil && x.routesAs == topology.Topic {
		bind = fmt.Sprintf("Bind a queue to %s with # or a pattern for such keys", Shown(x.name))
	} else if end.keyIsExample {
		bind = fmt.Sprintf("Bind a queue to %s with each key that comes, give it an alternate exchange", Shown(x.name))
	}
	switch {
	case x.queue != nil:
		return fmt.Sprintf("but the queue %s that it is bound to %s", Shown(x.name), absent), "Declare that queue"
	case x.missing && x.name == "amq.default":
		return "but that is only how the management UI shows the default exchange", `Write "" for the default exchange`
	case x.missing:
		return fmt.Sprintf("but %s %s", Shown(x.name), absent), fmt.Sprintf("Make sure that %s exists and has a queue bound to it", Shown(x.name))
	case x == n.defaultExchange && end.keyIsExample:
		return "but a queue of that name " + absent, "Make sure that each message's key is the name of a queue"
	case x == n.defaultExchange:
		return "but a queue of that name " + absent, "Declare a queue " + Shown(key)
	case len(x.rules) == 0:
		return fmt.Sprintf("but %s has no bindings", Shown(x.name)), "Bind a queue to " + Shown(x.name)
	case x.routesAs == topology.Headers:
		return "where no binding to a queue matches the headers", fmt.Sprintf("Bind a queue to %s with no conditions", Shown(x.name))
	case x.routesAs == topology.Direct && slices.ContainsFunc(x.rules[:min(len(x.rules), 100)], func(r *rule) bool { return n.example(r.keys) == "#" }):
		return "where no binding to a queue has that key (a direct exchange takes # literally)", bind
	default:
		return "where no binding to a queue matches that key", bind
	}
}
