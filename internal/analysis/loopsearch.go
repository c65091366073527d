package analysis

import (
	"math"
	"slices"
)

// firstRation is how many steps each part of a search gets before the next has its turn. It doubles with each round.
const firstRation = 256

// circle is a way from a queue back to it.
type circle struct {
	path []step
	// repeats is set when the messages come back as they left, so that they can take the path again.
	repeats bool
	// through is set when the path skips a part, which lies within that tangle.
	through *tangle
}

// loopSearch looks for a way from one queue back to it. It follows the messages forward, which is exact, and takes
// turns with a rough search backward. That one shows the way home, or ends the search by running dry.
type loopSearch struct {
	*loopFinder
	ahead  trail
	behind leads
	// splitter does not go where all of the messages have been.
	router, splitter router
	// passed tells the queues that the search has been at, by the number of the search.
	passed     []int32
	sweepEdges []edge
	progress
}

// progress is the state of one search.
type progress struct {
	starts int
	// dropsSubsets lets a split leave out messages that are among those of an earlier visit.
	dropsSubsets bool
	// circuit is the part of the skeleton that the search stays in.
	circuit int32
	// entered is the largest tangle that the messages have reached, and gate the step at which they did.
	entered *tangle
	gate    int32
	// keeping is set while the search follows only messages that keep their key. One that gets a new key circles only
	// if that key comes round too, so each dead-letter key that leads home is offered to a search of its own.
	keeping bool
	// replaced is set once such a search has stopped at a queue with a dead-letter key.
	replaced bool
	offered  map[*keySet]bool
	untried  []*keySet
	// dropped is set once a way has been left because the broker would end it.
	dropped bool
	found   *circle
}

func newLoopSearch(l *loopFinder) *loopSearch {
	s := &loopSearch{loopFinder: l, passed: make([]int32, len(l.nodes))}
	s.ahead, s.behind.trail = trail{network: l.network}, trail{network: l.network, dropsSubsets: true}
	s.router = router{network: l.network, wanted: s.wanted}
	s.splitter = router{network: l.network, wanted: func(to *node, from spot) bool { return s.wanted(to, from) && !s.ahead.has(from.movedTo(to)) }}
	return s
}

// from searches from messages that are in the queue, and that came by one exchange.
func (s *loopSearch) from(arrivals []spot) *circle {
	// Only the first way to each spot is kept, and the broker may drop a message on that one and not on another.
	switch s.search(arrivals, true); {
	case s.found != nil || !s.dropped || s.exhausted():
	case s.causes == automatic:
		return s.byAnotherWay(arrivals)
	default:
		s.search(arrivals, false)
	}
	return s.found
}

func (s *loopSearch) search(arrivals []spot, dropsSubsets bool) {
	s.ahead.restart()
	s.progress = progress{dropsSubsets: dropsSubsets}
	for _, start := range arrivals {
		if !s.special || !start.ordinary {
			s.ahead.begin(start)
		}
	}
	if s.starts = len(s.ahead.steps); s.starts == 0 {
		return
	}
	s.circuit, s.passed[s.home.id] = s.home.slot(arrivals[0].cameBy).circuit, s.ahead.search
	s.keeping = s == s.wide && s.causes != automatic && s.home.newKey == nil && s.home.keysMatter
	s.startBehind()
	s.rationed(s.left, func() {
		for i := 0; i < s.starts && s.found == nil; i++ {
			s.leave(int32(i))
		}
	})

	// Steps that leave a set of messages whole are cheap and few, so they do not wait for those that split it.
	var whole, split, wholeBehind, splitBehind int
	for ration := firstRation; s.found == nil && !s.exhausted(); ration = min(2*ration, math.MaxInt32) {
		s.takeTurn(&s.ahead, &whole, s.rationAhead(ration), s.moveWhole)
		s.takeTurn(&s.behind.trail, &wholeBehind, s.rationBehind(ration), s.traceWhole)
		s.takeTurn(&s.behind.trail, &splitBehind, s.rationBehind(ration), s.traceSplit)
		dryBehind := min(wholeBehind, splitBehind) == len(s.behind.steps)
		if dryBehind && !s.behind.reachesStart {
			s.dropped = false
			return
		}
		s.takeTurn(&s.ahead, &split, s.rationAhead(ration), s.moveSplit)
		if min(whole, split) == len(s.ahead.steps) && (dryBehind || !s.replaced) {
			return
		}
	}
}

// rationAhead is small once a tangle is reached, from where the leads are far likelier to find the way.
func (s *loopSearch) rationAhead(ration int) int {
	if s.entered != nil {
		return ration / 16
	}
	return ration
}

// rationBehind is small where headers decide the way, as the leads know nothing of them.
func (s *loopSearch) rationBehind(ration int) int {
	if s.entered == nil && s.home.headersMatter {
		return ration / 8
	}
	return ration
}

// takeTurn goes on from the steps of a trail until the ration is spent. A step that is cut short is taken again.
func (s *loopSearch) takeTurn(t *trail, next *int, ration int, expand func(int32)) {
	s.rationed(ration, func() {
		for ; *next < len(t.steps) && s.found == nil; *next++ {
			if expand(int32(*next)); s.exhausted() {
				return
			}
		}
	})
	for ; len(s.untried) > 0 && s.found == nil && !s.exhausted(); s.untried = s.untried[1:] {
		s.found = s.again.from(s.startsWith(s.untried[0]))
	}
}

func (s *loopSearch) offer(key *keySet) {
	if s.offered == nil {
		s.offered = map[*keySet]bool{}
	}
	if !s.offered[key] {
		s.offered[key], s.untried = true, append(s.untried, key)
	}
}

func (s *loopSearch) startsWith(key *keySet) []spot {
	var starts []spot
	for _, start := range s.ahead.steps[:s.starts] {
		if s.spend(1); s.intersect(start.keys, key) != nil {
			if start.keys = key; !slices.Contains(starts, start.spot) {
				starts = append(starts, start.spot)
			}
		}
	}
	return starts
}
