package analysis

import (
	"fmt"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// vhost builds a topology and its options in a chain of calls.
type vhost struct {
	topology.Topology
	Options
}

func newVhost() *vhost {
	return &vhost{Topology: topology.Topology{Vhost: "/"}, Options: Options{Managed: map[string]Managed{}}}
}

// table reads "key=value" pairs. A value is JSON, or else text.
func table(prefix string, pairs []string) topology.Arguments {
	short := map[string]string{"dlx": topology.KeyDeadLetterExchange, "key": topology.KeyDeadLetterRoutingKey, "ttl": topology.KeyMessageTTL}
	arguments := topology.Arguments{}
	for _, pair := range pairs {
		key, text, _ := strings.Cut(pair, "=")
		if long, ok := short[key]; ok {
			key = long
		}
		var value topology.Value
		if text == "" || value.UnmarshalJSON([]byte(text)) != nil {
			value = topology.Text(text)
		}
		arguments[prefix+key] = value
	}
	return arguments
}

func (v *vhost) queue(name string, arguments ...string) *vhost {
	q := topology.Queue{Name: name, Type: topology.Classic, Arguments: table("x-", arguments)}
	if queueType, ok := q.Arguments[topology.ArgumentQueueType].AsText(); ok {
		q.Type = topology.QueueType(queueType)
	}
	v.Queues = append(v.Queues, q)
	return v
}

func (v *vhost) exchange(name, exchangeType string, arguments ...string) *vhost {
	v.Exchanges = append(v.Exchanges, topology.Exchange{Name: name, Type: exchangeType, Arguments: table("", arguments)})
	return v
}

func (v *vhost) internal(name, exchangeType string) *vhost {
	v.Exchanges = append(v.Exchanges, topology.Exchange{Name: name, Type: exchangeType, Internal: true})
	return v
}

// bind takes a destination that starts with @ for an exchange.
func (v *vhost) bind(source, key, destination string, arguments ...string) *vhost {
	b := topology.Binding{Source: source, RoutingKey: key, Destination: destination, DestinationType: topology.KindQueue}
	if name, isExchange := strings.CutPrefix(destination, "@"); isExchange {
		b.Destination, b.DestinationType = name, topology.KindExchange
	}
	if len(arguments) > 0 {
		b.Arguments = table("", arguments)
	}
	v.Bindings = append(v.Bindings, b)
	return v
}

func (v *vhost) policy(name, pattern string, priority int, definition ...string) *vhost {
	v.Policies = append(v.Policies, topology.Policy{Name: name, Pattern: pattern, Priority: priority, Definition: table("", definition)})
	return v
}

func (v *vhost) with(change func(*vhost)) *vhost {
	change(v)
	return v
}

func (v *vhost) partial() *vhost { return v.with(func(v *vhost) { v.Partial = true }) }

// exported forgets which queues are managed.
func (v *vhost) exported() *vhost { return v.with(func(v *vhost) { v.Managed = nil }) }

// business adds a BusinessQueue that is bound to the topic exchange "shop" with "<name>.*".
func (v *vhost) business(name string, retries int, to layout.Destination, changes ...func(*layout.Design)) *vhost {
	design := layout.Design{
		Queue: name, Type: topology.Quorum, DeliveryLimit: 20, Default: to, Retries: slices.Repeat([]layout.Retry{{Delay: 5000}}, retries),
		Bindings: []layout.Binding{{Exchange: "shop", ExchangeType: topology.Topic, RoutingKey: name + ".*"}},
	}
	for _, change := range changes {
		change(&design)
	}
	mark := layout.Mark{Scope: "scope", Design: design}
	objects := mark.Objects()
	for _, q := range objects.Queues {
		v.Queues = append(v.Queues, q.Queue)
		v.Policies = append(v.Policies, topology.Policy{
			Name: q.Name, Pattern: topology.PatternFor([]topology.Name{{Stem: q.Name}}), Priority: 100, Definition: q.Settings,
		})
		v.Managed[q.Name] = ManagedAs(name, q.Role)
	}
	v.Exchanges = append(v.Exchanges, slices.Concat(objects.Exchanges, objects.Entries, objects.Sources)...)
	v.Bindings = append(append(v.Bindings, objects.Bindings()...), mark.Binding())
	return v
}

var ownQueue = layout.Destination{Kind: layout.ToDeadLetterQueue, Name: "dlq"}

func toQueue(name string) layout.Destination {
	return layout.Destination{Kind: layout.ToQueue, Name: name}
}

func toExchange(name string, key ...string) layout.Destination {
	to := layout.Destination{Kind: layout.ToExchange, Name: name}
	if len(key) > 0 {
		to.RoutingKey = &key[0]
	}
	return to
}

func route(cause topology.Cause, to layout.Destination) func(*layout.Design) {
	return func(d *layout.Design) { d.Routes = map[topology.Cause]layout.Destination{cause: to} }
}

func (v *vhost) analyse() []Finding { return Analyse(&v.Topology, v.Options) }

// summary gives each finding as "severity code queues".
func summary(findings []Finding) string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s %s %s", f.Severity, strings.TrimPrefix(string(f.Code), "DeadLetter"), strings.Join(f.Queues, ",")))
	}
	return strings.Join(lines, "; ")
}
