package analysis

import (
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// survey learns what the names alone can tell. It spares the search for keys most of a usual topology.
func (n *network) survey() {
	edges := n.nameEdges()
	n.names = newDigraph(len(n.nodes), edges)
	for i, e := range edges {
		edges[i] = edge{e.to, e.from}
	}
	n.namesReversed = newDigraph(len(n.nodes), edges)
	for id, circuit := range n.names.circuits() {
		n.nodes[id].circuit = circuit
	}

	always := func(*node) bool { return true }
	isExchange := func(x *node) bool { return x.exchange != nil }
	keepsKey := func(x *node) bool { return x.queue == nil || x.newKey == nil }
	n.spread(func(x *node) *bool { return &x.deathMatters }, isExchange, func(x *node) bool { return x.deathMatters })
	n.spread(func(x *node) *bool { return &x.keysMatter }, keepsKey, func(x *node) bool { return isExchange(x) && x.keyed() })
	n.spread(func(x *node) *bool { return &x.feedsDefault }, keepsKey, func(x *node) bool { return x == n.defaultExchange })
	n.spread(func(x *node) *bool { return &x.headersMatter }, always, func(x *node) bool { return isExchange(x) && x.testsOwnHeaders })
	n.findLossless()
	n.spread(func(x *node) *bool { return &x.feedsDetour }, isExchange, (*node).hasDetour)
	for _, q := range n.queues {
		q.feedsDetour = slices.ContainsFunc(n.names.successors(q.id), func(to int32) bool { return isExchange(n.nodes[to]) && n.nodes[to].feedsDetour })
	}
}

// findLossless marks the exchanges that have a safe way for all messages, or one for each rule and for the rest.
// It may miss some that are bound in a circle.
func (n *network) findLossless() {
	judged := make([]bool, len(n.nodes))
	var safe func(x *node) bool
	delivers := func(r *rule) bool { return slices.ContainsFunc(r.links, func(l link) bool { return safe(l.to) }) }
	takesAll := func(r *rule) bool {
		return (r.keys == nil || r.keys == n.anyKey) && (r.headers == nil || r.headers.passesAll()) && delivers(r)
	}
	safe = func(x *node) bool {
		if x.queue != nil {
			return !x.missing
		}
		if !judged[x.id] {
			judged[x.id] = true
			x.lossless = slices.ContainsFunc(x.rules, takesAll) ||
				x.alternate != nil && safe(x.alternate) && !slices.ContainsFunc(x.rules, func(r *rule) bool { return !delivers(r) })
		}
		return x.lossless
	}
	for _, e := range n.exchanges {
		safe(e)
	}
}

// hasDetour reports whether a binding can keep a message from the alternate exchange, and then lose it.
func (x *node) hasDetour() bool {
	return x.exchange != nil && x.alternate != nil && !x.plumbing && !x.lossless &&
		slices.ContainsFunc(x.links, func(l link) bool { return l.to.mayLose() })
}

func (x *node) mayLose() bool { return x.missing || x.exchange != nil && !x.lossless }

func (n *network) nameEdges() []edge {
	var edges []edge
	for _, q := range n.queues {
		if q.deadLetterExchange != nil {
			edges = append(edges, edge{q.id, q.deadLetterExchange.id})
		}
	}
	for _, e := range n.exchanges {
		for _, r := range e.rules {
			if from := n.sender(r); from != nil {
				for _, l := range r.links {
					edges = append(edges, edge{from.id, l.to.id})
				}
			}
		}
		if e.alternate != nil {
			edges = append(edges, edge{e.id, e.alternate.id})
		}
	}
	return edges
}

// sender is the rule's exchange, or the one queue whose dead letters it picks. That keeps apart the queues
// that share an entry exchange.
func (n *network) sender(r *rule) *node {
	if r.headers == nil {
		return r.from
	}
	c, anchored := r.headers.anchor()
	if name, isText := c.value.AsText(); anchored && isText && c.header == topology.HeaderLastDeathQueue {
		if q := n.queueByName[name]; q != nil && q.deadLetterExchange != nil {
			return q
		}
		return nil
	}
	return r.from
}

// spread sets a flag on the origins, and on what leads to them through nodes that carry it.
func (n *network) spread(flag func(*node) *bool, carries, isOrigin func(*node) bool) {
	var origins []*node
	for _, x := range n.nodes {
		if isOrigin(x) {
			*flag(x), origins = true, append(origins, x)
		}
	}
	n.upstream(origins, func(from, _, _ *node) bool {
		if carries(from) {
			*flag(from) = true
		}
		return carries(from)
	})
}

// upstream walks the names backwards, and goes on from each node that enter accepts.
func (n *network) upstream(origins []*node, enter func(from, to, origin *node) bool) {
	originOf := make([]int32, len(n.nodes))
	pending := make([]int32, len(origins))
	for i, x := range origins {
		originOf[x.id], pending[i] = x.id, x.id
	}
	for i := 0; i < len(pending); i++ {
		to := pending[i]
		for _, from := range n.namesReversed.successors(to) {
			if originOf[from] == none && enter(n.nodes[from], n.nodes[to], n.nodes[originOf[to]]) {
				originOf[from], pending = originOf[to], append(pending, from)
			}
		}
	}
}
