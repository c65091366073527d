package analysis

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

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
		n.loopOutcome(found, f), n.loopCure(found, legs)) + n.policyNote(found, f.Path)
}

// policyNote names a policy on the loop, as one that also matches its own dead-letter queue is a common cause.
func (n *network) policyNote(found loop, path []Hop) string {
	for _, hop := range path {
		if q := n.queueByName[hop.From]; q.routedBy != nil && !found.managed {
			return fmt.Sprintf(" The dead-letter exchange of %s comes from policy %s: if that is not meant, narrow its pattern.",
				Shown(q.name), Shown(q.routedBy.Name))
		}
	}
	return ""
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
