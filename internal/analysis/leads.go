package analysis

import (
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// leads is a trail that runs backward from a queue. Each step holds keys that may get there from an exchange, or is
// a queue whose dead-letter key may. It knows nothing of headers and alternates, so it misses no way home, and
// a way that it shows must be tried.
type leads struct {
	trail
	// ways has, for each step, the way on to the previous one.
	ways []way
	// supplied counts the steps whose suppliers have been looked for.
	supplied int
	// reachesStart is set once messages that the search starts from may get home.
	reachesStart bool
}

func (s *loopSearch) startBehind() {
	end := spot{at: s.home.id, keys: s.anyKey}
	if s != s.wide {
		end.keys = s.ahead.steps[0].keys
	}
	s.behind.restart()
	s.behind.begin(end)
	s.behind.ways, s.behind.supplied, s.behind.reachesStart = append(s.behind.ways[:0], way{}), 0, false
	s.traceInlets(0, end.keys)
}

func (s *loopSearch) traceInlets(from int32, keys *keySet) {
	for _, in := range s.nodes[s.behind.steps[from].at].inbound {
		if !s.trace(from, keys, in) {
			return
		}
	}
}

// traceWhole goes back from a lead by the ways that take all of its keys. The queues that supply a key come first,
// for all leads so far, as they are quick to find and often end the search.
func (s *loopSearch) traceWhole(from int32) {
	for b := &s.behind; b.supplied < len(b.steps); b.supplied++ {
		if !s.traceSuppliers(int32(b.supplied)) || s.exhausted() {
			return
		}
	}
	lead := s.behind.steps[from]
	x := s.nodes[lead.at]
	switch {
	case from == 0 || x.queue != nil && s.keeping:
	case x.queue != nil:
		s.traceInlets(from, s.anyKey)
	default:
		s.keyRules(&s.into(x).passing, lead.keys.sample(), including, func(r *rule) bool {
			return !r.includes(lead.keys) || s.trace(from, lead.keys, way{rule: r})
		})
	}
}

func (s *loopSearch) traceSuppliers(from int32) bool {
	e, keys := s.nodes[s.behind.steps[from].at], s.behind.steps[from].keys
	return e.queue != nil || s.keyRules(&s.into(e).supplying, keys.words, overlapping, func(r *rule) bool {
		return r.from == s.home || !keys.overlaps(r.words) || !s.mayPass(r.from) ||
			s.addLead(step{spot: spot{at: r.from.id}, previous: from}, way{})
	})
}

func (s *loopSearch) traceSplit(from int32) {
	lead := s.behind.steps[from]
	if x := s.nodes[lead.at]; x.exchange != nil && !lead.keys.exact {
		s.keyRules(&s.into(x).passing, lead.keys.words, overlapping, func(r *rule) bool { return s.trace(from, lead.keys, way{rule: r}) })
	}
}

func (s *loopSearch) startsWithOneOf(keys *keySet) bool {
	return slices.ContainsFunc(s.ahead.steps[:s.starts], func(start step) bool {
		s.spend(1)
		return keys.overlaps(start.keys.words)
	})
}

// trace adds the lead for the keys that take a way. It reports whether to go on.
func (s *loopSearch) trace(from int32, keys *keySet, w way) bool {
	r := w.rule
	if !overlap(r.words, keys.words) || len(r.links) > 0 && !s.mayPass(r.links[w.link].to) || !s.mayPass(r.from) {
		return true
	}
	if r.keys != nil && !keys.exact {
		if s.behind.has(spot{at: r.from.id, keys: keys}) {
			return true
		}
		if keys = s.intersect(keys, r.keys); keys == nil {
			return true
		}
	}
	lead := step{spot: spot{at: r.from.id, keys: keys}, previous: from}
	if s.home.newKey == nil && s.startsWithOneOf(keys) {
		return s.addLead(lead, w)
	}
	// A message has none of these keys from home, so a queue on the way must give it one.
	suppliers := s.suppliersOf(keys)
	if len(suppliers) > fewSuppliers {
		return s.addLead(lead, w)
	}
	return !slices.ContainsFunc(suppliers, func(q *node) bool {
		lead.keys = q.newKey
		return s.mayPass(q) && !s.addLead(lead, w)
	})
}

func (s *loopSearch) addLead(lead step, w way) bool {
	if !s.behind.add(lead) {
		return true
	}
	at, x := int32(len(s.behind.steps)-1), s.nodes[lead.at]
	s.behind.ways = append(s.behind.ways, w)
	s.behind.reachesStart = s.behind.reachesStart || x == s.home.deadLetterExchange && s.startsWithOneOf(lead.keys)
	if s.keeping && x.queue != nil {
		s.offer(x.newKey)
	}
	for from := range s.ahead.at(x) {
		s.meet(from, at)
	}
	s.leap(at)
	return s.found == nil
}

// meet sends the messages of a step home along a lead at the same place, if they can go that way.
func (s *loopSearch) meet(from, lead int32) {
	if keys := s.behind.steps[lead].keys; keys == nil || keys.overlaps(s.ahead.steps[from].keys.words) {
		s.tryLead(from, lead, nil)
	}
}

// tryLead routes exactly, and leaves no steps behind.
func (s *loopSearch) tryLead(from, lead int32, through *tangle) {
	kept := len(s.ahead.steps)
	s.unrationed(func() {
		for s.found == nil {
			next, moved := s.towardHome(from, lead)
			if !moved || !s.goesOn(next, through) {
				return
			}
			from, s.ahead.steps = int32(len(s.ahead.steps)), append(s.ahead.steps, next)
			// A lead at an exchange stands for the way through a queue that keeps the key, too.
			if previous := s.behind.steps[lead].previous; s.behind.steps[previous].at == next.at {
				if lead = previous; lead == 0 {
					return
				}
			}
		}
	})
	s.ahead.steps = slices.Delete(s.ahead.steps, kept, len(s.ahead.steps))
}

func (s *loopSearch) towardHome(from, lead int32) (next step, moved bool) {
	at, w := s.ahead.steps[from].spot, s.behind.ways[lead]
	arrive := func(to spot, binding *topology.Binding) bool {
		next.spot, next.binding, next.previous, moved = to, binding, from, true
		return false
	}
	switch x := s.nodes[at.at]; {
	case !s.spend(1):
	case x.queue != nil:
		s.departures(at, func(sent spot, c cause) bool {
			next.cause = c
			return arrive(sent, nil)
		})
	case len(w.rule.links) == 0:
		s.router.takeAlternate(at, arrive)
	default:
		s.router.take(at, w.rule, w.rule.links[w.link:w.link+1], arrive)
	}
	return next, moved
}
