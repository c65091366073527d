package analysis

import (
	"fmt"
	"math"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// findArrivals lists the messages that can reach the queues whose dead letters are in question, and the queues before
// those. Applications may publish anything to any exchange that is not internal, and to a queue by its name.
func (n *network) findArrivals(inQuestion func(q *node) bool) {
	n.spread(func(x *node) *bool { return &x.feedsDeadLetters }, func(*node) bool { return true }, func(x *node) bool {
		return x.deathMatters || x.queue != nil && x.deadLetterExchange != nil && inQuestion(x)
	})
	expected, onLadders := len(n.exchanges), 0
	for _, q := range n.queues {
		if q.feedsDeadLetters {
			q.arrivals = make([]spot, 0, len(q.inbound)+1)
			expected += cap(q.arrivals)
		}
		if q.managed && q.keysMatter {
			// Each binding's keys climb each rung.
			onLadders += len(q.inbound) * len(q.inbound)
		}
	}
	t := &trail{network: n, steps: make([]step, 0, expected+len(n.queues))}
	t.restart()
	t.begin(spot{})
	n.realKeys = map[spot]*keySet{}
	for _, e := range n.exchanges {
		if e.published && e.feedsDeadLetters {
			t.add(step{spot: spot{at: e.id, keys: n.anyKey, cameBy: n.cameBy(e)}})
		}
	}
	for _, q := range n.queues {
		if q.feedsDeadLetters && !q.role.Transit {
			n.arrive(t, step{spot: spot{at: q.id, keys: n.key(q.name), cameBy: n.cameBy(n.defaultExchange)}})
		}
	}

	next := 1
	allowance := stepsPerFlow * (expected + onLadders)
	if n.within(allowance, func() { next = n.flow(t, next, nil) }) {
		return
	}
	// The operator's own exchanges are always followed, so that a foreign fault does not spread to every ladder.
	var unfollowed []int32
	n.left = math.MaxInt
	n.flow(t, next, func(s spot) bool {
		if math.MaxInt-n.left > allowance {
			unfollowed = append(unfollowed, s.at, s.death.queue)
		}
		return unfollowed == nil
	})
	n.cutShortFrom(unfollowed)
	n.report(Finding{Code: AnalysisLimit, Severity: Warning, Message: fmt.Sprintf(
		"The search reached its limit of %d steps while listing the keys that reach "+
			"each queue, and took internal exchanges to pass on any key. That may hide a dead end, but no loop. "+
			"Give the queues that dead-letter into overlapping patterns a dead-letter routing key.", n.limit)})
}

// cutShortFrom notes each queue that the names lead to from some nodes.
func (n *network) cutShortFrom(pending []int32) {
	reached := make([]bool, len(n.nodes))
	for i := 0; i < len(pending); i++ {
		if x := n.nodes[pending[i]]; !reached[x.id] {
			reached[x.id], pending = true, append(pending, n.names.successors(x.id)...)
			if x.queue != nil && x.feedsDeadLetters {
				x.cutShort = true
			}
		}
	}
}

// flow goes on from a step of the trail, and returns the first step that the budget left unfinished. With widen,
// the foreign exchanges that it accepts get any message, and the others none.
func (n *network) flow(t *trail, next int, widen func(spot) bool) int {
	r := router{network: n, wanted: func(to *node, from spot) bool { return to.feedsDeadLetters && !n.publishable(to, from) }}
	intakes := intakes{}
	var from int32
	var arrive move
	arrive = func(to spot, _ *topology.Binding) bool {
		if n.arrive(t, step{spot: to, previous: from}) {
			before := from
			from = int32(len(t.steps) - 1)
			for _, filled := range intakes.fill(n.nodes[to.at], to) {
				r.take(to, filled, filled.links, arrive)
			}
			from = before
		}
		return true
	}
	for ; next < len(t.steps); next++ {
		s := t.steps[next].spot
		x := n.nodes[s.at]
		if from = int32(next); x.queue != nil {
			for _, c := range x.distinctCauses() {
				if sent := n.deadLetter(s, c); r.wanted(x.deadLetterExchange, sent) {
					arrive(sent, nil)
				}
			}
		} else {
			if widen != nil && !x.plumbing && !widen(s) {
				continue
			}
			if widen != nil && !x.plumbing && (s.keys != n.anyKey || s.headers != nil) {
				s.keys, s.headers = n.anyKey, nil
				t.add(step{spot: s})
				continue
			}
			r.routeBy(intakes.open(x, s), s, arrive)
		}
		if n.exhausted() {
			break
		}
	}
	return next
}

// publishable reports whether the messages add nothing to those that applications can publish to the exchange.
func (n *network) publishable(e *node, s spot) bool {
	if e.exchange == nil || !e.published || e.deathMatters || s.cameBy != n.cameBy(e) {
		return false
	}
	// Whether a key is ordinary counts at the default exchange, and a published one becomes so only by a binding.
	return !s.ordinary || !e.feedsDefault || e.keyed() && e.alternate == nil
}

// arrive reports whether the step is a new one into an exchange.
func (n *network) arrive(t *trail, s step) bool {
	q := n.nodes[s.at]
	if added := t.add(s); !added || q.queue == nil {
		return added
	}
	settled := n.settle(s.spot)
	q.arrivals = append(q.arrivals, settled)
	if q.keysMatter || q.newKey != nil {
		return false
	}
	for s.keys == n.anyKey && s.previous > 0 {
		if s = t.steps[s.previous]; n.nodes[s.at].queue != nil {
			break
		}
	}
	if key := n.realKey(s.spot); key != n.anyKey {
		n.realKeys[settled] = key
	}
	return false
}

// realKey returns keys whose sample can be at the spot.
func (n *network) realKey(s spot) *keySet {
	if key, known := n.realKeys[n.settle(s)]; known {
		return key
	}
	return s.keys
}
