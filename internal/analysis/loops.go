package analysis

import "slices"

// loopKind is a set of the sorts of loop that a queue can be on.
type loopKind uint8

const (
	// fault is a loop that is an error.
	fault loopKind = 1 << iota
	// rejectLoop is a loop that a foreign consumer keeps going.
	rejectLoop
	// specialLoop needs a key that is a queue's name, and that nothing is known to send.
	specialLoop
)

// causeChoice is the causes that a search lets fire.
type causeChoice uint8

const (
	anyCause causeChoice = iota
	// likeliest gives the witness that people expect, where there is one.
	likeliest
	// automatic is all but rejection. The broker ends such a loop at the first return, whatever the key is by then.
	automatic
)

type loopGoal struct {
	causes causeChoice
	// special lets keys that are not ordinary through the default exchange.
	special bool
}

// loopFinder asks of each queue in turn whether it is on a loop.
type loopFinder struct {
	*network
	loopGoal
	home *node
	// wide starts from all that reaches the queue, and again from one dead-letter key that does.
	wide, again *loopSearch
	knowledge
	// skipsCleared is set where a loop of the goal would also be one for each queue on it.
	skipsCleared bool
	// rewriting holds the values of autoCircuit that a queue with a dead-letter key has.
	rewriting map[int32]bool
	supplies  [2]supply
	// byRoute finds the finding for a loop of business queues, which all of their helpers share.
	byRoute map[string]int
}

// findLoops reports each queue that is on a loop. It asks for the worst kinds first.
func (n *network) findLoops() {
	if !n.findCircuits() {
		return
	}
	l := &loopFinder{network: n, byRoute: map[string]int{}, rewriting: map[int32]bool{}, knowledge: knowledge{facts: make([]fact, len(n.nodes))}}
	for _, q := range n.queues {
		if q.newKey != nil {
			l.rewriting[q.autoCircuit] = true
		}
	}
	l.wide, l.again = newLoopSearch(l), newLoopSearch(l)
	// Foreign queues with a dead-letter key go first, as their loops make the tangles that the others can use.
	queues := slices.Clone(n.queues)
	slices.SortStableFunc(queues, func(a, b *node) int {
		return compareBools(!a.managed && a.newKey == nil, !b.managed && b.newKey == nil)
	})
	each := func(unless loopKind, include func(*node) bool, goals ...loopGoal) {
		for _, q := range queues {
			for _, goal := range goals {
				if q.circuit != 0 && q.reported&unless == 0 && (q.managed || !q.cutShort) && include(q) {
					l.examine(q, goal)
				}
			}
		}
		l.closeGoal()
	}
	business := func(q *node) bool { return q.managed && !q.role.Transit }
	transit := func(q *node) bool { return q.role.Transit }
	foreign := func(q *node) bool { return !q.managed }
	anyQueue := func(*node) bool { return true }

	each(fault, business, loopGoal{causes: likeliest}, loopGoal{causes: anyCause}, loopGoal{causes: automatic})
	each(fault, transit, loopGoal{causes: anyCause})
	each(fault, foreign, loopGoal{causes: automatic})
	l.findWaysides(fault, loopGoal{causes: automatic})
	each(fault|rejectLoop, foreign, loopGoal{causes: anyCause})
	each(fault|specialLoop, anyQueue, loopGoal{causes: automatic, special: true})
	if n.defaultInUse {
		l.findWaysides(fault|specialLoop, loopGoal{causes: automatic, special: true})
	}
	each(fault|rejectLoop|specialLoop, anyQueue, loopGoal{causes: anyCause, special: true})
}

func (l *loopFinder) examine(q *node, goal loopGoal) {
	if goal.special && !q.feedsDefault || goal.causes == automatic && q.autoCircuit == 0 || l.facts[q.id].cleared && !q.managed {
		return
	}
	l.home, l.loopGoal = q, goal
	l.skipsCleared = !q.managed && !goal.special &&
		(goal.causes != automatic || !q.deadLetterExchange.deathMatters && (q.newKey != nil || !l.rewriting[q.autoCircuit]))
	var found *circle
	var cost int
	l.ask(q, func() {
		before := l.left
		for arrivals := range runs(q.arrivals) {
			if goal.causes != automatic && q.slot(arrivals[0].cameBy).circuit == 0 {
				continue
			}
			if found = l.wide.from(arrivals); found != nil {
				break
			}
		}
		if cost = before - l.left; found != nil {
			l.left = max(l.left, 0)
		}
	})
	if found != nil {
		l.conclude(found, cost)
		return
	}
	l.facts[q.id].cleared = !q.cutShort && !q.managed
	if q.newKey != nil && !q.managed && cost > longSearch && l.inVain <= manySteps {
		if l.inVain += cost; l.inVain > manySteps {
			l.sieve()
		}
	}
}

// mayPass reports whether the names, and single dead-letterings, leave room for a node on a loop of the goal.
func (l *loopFinder) mayPass(x *node) bool {
	switch {
	case x.exchange != nil:
		return x.circuit == l.home.circuit || x.deathMatters
	case l.skipsCleared && l.facts[x.id].cleared:
		return false
	case l.causes == automatic:
		return x.autoCircuit == l.home.autoCircuit
	default:
		return x.circuit == l.home.circuit
	}
}
