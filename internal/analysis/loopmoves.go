package analysis

import (
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// moveWhole routes the messages of a step by the bindings that take all of them, and moveSplit by the others.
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
