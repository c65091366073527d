package analysis

import "slices"

// backbone is exchanges that are joined in a circle by bindings which take any key of some length, such as # and
// *.*.*. A message with such a key gets from each of them to every other.
type backbone struct {
	*loopSearch
	// keys is all keys of that length.
	keys      *keySet
	exchanges []*node
	holds     map[*node]bool
}

// backbone returns the one that home dead-letters into, for keys as long as these, unless it has been used before.
func (s *loopSearch) backbone(like *keySet) *backbone {
	length, first := len(like.sample()), s.home.deadLetterExchange
	bit := uint32(1) << length
	if !first.keysMatter || length == 0 || bit == 0 || s.facts[first.id].backbones&bit != 0 {
		return nil
	}
	b := &backbone{loopSearch: s, keys: s.setOf(slices.Repeat([]word{oneWord}, length)), holds: map[*node]bool{}}
	anyAt := func(e *node) spot { return spot{at: e.id, keys: b.keys, ordinary: true} }
	onTour := s.tour([]spot{anyAt(first)}, router{network: s.network, precision: wholly, wanted: func(to *node, at spot) bool {
		return (to.queue == nil || to.newKey == nil) && to.keysMatter && s.wanted(to, at)
	}})
	for i, step := range s.ahead.steps {
		if e := s.nodes[step.at]; onTour[i] && e.exchange != nil && step.spot == anyAt(e) && !e.deathMatters && !e.tested {
			b.exchanges, b.holds[e] = append(b.exchanges, e), true
			s.facts[e.id].backbones |= bit
		}
	}
	if !slices.ContainsFunc(b.exchanges, func(e *node) bool { return e.published }) {
		return nil
	}
	return b
}

// loops returns the queues that are on a loop by way of the backbone: those that keep their key, whatever their own
// patterns are, and those with a dead-letter key that can go round with home.
func (b *backbone) loops() (keeping, withHome []spot) {
	counts := func(r *rule) bool {
		// Only one empty word could be what a pattern has in common with *, and that is no key.
		return b.holds[r.from] && r.headers == nil && overlap(r.words, b.keys.words) && (len(b.keys.words) > 1 || !slices.Contains(r.words, emptyWord))
	}
	var rewriters []*node
	b.spend(len(b.queues))
	for _, q := range b.queues {
		switch {
		case !b.holds[q.deadLetterExchange] || !q.certain() || !b.mayLoop(q):
		case q.newKey == nil && slices.ContainsFunc(q.inbound, func(in way) bool { return counts(in.rule) }):
			keeping = append(keeping, spot{at: q.id})
		case q.newKey != nil && len(q.newKey.words) == len(b.keys.words):
			rewriters = append(rewriters, q)
		}
	}
	if b.home.newKey == nil {
		return keeping, nil
	}
	circuits := b.keyCircuits(rewriters, counts)
	for _, q := range rewriters {
		if circuits[q.id] != 0 && circuits[q.id] == circuits[b.home.id] {
			withHome = append(withHome, spot{at: q.id})
		}
	}
	return keeping, withHome
}
