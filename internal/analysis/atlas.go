package analysis

import (
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// atlas is every way that messages can take from a queue back to it with no rejection. A search keeps only the first
// way to each spot, which falls short where the broker would drop a message on that one and not on another.
type atlas struct {
	*loopSearch
	// homeward lists the steps of the trail from which a way leads home, and onward has the moves on such ways.
	homeward []int32
	onward   [][]passage
}

// passage is a move to a step of the trail, or to noStep for home.
type passage struct {
	step
	to int32
}

func (s *loopSearch) atlas(starts []spot) *atlas {
	t, into := &s.ahead, map[int32][]passage{}
	t.restart()
	s.starts = len(starts)
	for _, start := range starts {
		t.begin(start)
	}
	for i := int32(0); int(i) < len(t.steps) && !s.exhausted(); i++ {
		s.goOn(t.steps[i].spot, func(to spot, binding *topology.Binding, c cause) bool {
			p := passage{step{spot: to, binding: binding, previous: i, cause: c}, noStep}
			if to.at != s.home.id {
				t.add(p.step)
				if p.to, _ = t.find(s.settle(to)); p.to == noStep {
					return true
				}
			}
			into[p.to] = append(into[p.to], p)
			return s.spend(costOfState)
		})
	}

	a, pending := &atlas{loopSearch: s, onward: make([][]passage, len(t.steps))}, []int32{noStep}
	for i := 0; i < len(pending); i++ {
		for _, p := range into[pending[i]] {
			if a.onward[p.previous] == nil {
				pending = append(pending, p.previous)
			}
			a.onward[p.previous] = append(a.onward[p.previous], p)
		}
	}
	a.homeward = pending[1:]
	return a
}

// wayHome returns a shortest way from a start back home that passes no queue twice, or nil. Unless via is nil, it
// passes that queue. Only the queues that a way has been seen to repeat are kept track of, which are few.
func (a *atlas) wayHome(via *node) []step {
	watched := map[int32]uint64{}
	if via != nil {
		watched[via.id] = 1
	}
	for needed := uint64(len(watched)); len(watched) < 64; {
		path := a.shortest(watched, needed)
		passed := map[int32]bool{}
		repeat := slices.IndexFunc(path[min(1, len(path)):], func(s step) bool {
			again := passed[s.at]
			passed[s.at] = a.nodes[s.at].queue != nil
			return again
		})
		if repeat < 0 {
			return path
		}
		watched[path[repeat+1].at] = 1 << len(watched)
	}
	a.giveUp()
	return nil
}

// shortest passes each watched queue at most once, and those whose bits are needed once.
func (a *atlas) shortest(watched map[int32]uint64, needed uint64) []step {
	type place struct {
		at     int32
		passed uint64
	}
	type visit struct {
		place
		by       *step
		previous int32
	}
	var visits []visit
	for i := range a.starts {
		visits = append(visits, visit{place{at: int32(i)}, &a.ahead.steps[i], noStep})
	}
	seen := map[place]bool{}
	for i := 0; i < len(visits) && a.spend(costOfState); i++ {
		v := visits[i]
		if v.at == noStep {
			var path []step
			for at := int32(i); at != noStep; at = visits[at].previous {
				path = append(path, *visits[at].by)
			}
			slices.Reverse(path)
			return path
		}
		for j, p := range a.onward[v.at] {
			next := place{p.to, v.passed | watched[p.at]}
			if a.spend(1) && v.passed&watched[p.at] == 0 && !seen[next] && (p.to != noStep || next.passed&needed == needed) {
				seen[next], visits = true, append(visits, visit{next, &a.onward[v.at][j].step, int32(i)})
			}
		}
	}
	return nil
}

// byAnotherWay looks for the loop that a search has missed because the broker would end the way that it took.
func (s *loopSearch) byAnotherWay(starts []spot) *circle {
	if path := s.atlas(starts).wayHome(nil); path != nil {
		return &circle{path: path}
	}
	return nil
}

// goOn visits every move from a spot, at a queue or an exchange.
func (s *loopSearch) goOn(from spot, visit func(spot, *topology.Binding, cause) bool) {
	if x := s.nodes[from.at]; x.exchange != nil {
		s.router.routeBy(s.outOf(x), from, func(to spot, binding *topology.Binding) bool { return visit(to, binding, 0) })
	} else {
		s.departures(from, func(sent spot, c cause) bool { return visit(sent, nil, c) })
	}
}
