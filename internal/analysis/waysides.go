package analysis

// stepsForWaysides bounds findWaysides. Running out loses nothing that proves a queue safe, as each of those loops
// ends in a queue that is reported already.
const stepsForWaysides = 200_000

// findWaysides shows the loops of queues that a message passes only once: it goes on with another key, and the
// broker drops it at a queue that it left before.
func (l *loopFinder) findWaysides(kinds loopKind, goal loopGoal) {
	unreported := map[int32]bool{}
	for _, q := range l.queues {
		if q.autoCircuit != 0 && q.reported&kinds == 0 {
			unreported[q.autoCircuit] = true
		}
	}
	l.loopGoal, l.skipsCleared = goal, false
	l.within(stepsForWaysides, 0, func() {
		for _, q := range l.queues {
			changes := q.newKey == nil && l.rewriting[q.autoCircuit]
			if unreported[q.autoCircuit] && q.reported&kinds != 0 && (changes || q.deadLetterExchange.deathMatters) && !l.exhausted() {
				l.home = q
				l.wide.reportWaysides(kinds)
			}
		}
	})
}

func (s *loopSearch) reportWaysides(kinds loopKind) {
	a, tried := s.atlas(s.home.arrivals), map[*node]bool{}
	for _, i := range a.homeward {
		if q := s.nodes[s.ahead.steps[i].at]; q.queue != nil && q.reported&kinds == 0 && !tried[q] {
			tried[q] = true
			if path := a.wayHome(q); path != nil {
				s.reportLoop(path)
			}
		}
	}
}
