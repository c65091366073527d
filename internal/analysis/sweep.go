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
	// sweepPatience is how many moves from one spot may lead to nothing new before a sweep leaves the rest.
	sweepPatience = 48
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
	return a.searched > max(a.swept, manySteps) || a.listed*a.searched > 2*a.swept*a.searches
}

// sweep lists the foreign queues that are on loops which cross the one just found, and makes a tangle of them.
func (l *loopFinder) sweep(loop []spot, finding int) {
	var crossing, alongside []spot
	l.within(0, func() {
		before := l.left
		l.rationed(l.stepsLeftToSave(), func() {
			if b := l.wide.backboneOn(loop); b != nil {
				alongside, crossing = b.loops()
			}
			if len(alongside)+len(crossing) == 0 {
				crossing = l.wide.crossing(loop)
			}
		})
		l.sweeps = sweepAccount{swept: before - l.left}
	})
	l.sweeps.listed = l.list(crossing, finding) + l.list(alongside, finding)
	// The steps that those queues had of their own pay for it.
	l.reserve += min(l.sweeps.swept, l.sweeps.listed*stepsPerQuestion)
	t := &tangle{finding: finding}
	if i := slices.IndexFunc(crossing, func(s spot) bool { return s.cameBy == none && l.facts[s.at].tangle != nil }); i >= 0 {
		t = l.facts[crossing[i].at].tangle
	}
	l.entangle(crossing, t)
}

// stepsLeftToSave guesses what the searches for the goal will still cost, halved, as a sweep misses many queues.
func (l *loopFinder) stepsLeftToSave() int {
	left := 0
	for _, q := range l.queues {
		if q.reported == 0 && l.mayLoop(q) && !l.facts[q.id].cleared {
			left++
		}
	}
	return left * (l.sweeps.searched / l.sweeps.searches) / 2
}

// crossing returns the spots in queues that one message can go round between, together with those of the loop.
func (s *loopSearch) crossing(loop []spot) []spot {
	starts := slices.Clone(loop)
	slices.Reverse(starts)
	for i, start := range starts {
		if !start.keys.exact && s.nodes[start.at].keysMatter {
			starts[i].keys = s.key(s.example(loop[0].keys))
		}
	}
	var crossing []spot
	for i, onTour := range s.tour(starts, s.router) {
		if at := s.ahead.steps[i].spot; onTour && s.nodes[at.at].queue != nil {
			crossing = append(crossing, at)
		}
	}
	return crossing
}

// certain reports whether a loop through the node is neither doubtful nor managed.
func (x *node) certain() bool {
	return x.queue != nil && !x.managed && !x.unsure || x.exchange != nil && !x.guessed()
}

// tour makes a trail from the starts, and tells for each step whether messages go round between it and the first
// start. It follows only the first message to reach each queue, so every cycle that it finds is a real one, and
// those that it misses are left to the searches.
func (s *loopSearch) tour(starts []spot, r router) []bool {
	t, edges := &s.ahead, s.sweepEdges[:0]
	t.restart()
	t.begin(spot{})
	var connect func(from int32, to spot) (isNew bool)
	connect = func(from int32, to spot) (isNew bool) {
		x := s.nodes[to.at]
		if !x.certain() {
			return false
		}
		to = s.settle(to)
		vertex, visited := t.find(to)
		if isNew = vertex == noStep && (x.exchange != nil || !visited); isNew {
			vertex = t.push(step{spot: to})
		}
		if vertex != noStep {
			edges = extend(edges, edge{from, vertex})
		}
		if isNew && x.queue != nil {
			s.departures(to, func(sent spot, _ cause) bool {
				connect(vertex, sent)
				return true
			})
		}
		return isNew
	}
	for _, start := range starts {
		connect(0, start)
	}
	for done := 1; done < len(t.steps) && !s.exhausted(); {
		// The messages at one exchange go together, while its rules are in the processor's cache.
		var wave []edge
		for ; done < len(t.steps); done++ {
			if at := t.steps[done].at; s.nodes[at].exchange != nil {
				wave = append(wave, edge{from: int32(done), to: at})
			}
		}
		slices.SortStableFunc(wave, func(a, b edge) int { return int(a.to - b.to) })
		for _, next := range wave {
			patience := sweepPatience
			r.routeBy(s.outOf(s.nodes[next.to]), t.steps[next.from].spot, func(to spot, _ *topology.Binding) bool {
				if !connect(next.from, to) {
					patience--
				}
				return patience > 0
			})
		}
	}
	s.sweepEdges = edges

	circuits, onTour := newDigraph(len(t.steps), edges).circuits(), make([]bool, len(t.steps))
	for i, circuit := range circuits {
		onTour[i] = circuit != 0 && circuit == circuits[1]
	}
	return onTour
}
