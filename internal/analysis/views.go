package analysis

// view is the ways out of an exchange and into it that a loop of one goal may take. Each part is made when it is
// first needed.
type view struct {
	out *keyIndex
	in  *feeders
}

// feeders holds the ways into one exchange, as rules with at most one link.
type feeders struct {
	// passing keeps the key: from an exchange, directly or through a queue. A rule with no link is to an alternate.
	passing keyIndex
	// supplying has a rule from each queue that dead-letters here with a key of its own.
	supplying keyIndex
}

// mayLoop is mayPass for any queue that the goal is asked about.
func (l *loopFinder) mayLoop(x *node) bool {
	if x.queue != nil && l.causes == automatic {
		return x.autoCircuit != 0
	}
	return x.circuit != 0 || x.deathMatters
}

// side tells apart what is kept for loops with any cause, and for those with no rejection.
func (l *loopFinder) side() int {
	if l.causes == automatic {
		return 1
	}
	return 0
}

func (l *loopFinder) outOf(e *node) *keyIndex {
	v := &e.views[l.side()]
	if v.out == nil && e.keyed() {
		var rules []*rule
		for _, r := range e.rules {
			for _, to := range r.links {
				if l.mayLoop(to.to) {
					rules = append(rules, r)
					break
				}
			}
		}
		if v.out = e.keyIndex(); 3*len(rules) < 2*len(e.rules) {
			v.out = &keyIndex{rules: rules}
		}
	}
	return v.out
}

func (l *loopFinder) into(e *node) *feeders {
	v := &e.views[l.side()]
	if v.in != nil {
		return v.in
	}
	v.in = &feeders{}
	passing, supplying := &v.in.passing.rules, &v.in.supplying.rules
	passInto := func(x *node) {
		for _, in := range x.inbound {
			if r := *in.rule; l.mayLoop(r.from) {
				r.links = r.links[in.link : in.link+1]
				*passing = append(*passing, l.addRule(r))
			}
		}
	}
	passInto(e)
	for _, id := range l.namesReversed.successors(e.id) {
		switch x := l.nodes[id]; {
		case x.exchange != nil && x.alternate == e:
			*passing = append(*passing, l.addRule(rule{from: x, words: l.anyKey.words}))
		case x.exchange != nil || x.deadLetterExchange != e || !l.mayLoop(x):
		case x.newKey == nil:
			passInto(x)
		default:
			*supplying = append(*supplying, l.addRule(rule{from: x, words: x.newKey.words}))
		}
	}
	return v.in
}

// fewSuppliers is how many queues may have a key of some set for the keys to be traced one by one.
const fewSuppliers = 4

// supply finds the queues that may be on a loop by their dead-letter keys.
type supply struct {
	keyIndex
	known map[*keySet][]*node
}

// suppliersOf returns the queues whose dead-letter key is in the set. It stops at one more than fewSuppliers.
func (l *loopFinder) suppliersOf(keys *keySet) []*node {
	s := &l.supplies[l.side()]
	if s.known == nil {
		s.known = map[*keySet][]*node{}
		for _, q := range l.queues {
			if q.newKey != nil && l.mayLoop(q) {
				s.rules = append(s.rules, l.addRule(rule{from: q, words: q.newKey.words}))
			}
		}
	}
	suppliers, known := s.known[keys]
	if known {
		return suppliers
	}
	l.keyRules(&s.keyIndex, keys.words, overlapping, func(r *rule) bool {
		if keys.overlaps(r.words) {
			suppliers = append(suppliers, r.from)
		}
		return len(suppliers) <= fewSuppliers
	})
	if !l.exhausted() {
		s.known[keys] = suppliers
	}
	return suppliers
}
