// Package graph describes failure routes as nodes and edges, and draws them as a tree, Mermaid or DOT.
package graph

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/analysis"
	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// Graph is the failure routes of one vhost, or of one queue in it.
type Graph struct {
	Vhost string `json:"vhost"`
	// Nodes starts with the queue that was asked for, if one was.
	Nodes []Node `json:"nodes"`
	Edges []Edge `json:"edges"`
}

// NodeKind is what a node stands for.
type NodeKind string

// The kinds of node.
const (
	Queue NodeKind = "queue"
	// Wait is one of the operator's queues that only hands messages on.
	Wait NodeKind = "wait"
	// DeadEnd is where dead letters that reach no queue go.
	DeadEnd NodeKind = "deadEnd"
	// More stands for the routes of a queue that were left out.
	More NodeKind = "more"
)

// Node is a queue or the end of a route.
type Node struct {
	Kind NodeKind `json:"kind"`
	// Name is the queue's, as the broker has it.
	Name string `json:"name,omitempty"`
	// Note says what becomes of messages in a queue that sends none on.
	Note string `json:"note,omitempty"`
	// Faults are the findings about the queue that no edge shows.
	Faults []Fault `json:"faults,omitempty"`
}

// Edge is one way for dead letters, between two indexes into Nodes.
type Edge struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Causes are worded for people, with their delays: "rejected after 1 retry", "expired after 5s".
	Causes []string `json:"causes"`
	// Exchanges are the applications' exchanges on the way, and Key the routing key or pattern.
	Exchanges []string `json:"exchanges,omitempty"`
	Key       string   `json:"key,omitempty"`
	Fault     *Fault   `json:"fault,omitempty"`
}

// Fault marks a finding.
type Fault struct {
	Code     analysis.Code     `json:"code"`
	Severity analysis.Severity `json:"severity"`
	Message  string            `json:"message"`
}

// Build returns the graph of a vhost, or with a queue named that of its failure route, which is empty if there is
// no such queue.
func Build(t *topology.Topology, options analysis.Options, queue string) *Graph {
	b := builder{Graph: &Graph{Vhost: t.Vhost}, routes: analysis.Routes(t, options, queue), index: map[string]int{}}
	edges := 0
	for _, q := range b.routes {
		node := Node{Kind: Queue, Name: q.Queue}
		if options.Managed[q.Queue].Transit {
			node.Kind = Wait
		}
		if !q.DeadLetters && q.TTL != "" {
			node.Note = "drops after " + q.TTL
		}
		b.index[q.Queue], edges = b.add(node), edges+len(q.Routes)+2
	}
	b.Edges = make([]Edge, 0, edges)
	for from, q := range b.routes {
		b.firstEdge = append(b.firstEdge, len(b.Edges))
		var worded []string
		for i, route := range q.Routes {
			if i == 0 || !slices.Equal(route.Triggers, q.Routes[i-1].Triggers) {
				worded = causes(route.Triggers, q.TTL)
			}
			b.Edges = append(b.Edges, Edge{From: from, To: b.index[route.To], Causes: worded, Exchanges: route.Exchanges, Key: route.Key})
		}
		if q.Incomplete {
			b.Edges = append(b.Edges, Edge{From: from, To: b.add(Node{Kind: More})})
		}
	}
	if len(b.routes) > 0 {
		for _, finding := range analysis.Analyse(t, options) {
			b.mark(finding)
		}
	}
	return b.Graph
}

type builder struct {
	*Graph
	// routes, firstEdge and the start of Nodes are in the same order, which index gives by name.
	routes    []analysis.QueueRoutes
	firstEdge []int
	index     map[string]int
}

func (b *builder) add(node Node) int {
	b.Nodes = append(b.Nodes, node)
	return len(b.Nodes) - 1
}

func causes(triggers []analysis.Trigger, ttl string) []string {
	words := make([]string, len(triggers))
	for i, trigger := range triggers {
		words[i] = string(trigger.Cause)
		switch {
		case trigger.Counted && trigger.Retries == 0:
			words[i] += " at first"
		case trigger.Counted:
			words[i] += analysis.AfterRetries(trigger.Retries)
		case trigger.Cause == topology.Expired && ttl != "":
			words[i] += " after " + ttl
		}
	}
	return words
}

