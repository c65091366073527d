package input

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// The items of a definitions file, as loosely as brokers and people write them.
type (
	vhostItem struct {
		Name             string        `json:"name"`
		DefaultQueueType string        `json:"default_queue_type"`
		Metadata         vhostMetadata `json:"metadata"`
	}
	vhostMetadata struct {
		DefaultQueueType string `json:"default_queue_type"`
	}
	queueItem struct {
		Name       string             `json:"name"`
		Vhost      string             `json:"vhost"`
		Type       string             `json:"type"`
		Durable    *looseBool         `json:"durable"`
		AutoDelete looseBool          `json:"auto_delete"`
		Arguments  topology.Arguments `json:"arguments"`
		at         Position
	}
	exchangeItem struct {
		Name       string             `json:"name"`
		Vhost      string             `json:"vhost"`
		Type       string             `json:"type"`
		Durable    *looseBool         `json:"durable"`
		AutoDelete looseBool          `json:"auto_delete"`
		Internal   looseBool          `json:"internal"`
		Arguments  topology.Arguments `json:"arguments"`
	}
	bindingItem struct {
		Source          *string            `json:"source"`
		Vhost           string             `json:"vhost"`
		Destination     string             `json:"destination"`
		DestinationType topology.Kind      `json:"destination_type"`
		RoutingKey      string             `json:"routing_key"`
		Arguments       topology.Arguments `json:"arguments"`
	}
	policyItem struct {
		Name       string             `json:"name"`
		Vhost      string             `json:"vhost"`
		Pattern    *string            `json:"pattern"`
		ApplyTo    string             `json:"apply-to"`
		Priority   looseInt           `json:"priority"`
		Definition topology.Arguments `json:"definition"`
		at         Position
		operator   bool
	}
	parameterItem struct {
		Name      string          `json:"name"`
		Vhost     string          `json:"vhost"`
		Component string          `json:"component"`
		Value     json.RawMessage `json:"value"`
	}
)

type looseBool bool

func (b *looseBool) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseBool(strings.Trim(string(data), `"`))
	if *b = looseBool(value); err != nil && string(data) != "null" {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[bool]()}
	}
	return nil
}

// isDurable applies the broker's default.
func isDurable(b *looseBool) bool { return b == nil || bool(*b) }

type looseInt int

func (i *looseInt) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(data), `" `), 64)
	if *i = looseInt(value); (err != nil || float64(*i) != value) && string(data) != "null" {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[int]()}
	}
	return nil
}

var (
	numericKeys = []string{
		topology.KeyMessageTTL, topology.KeyMaxLength, topology.KeyMaxLengthBytes, topology.KeyDeliveryLimit, topology.KeyExpires,
	}
	policyKeys = []string{
		"message-ttl", "max-length", "max-length-bytes", "delivery-limit", "overflow",
		"dead-letter-exchange", "dead-letter-routing-key", "dead-letter-strategy", "alternate-exchange",
	}
	policyTargets  = []string{"all", "queues", "exchanges", "classic_queues", "quorum_queues", "streams", "qos0_queues"}
	queueArguments = []string{
		"x-message-ttl", "x-max-length", "x-max-length-bytes", "x-delivery-limit", "x-overflow",
		"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy", "x-queue-type",
	}
)

// withNumbers turns limits that are written as strings into numbers, and drops those that are null. A
// placeholder of a template stays as it is, and counts as a limit.
func withNumbers(settings topology.Arguments, prefix string) topology.Arguments {
	for key, value := range settings {
		if name, ok := strings.CutPrefix(key, prefix); !ok || !slices.Contains(numericKeys, name) {
			continue
		}
		if text, isText := value.AsText(); !isText && value.String() == "null" {
			delete(settings, key)
		} else if number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64); err == nil {
			settings[key] = topology.Int(number)
		}
	}
	return settings
}

