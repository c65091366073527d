package analysis

import (
	"cmp"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// none is the id of no node.
const none int32 = 0

// network is a topology prepared for routing, and the state of one analysis of it.
type network struct {
	budget
	keySets
	headerSets map[string]*headerSet
	misses     map[string]miss
	options    Options
	version    topology.Version

	nodes []*node
	// queues holds those that exist, the managed ones first. Both lists are in order of name, so that no result
	// depends on the order of a listing.
	queues, exchanges           []*node
	queueByName, exchangeByName map[string]*node
	defaultExchange             *node
	// defaultInUse is set when the default exchange is some queue's dead-letter exchange.
	defaultInUse bool
	// longestKey is the most words that a binding has.
	longestKey int
	// names has an edge wherever some message may pass, whatever its key.
	names, namesReversed digraph

	// realKeys has a key that really comes, for each arrival at a queue where any key will do.
	realKeys   map[spot]*keySet
	solver     solver
	rules      slab[rule]
	queueNodes slab[queueNode]
	findings   []Finding
}

// node is a queue or an exchange.
type node struct {
	*queue
	*exchange
	id int32
	// circuit is shared by the nodes that can reach each other in names, and zero for one that is on no cycle.
	circuit int32
	// missing is set on what is referred to and does not exist.
	missing bool
	// What lies downstream decides which differences between messages are worth keeping.
	keysMatter, headersMatter, deathMatters, feedsDeadLetters, feedsDefault, feedsDetour bool

	name string
	// inbound is left empty for a queue with no dead-letter exchange.
	inbound []way
}

// queueNode keeps the two parts of a queue side by side in memory.
type queueNode struct {
	node  node
	queue queue
}

func (x *node) ours() bool { return x.queue != nil && x.managed || x.exchange != nil && x.plumbing }

// doubt is why an exchange's routing is not known.
type doubt uint8

const (
	sure doubt = iota
	// undeclared has bindings, from which its type is guessed.
	undeclared
	// plugin has a type that is not built in.
	plugin
)

type exchange struct {
	// routesAs is a built-in type, and declaredAs the type that it was given, if any.
	routesAs, declaredAs string
	doubt                doubt
	// published is set when applications can publish to it.
	published bool
	// plumbing is set on the operator's own exchanges.
	plumbing bool
	// tested is set when a binding asks whether a message came by this exchange.
	tested bool
	// testsOwnHeaders is set when a binding asks for a header that the publisher sets.
	testsOwnHeaders bool
	// receivesDeadLetters is set on a dead-letter exchange, and lossless where every message is seen to reach a queue.
	receivesDeadLetters, lossless bool
	alternate                     *node
	links                         []link
	rules                         []*rule
	longestKey                    int
	byKey                         keyIndex
	byHeader                      *headerIndexes
	// views has one for loops with any cause, and one for those with no rejection.
	views [2]view
}

// guessed reports whether a plugin's exchange is taken to send on all messages, for want of knowing which.
func (e *exchange) guessed() bool { return e.doubt == plugin && e.routesAs == topology.Fanout }

func (e *exchange) keyed() bool { return e.routesAs == topology.Direct || e.routesAs == topology.Topic }

// builtInExchanges are in every vhost and in no export.
var builtInExchanges = [...]topology.Exchange{
	{Name: "amq.direct", Type: topology.Direct}, {Name: "amq.fanout", Type: topology.Fanout}, {Name: "amq.topic", Type: topology.Topic},
	{Name: "amq.headers", Type: topology.Headers}, {Name: "amq.match", Type: topology.Headers},
	// The broker itself publishes to these two.
	{Name: "amq.rabbitmq.trace", Type: topology.Topic}, {Name: "amq.rabbitmq.log", Type: topology.Topic},
}

func isBuiltInType(exchangeType string) bool {
	return exchangeType == topology.Direct || exchangeType == topology.Fanout || exchangeType == topology.Topic ||
		exchangeType == topology.Headers
}

func newNetwork(t *topology.Topology, options Options) *network {
	n := &network{
		budget: newBudget(len(t.Queues) + len(t.Bindings)),
		keySets: newKeySets(unusedWord(func(yield func(string) bool) {
			for i := range t.Bindings {
				yield(t.Bindings[i].RoutingKey)
			}
			for i := range t.Queues {
				yield(t.Queues[i].Name)
			}
		})),
		headerSets: map[string]*headerSet{}, misses: map[string]miss{}, options: options, version: t.Version,
		nodes:       append(make([]*node, 0, 16+len(t.Queues)+len(t.Exchanges)), &node{}),
		queueByName: make(map[string]*node, len(t.Queues)), exchangeByName: make(map[string]*node, len(t.Exchanges)),
	}
	policies := newPolicies(t)
	n.defaultExchange = n.exchangeNamed("")
	n.defaultExchange.missing, n.defaultExchange.routesAs = false, topology.Direct
	n.addExchanges(t.Exchanges, policies)
	n.addQueues(t.Queues, policies)
	n.addBindings(t.Bindings)
	n.findings = append(n.findings, policies.findings()...)
	n.survey()
	return n
}

func (n *network) add(x *node) *node {
	x.id = int32(len(n.nodes))
	n.nodes = append(n.nodes, x)
	return x
}

func (n *network) queueNamed(name string) *node {
	q := n.queueByName[name]
	if q == nil {
		both := n.queueNodes.add(queueNode{node: node{name: name, missing: true}})
		both.node.queue = &both.queue
		q = n.add(&both.node)
		n.queueByName[name] = q
	}
	return q
}

func (n *network) exchangeNamed(name string) *node {
	e := n.exchangeByName[name]
	if e == nil {
		e = n.add(&node{name: name, missing: true, exchange: &exchange{plumbing: layout.IsShared(name)}})
		n.exchangeByName[name], n.exchanges = e, append(n.exchanges, e)
	}
	return e
}

// byName returns the first item of each name, as the broker ignores a second declaration, in order of name.
func byName[T any](name func(*T) string, lists ...[]T) []*T {
	sorted := make([]*T, 0, len(lists[0])+8)
	for _, items := range lists {
		for i := range items {
			sorted = append(sorted, &items[i])
		}
	}
	slices.SortStableFunc(sorted, func(a, b *T) int { return strings.Compare(name(a), name(b)) })
	return slices.CompactFunc(sorted, func(a, b *T) bool { return name(a) == name(b) })
}

func (n *network) addExchanges(exchanges []topology.Exchange, policies *policies) {
	// As an alternate, the default exchange routes nothing, and passes all on to an alternate of its own.
	pastDefault, _ := topology.AlternateExchange(topology.Exchange{}, policies.ordinary.MatchExchange(topology.Exchange{}).Winner())
	for _, declared := range byName(func(e *topology.Exchange) string { return e.Name }, exchanges, builtInExchanges[:]) {
		if declared.Name == "" {
			continue
		}
		e := n.exchangeNamed(declared.Name)
		_, made := layout.MadeFor(declared.Arguments)
		e.missing, e.plumbing = false, e.plumbing || made
		// What is published to a replay or park exchange has been in the queue before, and brings no new key.
		e.published = !declared.Internal && !e.plumbing
		e.routesAs, e.declaredAs = declared.Type, declared.Type
		if n.options.Presumed[e.name] {
			e.doubt = undeclared
		} else if !isBuiltInType(e.routesAs) {
			e.routesAs, e.doubt = topology.Fanout, plugin
			if inner, _ := declared.Arguments["x-delayed-type"].AsText(); isBuiltInType(inner) {
				e.routesAs = inner
			}
		}
		if name, ok := topology.AlternateExchange(*declared, policies.forExchange(declared)); ok && cmp.Or(name, pastDefault) != "" {
			e.alternate = n.exchangeNamed(cmp.Or(name, pastDefault))
		}
	}
	for _, e := range n.exchanges {
		if e.plumbing && e.alternate != nil && e.alternate.missing && e.alternate.name == layout.Next(e.name) {
			e.alternate = nil // It exists only during a change.
		}
	}
}
