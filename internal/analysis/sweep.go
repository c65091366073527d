package analysis

import (
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

const (
	// longSearch is the cost from which a search counts as one in a tangle.
	longSearch = 300
	// manySteps is what long searches may cost before a pass over all queues is tried. That keeps such passes out of
	// a small vhost, where each loop gets a finding of its own.
	manySteps = 50_000
	// manyKnown is how many moves from one spot may lead to nothing new before a sweep leaves the rest.
	manyKnown = 48
)

// sweepAccount decides between sweeps and searches by what each has cost.
type sweepAccount struct {
	// searches and searched are the number and cost of the long searches since the last sweep.
	searches, searched int
	// swept is the cost of the last sweep, and listed the queues that it added.
	swept, listed int
}

// due counts a search. It reports whether the last sweep was the better buy, or the searches have cost as much by now.
func (a *sweepAccount) due(cost int) bool {
	if cost < longSearch {
		return false
	}
	a.searches, a.searched = a.searches+1, a.searched+cost
	return a.searched > max(a.swept, manySteps) || a.listed*a.searched > a.swept*a.searches
}

// sweep lists the foreign queues that are on loops which cross the one just found, and makes a tangle of them. It
// follows only the first message to reach each queue, so every cycle that it finds is a real one, and those that it
// misses are left to the searches.
func (l *loopFinder) sweep(loop []spot, finding int) {
	var crossing []spot
	l.within(0, func() {
		before := l.left
		crossing = l.wide.crossing(loop)
		l.sweeps = sweepAccount{swept: before - l.left}
	})
	l.sweeps.listed = l.list(crossing, finding)
	// The steps that those queues had of their own pay for it.
	l.reserve += min(l.sweeps.swept, l.sweeps.listed*stepsPerQuestion)
	t := &tangle{finding: finding}
	if i := slices.IndexFunc(crossing, func(s spot) bool { return s.cameBy == none && l.facts[s.at].tangle != nil }); i >= 0 {
		t = l.facts[crossing[i].at].tangle
	}
	l.entangle(crossing, t)
}

// crossing returns the spots in queues that one message can go round between, together with those of the loop.
func (s *loopSearch) crossing(loop []spot) []spot {
	t, edges := &s.ahead, []edge(nil)
	t.restart()
	t.begin(spot{})
	connect := func(from int32, to spot) {
		x := s.nodes[to.at]
		if x.queue != nil && (x.managed || x.unsure) || x.exchange != nil && x.guessed() {
			return
		}
		to = s.settle(to)
		vertex, visited := t.find(to)
		if vertex == noStep && (x.exchange != nil || !visited) {
			vertex = t.push(step{spot: to})
		}
		if vertex != noStep {
			edges = extend(edges, edge{from, vertex})
		}
	}
	for _, start := range slices.Backward(loop) {
		if !start.keys.exact && s.nodes[start.at].keysMatter {
			start.keys = s.key(s.example(loop[0].keys))
		}
		connect(0, start)
	}
	for i := int32(1); int(i) < len(t.steps) && !s.exhausted(); i++ {
		moves, before := 0, len(t.steps)
		s.goOn(t.steps[i].spot, func(to spot, _ *topology.Binding, _ cause) bool {
			connect(i, to)
			moves++
			return moves-(len(t.steps)-before) < manyKnown
		})
	}

	var crossing []spot
	circuits := newDigraph(len(t.steps), edges).circuits()
	for i, at := range t.steps {
		if circuits[i] != 0 && circuits[i] == circuits[1] && s.nodes[at.at].queue != nil {
			crossing = append(crossing, at.spot)
		}
	}
	return crossing
}
