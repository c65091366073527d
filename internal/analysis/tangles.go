package analysis

import "fmt"

// tangle is foreign queues with a dead-letter key, between all of which messages are known to pass both ways. A queue
// is on a loop if its messages reach one of them and one of them reaches it, which spares a search for the whole way.
type tangle struct {
	size int
	// finding is the one that lists the queues on such loops.
	finding int
}

// knowledge is what the searches for one goal have taught, besides the loops.
type knowledge struct {
	// facts has an entry for each node.
	facts []fact
	// listing holds the findings that list more queues than their path has.
	listing []int
	sweeps  sweepAccount
	// inVain is the cost of the long searches that a sieve might have spared.
	inVain int
}

type fact struct {
	tangle *tangle
	// cleared is set on a queue that is on no loop.
	cleared bool
	// backbones has a bit for each length of key for which an exchange is on a backbone that has been used.
	backbones uint32
}

// enterTangle notes a step into a queue, and leaves the rest to the leads if that is in a tangle.
func (s *loopSearch) enterTangle(q *node, at int32) {
	t := s.facts[q.id].tangle
	if t == nil || s.ahead.steps[at].cameBy != none || s.entered != nil && s.entered.size >= t.size {
		return
	}
	s.entered, s.gate = t, at
	for lead := 1; lead < len(s.behind.steps); lead++ {
		s.spend(1)
		s.leap(int32(lead))
	}
	s.endTurn()
}

// leap tries a lead that starts in the tangle which the messages have reached.
func (s *loopSearch) leap(lead int32) {
	q := s.behind.steps[lead].at
	if s.entered == nil || s.found != nil || s.facts[q].tangle != s.entered {
		return
	}
	// The ways within a tangle ask for no header, so the messages keep theirs.
	landing := s.ahead.steps[s.gate]
	landing.at, landing.previous = q, s.gate
	at := len(s.ahead.steps)
	s.ahead.steps = append(s.ahead.steps, landing)
	s.tryLead(int32(at), lead, s.entered)
	s.ahead.steps = s.ahead.steps[:at]
}

// conclude reports a loop, and what it shows about other queues.
func (l *loopFinder) conclude(c *circle, cost int) {
	spots := make([]spot, len(c.path))
	for i, s := range c.path {
		spots[i] = s.spot
	}
	switch {
	case c.through != nil && c.repeats:
		l.list(spots, c.through.finding)
		l.entangle(spots, c.through)
	case c.through != nil:
		l.list(spots[:1], c.through.finding)
	default:
		// Only a loop of the kind that was searched for can speak for others.
		found := l.reportLoop(c.path)
		if found.plain() && c.repeats && !l.special && found.endless == (l.causes != automatic) && l.sweeps.due(cost) {
			l.sweep(spots, len(l.findings)-1)
		}
	}
}

// entangle adds to a tangle from spots that can all reach it and be reached from it.
func (l *loopFinder) entangle(spots []spot, t *tangle) {
	for _, s := range spots {
		if s.headers != nil {
			return
		}
	}
	for _, s := range spots {
		if q := l.nodes[s.at]; q.queue != nil && q.newKey != nil && s.cameBy == none && l.facts[s.at].tangle == nil {
			l.facts[s.at].tangle = t
			t.size++
		}
	}
}

// list adds to a finding the queues that are in none yet, and returns how many those are.
func (l *loopFinder) list(spots []spot, finding int) int {
	kind, f := rejectLoop, &l.findings[finding]
	if l.causes == automatic {
		kind = fault
	}
	before := len(f.Queues)
	for _, s := range spots {
		if q := l.nodes[s.at]; q.queue != nil && q.reported&(kind|fault) == 0 {
			q.reported, f.Queues = q.reported|kind, append(f.Queues, q.name)
		}
	}
	if before == len(f.Path) && len(f.Queues) > before {
		l.listing = append(l.listing, finding)
	}
	return len(f.Queues) - before
}

// closeGoal words the lists, and forgets what need not hold for the next goal.
func (l *loopFinder) closeGoal() {
	for _, i := range l.listing {
		f := &l.findings[i]
		f.Message += fmt.Sprintf(" Loops that cross this one also hold %s.", nameList(f.Queues[len(f.Path):]))
	}
	clear(l.facts)
	l.knowledge = knowledge{facts: l.facts}
}
