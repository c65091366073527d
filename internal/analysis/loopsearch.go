package analysis

import (
	"math"
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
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
	starts       int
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

func (s *loopSearch) moveWhole(from int32) {
	if at := s.ahead.steps[from].spot; s.nodes[at.at].exchange != nil {
		r := s.router
		if s.maySplit(at) {
			r.precision = wholly
		}
		r.routeBy(s.outOf(s.nodes[at.at]), at, s.mover(from))
	}
}

func (s *loopSearch) moveSplit(from int32) {
	if at := s.ahead.steps[from].spot; s.maySplit(at) {
		s.ahead.dropsSubsets = s.dropsSubsets
		s.splitter.routeBy(s.outOf(s.nodes[at.at]), at, s.mover(from))
		s.ahead.dropsSubsets = false
	}
}

func (s *loopSearch) wanted(to *node, from spot) bool {
	if to == s.defaultExchange && !from.ordinary && !s.special || !s.mayPass(to) {
		return false
	}
	return to.exchange != nil || s.causes == automatic || to.slot(from.cameBy).circuit == s.circuit
}

func (s *loopSearch) mover(from int32) move {
	return func(to spot, binding *topology.Binding) bool {
		return s.visit(step{spot: to, previous: from, binding: binding})
	}
}

// visit takes a step, and at once those after it that need no scan of an exchange. It reports whether to go on.
func (s *loopSearch) visit(next step) bool {
	x := s.nodes[next.at]
	if s.keeping && x.queue != nil && x.newKey != nil {
		s.replaced = true
		return true
	}
	if !s.goesOn(next, nil) || !s.ahead.add(next) {
		return s.found == nil
	}
	at := int32(len(s.ahead.steps) - 1)
	for lead := range s.behind.at(x) {
		s.meet(at, lead)
	}
	if x.queue != nil && s.found == nil && s.leave(at) {
		s.enterTangle(x, at)
	}
	return s.found == nil
}

// goesOn reports whether messages are to be followed past a step: the broker does not drop them there, and they
// have not closed the loop.
func (s *loopSearch) goesOn(next step, through *tangle) bool {
	q, left := s.nodes[next.at], noStep
	// A way through a tangle is not shown, and may run past a drop like the tangle itself.
	if q.queue != nil && through == nil {
		left = s.leftUnrejected(q, next.previous)
	}
	if q == s.home && int(left) < s.starts && !s.comeHome(next, through) {
		return false
	}
	s.dropped = s.dropped || left != noStep
	return left == noStep
}

// comeHome reports whether messages that have come back to their queue are to be followed on from there.
func (s *loopSearch) comeHome(end step, through *tangle) bool {
	path, back := s.ahead.pathTo(end), s.settle(end.spot)
	s.spend(len(path))
	if through != nil && !s.classify(path).plain() {
		return false
	}
	// The first part of the path ends where the key is replaced. Its bindings may have narrowed the keys.
	keys, kept := path[0].keys, 0
	for ; kept < len(path); kept++ {
		if path[kept].keys != s.anyKey {
			keys = path[kept].keys
		}
		if q := s.nodes[path[kept].at]; kept > 0 && q.queue != nil && q.newKey != nil {
			break
		}
	}
	if s.home.newKey != nil || !s.home.keysMatter {
		keys = back.keys
	}
	repeats := back.cameBy == path[0].cameBy && keys.includes(back.keys)
	if !repeats && s.causes != automatic {
		return true
	}
	for i := 0; repeats && back.keys != s.anyKey && i <= min(kept, len(path)-1); i++ {
		path[i].keys = back.keys
	}
	s.found = &circle{path, repeats, through}
	return false
}

// leftUnrejected returns the step at which a way went through the queue with no chance of a rejection since, or noStep.
func (s *loopSearch) leftUnrejected(q *node, from int32) int32 {
	if s.passed[q.id] != s.ahead.search {
		s.passed[q.id] = s.ahead.search
		return noStep
	}
	for at := &s.ahead.steps[from]; at.previous != noStep; at = &s.ahead.steps[at.previous] {
		s.spend(1)
		switch left := s.nodes[s.ahead.steps[at.previous].at]; {
		case left.queue == nil:
		case at.cause == rejected || s.causes != automatic && left.rejectsAlike():
			return noStep
		case left == q:
			return at.previous
		}
	}
	return noStep
}

// rejectsAlike reports whether a rejected message goes where any other dead letter of the queue does.
func (q *node) rejectsAlike() bool { return !q.deadLetterExchange.deathMatters && !q.role.Transit }

// leave dead-letters the messages of a step.
func (s *loopSearch) leave(from int32) bool {
	return s.departures(s.ahead.steps[from].spot, func(sent spot, c cause) bool {
		return s.visit(step{spot: sent, previous: from, cause: c})
	})
}

func (s *loopSearch) departures(from spot, visit func(spot, cause) bool) bool {
	q := s.nodes[from.at]
	causes := q.causes
	// Where the cause can pick the route, a rejection goes first, as the broker drops nothing after one.
	if i := slices.Index(causes, rejected); i > 0 && s.causes == anyCause && q.deadLetterExchange.deathMatters {
		causes = slices.Concat(causes[i:], causes[:i])
	}
	for _, c := range causes {
		if c == rejected && s.causes == automatic {
			continue
		}
		if sent := s.deadLetter(from, c); s.wanted(q.deadLetterExchange, sent) && !visit(sent, c) {
			return false
		}
		if s.causes == likeliest || !q.deadLetterExchange.deathMatters {
			break
		}
	}
	return true
}
