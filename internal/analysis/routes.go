package analysis

import (
	"cmp"
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// MaxRoutes is the most routes that Routes lists for one queue. It is above the longest retry ladder.
const MaxRoutes = 128

// QueueRoutes is where one queue's dead letters go.
type QueueRoutes struct {
	Queue string
	// TTL is the queue's, worded for people, or empty.
	TTL string
	// DeadLetters is set when the queue has a dead-letter exchange.
	DeadLetters bool
	Routes      []Route
	// Incomplete is set when there are more routes than were listed.
	Incomplete bool
	// Delivers is set when a queue was named, and all of its messages that come here are seen to go on to a queue.
	Delivers bool
}

// Route is one way from a queue to the next. Routes may share their lists.
type Route struct {
	To       string
	Triggers []Trigger
	// Exchanges are those that applications know: the operator's own are left out.
	Exchanges []string
	// Key is the dead-letter routing key, or else the key or pattern of the last binding that asks for one.
	Key string
}

func (r *Route) same(other Route) bool {
	return r.To == other.To && r.Key == other.Key && slices.Equal(r.Exchanges, other.Exchanges)
}

// Trigger is a cause that sends a message down a route.
type Trigger struct {
	Cause topology.Cause
	// Retries is how many retries the message has had, if Counted says that this decides the route.
	Retries int
	Counted bool
}

// Routes returns the routes of every queue, managed ones first. With a queue named, it returns that one and those
// that its messages can go on to, with only the routes that they can take; or nothing if there is no such queue.
func Routes(t *topology.Topology, options Options, from string) []QueueRoutes {
	n := newNetwork(t, options)
	n.findArrivals(func(*node) bool { return true })
	m := &routeMap{trail: trail{network: n}, byQueue: map[*node]*routeList{}}
	switch start := n.queueByName[from]; {
	case from == "":
		for _, q := range n.queues {
			list := m.listOf(q)
			n.ask(q, func() {
				for _, s := range q.arrivals {
					m.follow(s, func(spot) {})
				}
			})
			list.Incomplete = list.Incomplete || q.cutShort
			m.finish(list)
		}
	case start != nil && !start.missing:
		m.spreadFrom(start)
		for _, list := range m.lists {
			m.finish(list)
		}
	}
	routes := make([]QueueRoutes, len(m.lists))
	for i, list := range m.lists {
		routes[i] = list.QueueRoutes
	}
	return routes
}

type routeMap struct {
	trail
	lists   []*routeList
	byQueue map[*node]*routeList
}

type routeList struct {
	QueueRoutes
	queue *node
	// takers holds, for each route, the causes and arrivals that take it.
	takers [][]death
	cameBy map[int32]bool
}

func (m *routeMap) listOf(q *node) *routeList {
	list := m.byQueue[q]
	if list == nil {
		list = &routeList{queue: q, cameBy: map[int32]bool{}}
		list.Queue, list.DeadLetters = q.name, q.deadLetterExchange != nil
		if q.ttl.Present() {
			list.TTL = ttlText(q.ttl)
		}
		m.byQueue[q], m.lists = list, append(m.lists, list)
	}
	return list
}

func (m *routeMap) spreadFrom(start *node) {
	m.listOf(start)
	pending, seen := slices.Clone(start.arrivals), map[spot]bool{}
	m.within(stepsPerQuestion, func() {
		for i := 0; i < len(pending); i++ {
			m.follow(pending[i], func(s spot) {
				q := m.nodes[s.at]
				// What comes back to the start is among its arrivals already.
				if m.listOf(q); q != start && q.deadLetterExchange != nil && !seen[s] && m.spend(costOfState) {
					seen[s], pending = true, append(pending, s)
				}
			})
		}
	})
	if m.exhausted() || start.cutShort || slices.ContainsFunc(m.lists, func(l *routeList) bool { return l.Incomplete }) {
		return
	}
	for _, list := range m.lists {
		list.queue.arrivals = nil
	}
	for _, s := range pending {
		m.nodes[s.at].arrivals = append(m.nodes[s.at].arrivals, s)
	}
	detours := &trail{network: m.network}
	for _, list := range m.lists {
		list.queue.sortArrivals()
		m.ask(list.queue, func() {
			list.Delivers = list.DeadLetters && m.worstDeadEnd(&m.trail, detours, list.queue) == nil && !m.exhausted()
		})
	}
}

func (m *routeMap) follow(s spot, arrive func(spot)) {
	q := m.nodes[s.at]
	list := m.listOf(q)
	list.cameBy[s.cameBy] = true
	for _, c := range q.distinctCauses() {
		list.Incomplete = list.Incomplete || !router{network: m.network}.deliver(&m.trail, s, c, func(end step) bool {
			route := m.routeOf(q, m.pathTo(end))
			i := slices.IndexFunc(list.Routes, route.same)
			if i < 0 {
				if i = len(list.Routes); i == MaxRoutes {
					return false
				}
				if i > 0 && slices.Equal(route.Exchanges, list.Routes[i-1].Exchanges) {
					route.Exchanges = list.Routes[i-1].Exchanges
				}
				list.Routes, list.takers = append(list.Routes, route), append(list.takers, nil)
			}
			if taker := (death{cameBy: s.cameBy, cause: c}); !slices.Contains(list.takers[i], taker) {
				list.takers[i] = append(list.takers[i], taker)
			}
			arrive(m.settle(end.spot))
			return true
		})
	}
}

func (m *routeMap) routeOf(q *node, path []step) Route {
	route := Route{To: m.nodes[last(path).at].name}
	for i, s := range path[1 : len(path)-1] {
		if e := m.nodes[s.at]; !e.plumbing {
			route.Exchanges = append(route.Exchanges, e.name)
			if binding := path[i+2].binding; binding != nil && e.keyed() {
				route.Key = binding.RoutingKey
			}
		}
	}
	if q.newKey != nil {
		route.Key = m.example(q.newKey)
	}
	return route
}

// finish words the triggers, and frees what was kept to find them.
func (m *routeMap) finish(list *routeList) {
	q := list.queue
	for i := range list.Routes {
		if i > 0 && slices.Equal(list.takers[i], list.takers[i-1]) {
			list.Routes[i].Triggers = list.Routes[i-1].Triggers
			continue
		}
		var triggers []Trigger
		for _, c := range slices.Sorted(slices.Values(q.causes)) {
			searched := c
			if !q.deadLetterExchange.deathMatters {
				searched = q.causes[0]
			}
			var counted []Trigger
			for _, taker := range list.takers[i] {
				if taker.cause == searched {
					counted = append(counted, Trigger{topology.Causes[c], m.retriesBefore(q, taker.cameBy), true})
				}
			}
			if len(counted) == len(list.cameBy) {
				counted = []Trigger{{Cause: topology.Causes[c]}}
			}
			slices.SortFunc(counted, func(a, b Trigger) int { return a.Retries - b.Retries })
			triggers = append(triggers, slices.Compact(counted)...)
		}
		list.Routes[i].Triggers = triggers
	}
	slices.SortStableFunc(list.Routes, func(a, b Route) int {
		x, y := a.Triggers[0], b.Triggers[0]
		return cmp.Or(slices.Index(topology.Causes[:], x.Cause)-slices.Index(topology.Causes[:], y.Cause), x.Retries-y.Retries, cmp.Compare(a.To, b.To))
	})
	list.takers, list.cameBy = nil, nil
}