// mark is given the errors first, so they are what an edge shows.
func (b *builder) mark(finding analysis.Finding) {
	fault := &Fault{finding.Code, finding.Severity, finding.Message}
	switch finding.Code {
	case analysis.DeadLetterUnroutable:
		if from, drawn := b.index[finding.Path[0].From]; drawn && !b.routes[from].Delivers {
			b.addHop(finding.Path[0], b.add(Node{Kind: DeadEnd}), finding.Causes, fault)
		}
	case analysis.DeadLetterCycle:
		onPath := map[string]bool{}
		for _, hop := range finding.Path {
			_, onPath[hop.From] = b.index[hop.From]
		}
		if slices.ContainsFunc(finding.Path, func(hop analysis.Hop) bool { return !onPath[hop.From] }) {
			b.markQueues(b.cutOff(finding.Queues), fault)
			return
		}
		for _, hop := range finding.Path {
			b.markHop(hop, fault)
		}
		b.markQueues(slices.DeleteFunc(slices.Clone(finding.Queues), func(name string) bool {
			i, drawn := b.index[name]
			return onPath[name] || drawn && b.Nodes[i].Kind == Wait
		}), fault)
	default:
		b.markQueues(finding.Queues, fault)
	}
}

// cutOff returns the queues that have routes which are not drawn. A loop that leaves the picture may take those.
func (b *builder) cutOff(queues []string) []string {
	return slices.DeleteFunc(slices.Clone(queues), func(name string) bool {
		i, drawn := b.index[name]
		return !drawn || !b.routes[i].Incomplete
	})
}

func (b *builder) markQueues(queues []string, fault *Fault) {
	for _, name := range queues {
		if i, drawn := b.index[name]; drawn {
			b.Nodes[i].Faults = append(b.Nodes[i].Faults, *fault)
		}
	}
}

func (b *builder) markHop(hop analysis.Hop, fault *Fault) {
	from, listed := b.index[hop.From], false
	for i, route := range b.routes[from].Routes {
		if route.To == hop.To && slices.ContainsFunc(route.Triggers, func(t analysis.Trigger) bool { return t.Cause == hop.Cause }) {
			edge := &b.Edges[b.firstEdge[from]+i]
			listed, edge.Fault = true, cmp.Or(edge.Fault, fault)
		}
	}
	// A fault is drawn even if its route is among those left out.
	if !listed && b.routes[from].Incomplete {
		b.addHop(hop, b.index[hop.To], []topology.Cause{hop.Cause}, fault)
	}
}

func (b *builder) addHop(hop analysis.Hop, to int, fired []topology.Cause, fault *Fault) {
	triggers := make([]analysis.Trigger, len(fired))
	for i, cause := range fired {
		triggers[i].Cause = cause
	}
	own := func(name string) bool {
		return layout.IsShared(name) || layout.IsShared(hop.Exchanges[0]) && strings.HasPrefix(name, hop.From+".")
	}
	from := b.index[hop.From]
	b.Edges = append(b.Edges, Edge{
		From: from, To: to, Causes: causes(triggers, b.routes[from].TTL),
		Exchanges: slices.DeleteFunc(slices.Clone(hop.Exchanges), own), Key: hop.RoutingKey, Fault: fault,
	})
}

// Label words the node on one line, safe for a terminal.
func (n Node) Label() string {
	switch n.Kind {
	case DeadEnd:
		return "(no queue)"
	case More:
		return "(more routes, not drawn)"
	default:
	}
	label := analysis.Shown(n.Name)
	if n.Note != "" {
		label += " (" + n.Note + ")"
	}
	for _, fault := range n.Faults {
		label += " " + fault.label()
	}
	return label
}

// Label words the edge on one line, safe for a terminal.
func (e Edge) Label() string {
	label := strings.Join(e.Causes, ", ")
	for i, name := range e.Exchanges {
		joint, text := " via ", analysis.Shown(name)
		if i > 0 {
			joint = ", "
		}
		if name == "" {
			text = "the default exchange"
		}
		label += joint + text
	}
	if e.Key != "" {
		label += " with key " + analysis.Shown(e.Key)
	}
	if e.Fault != nil {
		label += " " + e.Fault.label()
	}
	return label
}

func (f Fault) label() string { return fmt.Sprintf("[%s: %s]", f.Severity, f.Code) }