func (r *reader) addDefinitions(d *definitions) {
	defaultTypes := map[string]string{}
	for _, v := range d.vhosts {
		defaultTypes[v.Name] = cmp.Or(v.Metadata.DefaultQueueType, v.DefaultQueueType)
	}
	if d.vhost == "" && len(d.vhosts) == 1 {
		d.vhost = d.vhosts[0].Name
	}
	version := topology.ParseVersion(d.version)
	export := func(vhost string) *Export {
		vhost = cmp.Or(vhost, d.vhost)
		e := r.exports[cmp.Or(vhost, "/")]
		if e == nil {
			e = &Export{Unnamed: true, queues: map[string]queueEntry{}, policies: map[string]Position{}}
			e.Vhost = cmp.Or(vhost, "/")
			r.exports[e.Vhost], r.Exports = e, append(r.Exports, e)
		}
		e.Unnamed, e.Version = e.Unnamed && vhost == "", cmp.Or(e.Version, version)
		return e
	}

	for _, q := range d.queues {
		e := export(q.Vhost)
		queue := topology.Queue{
			Name: q.Name, Type: q.queueType(cmp.Or(defaultTypes[e.Vhost], d.metadata.DefaultQueueType)),
			Durable: isDurable(q.Durable), AutoDelete: bool(q.AutoDelete), Arguments: withNumbers(q.Arguments, "x-"),
		}
		if first, declared := e.queues[q.Name]; !declared {
			e.queues[q.Name], e.Queues = queueEntry{q.at, len(e.Queues)}, append(e.Queues, queue)
		} else if !e.Queues[first.index].Arguments.Equal(queue.Arguments) {
			r.Problems = append(r.Problems, Problem{Position: q.at, Kind: Duplicate, Vhost: e.Vhost, Queue: q.Name, Message: fmt.Sprintf(
				"Queue %q has other arguments at %s, and the broker keeps the first declaration. Remove one, or check each "+
					"environment by itself.", q.Name, first.at)})
		}
	}
	for _, x := range d.exchanges {
		e := export(x.Vhost)
		e.Exchanges = append(e.Exchanges, topology.Exchange{
			Name: x.Name, Type: x.Type, Durable: isDurable(x.Durable), AutoDelete: bool(x.AutoDelete),
			Internal: bool(x.Internal), Arguments: x.Arguments,
		})
	}
	for i, b := range d.bindings {
		if e := export(b.Vhost); b.Source != nil && *b.Source != "" {
			if len(r.Exports) == 1 && e.Bindings == nil {
				e.Bindings = make([]topology.Binding, 0, len(d.bindings)-i)
			}
			e.Bindings = append(e.Bindings, topology.Binding{
				Source: *b.Source, Destination: b.Destination, DestinationType: cmp.Or(b.DestinationType, topology.KindQueue),
				RoutingKey: b.RoutingKey, Arguments: b.Arguments,
			})
		}
	}
	for _, p := range d.policies {
		export(p.Vhost).addPolicy(p)
	}
}

// addPolicy replaces an earlier policy of the same name, as an import does.
func (e *Export) addPolicy(p policyItem) {
	list := &e.Policies
	if p.operator {
		list = &e.OperatorPolicies
	}
	if _, declared := e.policies[p.Name]; declared {
		*list = slices.DeleteFunc(*list, func(other topology.Policy) bool { return other.Name == p.Name })
	}
	e.policies[p.Name] = p.at
	*list = append(*list, topology.Policy{
		Name: p.Name, Pattern: *p.Pattern, ApplyTo: cmp.Or(p.ApplyTo, "all"), Priority: int(p.Priority),
		Definition: withNumbers(p.Definition, ""),
	})
}

func (q queueItem) queueType(vhostDefault string) topology.QueueType {
	if !isDurable(q.Durable) || bool(q.AutoDelete) {
		vhostDefault = ""
	}
	argument, _ := q.Arguments[topology.ArgumentQueueType].AsText()
	// Some versions write the name of the module, such as rabbit_quorum_queue.
	switch name := cmp.Or(argument, q.Type, vhostDefault); {
	case strings.Contains(name, string(topology.Quorum)):
		return topology.Quorum
	case strings.Contains(name, string(topology.Stream)):
		return topology.Stream
	default:
		return topology.Classic
	}
}
