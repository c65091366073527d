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
	// keyIsExample is set when the key is made up, to stand for many.
	keyIsExample bool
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
	if l.keyIsExample {
		return text + " with a key such as " + quoted(l.key)
	}
	return text + " with key " + quoted(l.key)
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
