package analysis

// stepsForWaysides is what all foreign queues share in findWaysides, beyond their own steps. Where that is too little,
// some are left out of the findings, though never the queue at which the broker drops the message.
const stepsForWaysides = 200_000

// findWaysides shows the loops of queues that a message passes only once: it goes on with another key, and the
// broker drops it at a queue that it left before.
func (l *loopFinder) findWaysides(kinds loopKind, goal loopGoal) {
	// The managed queues come first in each list.
	unreported := map[int32][]*node{}
	for _, q := range l.queues {
		if q.autoCircuit != 0 && q.reported&kinds == 0 {
			unreported[q.autoCircuit] = append(unreported[q.autoCircuit], q)
		}
	}
	l.loopGoal, l.skipsCleared = goal, false
	shared := stepsForWaysides
	for _, q := range l.queues {
		if q.autoCircuit == 0 || q.reported&kinds == 0 || !q.deadLetterExchange.deathMatters && (q.newKey != nil || !l.rewriting[q.autoCircuit]) {
			continue
		}
		left := unreported[q.autoCircuit]
		for len(left) > 0 && left[0].reported&kinds != 0 {
			left = left[1:]
		}
		if unreported[q.autoCircuit] = left; len(left) == 0 {
			continue
		}
		l.home = q
		pool := &shared
		if left[0].managed {
			pool = &l.reserve
		}
		if l.drawing(l.allowance(left[0]), pool, func() { l.wide.reportWaysides(kinds) }) {
			continue
		}
		for _, passed := range left {
			passed.cutShort = passed.cutShort || passed.managed && passed.reported&kinds == 0
		}
		delete(unreported, q.autoCircuit)
	}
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
