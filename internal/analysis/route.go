package analysis

import "dlxoperator.dev/dlx-operator/internal/topology"

// spot is a set of messages at a queue or an exchange, all of which the broker treats alike from there on.
type spot struct {
	keys    *keySet
	headers *headerSet
	at      int32
	// cameBy is the exchange that the messages were published or dead-lettered to, if a binding tests for it.
	cameBy int32
	// death is kept only while a binding ahead tests it.
	death death
	// ordinary is set once a direct or topic binding has admitted the key, or a dead-letter key has supplied it.
	ordinary bool
}

// death is the x-last-death headers.
type death struct {
	queue, cameBy int32
	cause         cause
}

// precision is how a router treats what is not known of a message.
type precision uint8

const (
	// exactly narrows the set of messages to those that take each binding.
	exactly precision = iota
	// roughly leaves the set as it is, which is cheaper and finds too many routes, never too few.
	roughly
	// asItIs takes the message to have no headers but those known.
	asItIs
	// wholly takes only the bindings that all of the messages match, and no alternate.
	wholly
)

// router moves messages through one exchange.
type router struct {
	*network
	precision precision
	// wanted, if set, picks the destinations that are of interest.
	wanted func(to *node, from spot) bool
}

// move is a step to the next spot, with the binding that it takes, if any.
type move func(to spot, binding *topology.Binding) bool

func (n *network) cameBy(e *node) int32 {
	if e.tested {
		return e.id
	}
	return none
}

// settle drops what makes no difference to messages once they are in their queue.
func (n *network) settle(s spot) spot {
	q := n.nodes[s.at]
	if q.queue == nil {
		return s
	}
	if q.newKey != nil {
		s.keys, s.ordinary = q.newKey, true
	} else if !q.keysMatter {
		s.keys, s.ordinary = n.anyKey, false
	}
	if !q.headersMatter {
		s.headers = nil
	}
	return s
}

// deadLetter moves messages from their queue to its dead-letter exchange.
func (n *network) deadLetter(s spot, c cause) spot {
	e := n.nodes[s.at].deadLetterExchange
	s = n.settle(s)
	s.death, s.cameBy = death{s.at, s.cameBy, c}, n.cameBy(e)
	return s.movedTo(e)
}

func (s spot) movedTo(x *node) spot {
	s.at = x.id
	if !x.deathMatters {
		s.death = death{}
	}
	return s
}

// distinctCauses returns as many of the causes as it takes to find every route from the queue.
func (q *node) distinctCauses() []cause {
	if q.deadLetterExchange.deathMatters {
		return q.causes
	}
	return q.causes[:min(1, len(q.causes))]
}

// maySplit reports whether the messages are at an exchange that may send them different ways.
func (n *network) maySplit(s spot) bool {
	e := n.nodes[s.at]
	return e.exchange != nil && (e.keyed() && !s.keys.exact || e.testsOwnHeaders)
}

// route visits the spots that messages at an exchange go to next.
func (r router) route(s spot, visit move) bool { return r.routeBy(r.nodes[s.at].keyIndex(), s, visit) }

// routeBy is route with only some rules of a direct or topic exchange.
func (r router) routeBy(index *keyIndex, s spot, visit move) bool {
	e := r.nodes[s.at]
	var finished bool
	take := func(rule *rule) bool { return r.take(s, rule, rule.links, visit) }
	switch {
	case e.keyed() && r.precision == wholly:
		finished = r.keyRules(index, s.keys.sample(), including, func(rule *rule) bool { return !rule.includes(s.keys) || take(rule) })
	case e.keyed():
		finished = r.keyRules(index, s.keys.words, overlapping, take)
	case e.routesAs == topology.Headers:
		have, _ := s.headers.parts()
		finished = r.headerRules(e, s.death, have, r.addsHeaders(), take)
	default:
		finished = r.scan(e.rules, take)
	}
	// With the budget spent, a rule may have been taken to match nothing.
	return finished && (e.alternate == nil || r.precision == wholly || r.takeAlternate(s, visit)) && !r.exhausted()
}

func (r router) addsHeaders() bool { return r.precision == exactly || r.precision == roughly }

func (r router) takeAlternate(s spot, visit move) bool {
	e := r.nodes[s.at]
	if r.wanted != nil && !r.wanted(e.alternate, s) {
		return true
	}
	rest, some := r.unmatched(e, s)
	return !r.exhausted() && (!some || visit(rest.movedTo(e.alternate), nil))
}

// unmatched returns the messages for the alternate exchange: those that match no binding, wherever it leads.
func (r router) unmatched(e *node, s spot) (rest spot, some bool) {
	switch {
	case e.doubt == plugin || e.keyed() && r.precision == roughly && !s.keys.exact:
		return s, true
	case e.keyed():
		s.keys = r.subtract(s.keys, e)
		return s, s.keys != nil
	case e.routesAs == topology.Headers:
		s.headers, some = r.unmatchedHeaders(e, s)
		return s, some
	default:
		return s, len(e.rules) == 0
	}
}

// take visits the spots that messages reach by some links of a rule.
func (r router) take(s spot, rule *rule, links []link, visit move) bool {
	if !overlap(s.keys.words, rule.words) {
		return true
	}
	s.ordinary = s.ordinary || rule.keys != nil && rule.from != r.defaultExchange
	for r.wanted != nil && len(links) > 0 && !r.wanted(links[0].to, s) {
		if links = links[1:]; !r.spend(1) {
			return false
		}
	}
	have, _ := s.headers.parts()
	switch {
	case len(links) == 0:
		return true
	case rule.keys != nil && r.precision != roughly && !s.keys.exact:
		if s.keys = r.intersect(s.keys, rule.keys); s.keys == nil {
			return !r.exhausted()
		}
	case rule.headers != nil && !r.passes(rule.headers, s.death, have):
		return !r.addsHeaders() || r.waysToPass(rule.headers, s, func(set *headerSet) bool {
			passing := s
			if r.precision == exactly {
				passing.headers = set
			}
			return r.follow(passing, links, visit)
		})
	}
	return r.follow(s, links, visit)
}

func (r router) follow(s spot, links []link, visit move) bool {
	for _, l := range links {
		if !r.spend(1) || (r.wanted == nil || r.wanted(l.to, s)) && !visit(s.movedTo(l.to), l.binding) {
			return false
		}
	}
	return true
}

// deliver routes one dead-lettering through its exchanges, and visits each step that ends in a queue.
func (r router) deliver(t *trail, from spot, c cause, visit func(step) bool) bool {
	t.restart()
	t.begin(from)
	t.add(step{spot: r.deadLetter(from, c), cause: c})
	for i := 1; i < len(t.steps); i++ {
		if r.nodes[t.steps[i].at].queue != nil {
			continue
		}
		finished := r.route(t.steps[i].spot, func(to spot, binding *topology.Binding) bool {
			next := step{spot: to, previous: int32(i), binding: binding}
			if x := r.nodes[to.at]; x.queue != nil && !x.missing {
				return visit(next)
			}
			t.add(next)
			return true
		})
		if !finished {
			return false
		}
	}
	return true
}
