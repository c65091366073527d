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

func (l *loopFinder) viewOf(e *node) *view {
	views := &e.views[0]
	if l.causes == automatic {
		views = &e.views[1]
	}
	return views
}

func (l *loopFinder) outOf(e *node) *keyIndex {
	v := l.viewOf(e)
	if v.out == nil {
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
	v := l.viewOf(e)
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

// supplied reports whether the set may hold the dead-letter key of a queue that is on a cycle of names.
func (l *loopFinder) supplied(keys *keySet) bool {
	if l.newKeys == nil {
		l.newKeys = &keyIndex{}
		listed := map[*keySet]bool{nil: true}
		for _, q := range l.queues {
			if q.circuit != 0 && !listed[q.newKey] {
				listed[q.newKey], l.newKeys.rules = true, append(l.newKeys.rules, l.addRule(rule{words: q.newKey.words}))
			}
		}
	}
	if !keys.supplyKnown {
		keys.maySupply = !l.keyRules(l.newKeys, keys.words, overlapping, func(r *rule) bool { return !keys.admits(r.words) })
		keys.supplyKnown = !l.exhausted()
	}
	return keys.maySupply
}
