package analysis

import (
	"slices"
	"strings"
)

// loop is what a path that ends where it starts amounts to.
type loop struct {
	// endless is set when a rejection is on it, so that the broker never ends it.
	endless, special, managed, doubtful bool
}

// plain reports whether the loop is certain, and made of foreign queues and ordinary keys.
func (l loop) plain() bool { return !l.special && !l.managed && !l.doubtful }

func (l *loopFinder) reportLoop(path []step) loop {
	if l.causes != automatic {
		path = l.fromBusinessQueue(path)
		l.rejectWhereNeeded(path)
		// Where any key will do, the one that comes round is the one to show.
		for i := len(path) - 1; i > 0 && path[0].keys == l.anyKey; i-- {
			if path[i].keys.exact {
				path[0].keys = path[i].keys
			}
		}
	}
	found := l.classify(path)
	f := l.witness(path)
	f.Code, f.Severity = DeadLetterCycle, Warning
	kind := rejectLoop
	switch {
	case found.special:
		kind = specialLoop
	case found.managed || !found.endless && !found.doubtful:
		kind, f.Severity = fault, Error
	case !found.endless:
		kind = fault
	}
	var route []string
	for _, hop := range f.Path {
		q := l.queueByName[hop.From]
		q.reported |= kind
		f.Queues, route = append(f.Queues, q.name), append(route, q.businessName())
	}
	if found.managed {
		slices.Sort(route)
		name := string(f.Severity) + strings.Join(slices.Compact(route), "\x00")
		if i, known := l.byRoute[name]; known && l.home.role.Transit {
			l.findings[i].Queues = append(l.findings[i].Queues, f.Queues...)
			return found
		}
		l.byRoute[name] = len(l.findings)
	}
	f.Message = l.loopMessage(found, &f)
	l.report(f)
	return found
}

func (l *loopFinder) classify(path []step) loop {
	var found loop
	for i, s := range path[:len(path)-1] {
		x := l.nodes[s.at]
		if x.queue != nil {
			found.endless = found.endless || path[i+1].cause == rejected
			found.managed = found.managed || x.managed
			found.doubtful = found.doubtful || x.unsure
		} else {
			found.special = found.special || x == l.defaultExchange && !s.ordinary
			found.doubtful = found.doubtful || x.guessed()
		}
	}
	return found
}

// fromBusinessQueue turns a loop so that it starts at the first delivery to a business queue, if it has one.
func (l *loopFinder) fromBusinessQueue(path []step) []step {
	start := slices.IndexFunc(path, func(s step) bool {
		q := l.nodes[s.at]
		return q.queue != nil && q.managed && !q.role.Transit && s.cameBy == none
	})
	if start <= 0 || !l.home.managed {
		return path
	}
	return slices.Concat(path[start:], path[1:start+1])
}

// rejectWhereNeeded mends a path that passes a queue twice with no rejection between, where the broker would
// end it: consumers can reject wherever the cause makes no difference to the route.
func (l *loopFinder) rejectWhereNeeded(path []step) {
	var exits []int
	for i, s := range path[:len(path)-1] {
		if l.nodes[s.at].queue != nil {
			exits = append(exits, i)
		}
	}
	laps := exits
	if slices.ContainsFunc(exits, func(i int) bool { return path[i+1].cause == rejected }) {
		laps = slices.Concat(exits, exits)
	}
	since := map[int32]bool{}
	for _, i := range laps {
		if since[path[i].at] {
			for _, j := range exits {
				if l.nodes[path[j].at].rejectsAlike() {
					path[j+1].cause = rejected
				}
			}
			return
		}
		if since[path[i].at] = true; path[i+1].cause == rejected {
			since = map[int32]bool{}
		}
	}
}
