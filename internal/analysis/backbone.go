package analysis

import "slices"

// backbone is exchanges that are joined in a circle by bindings which take any key of some length, such as # and
// *.*.*. A message with such a key gets from each of them to every other.
type backbone struct {
	*loopSearch
	// keys is all keys of that length.
	keys  *keySet
	holds map[*node]bool
}

// triedForBackbone is how many of a loop's queues are tried.
const triedForBackbone = 4

// backboneOn returns one that a queue of the loop dead-letters into, and that has not been used before.
func (s *loopSearch) backboneOn(loop []spot) *backbone {
	queues := slices.DeleteFunc(slices.Clone(loop[1:]), func(at spot) bool { return s.nodes[at.at].queue == nil })
	for _, at := range queues[:min(len(queues), triedForBackbone)] {
		if b := s.backboneFrom(s.settle(at)); b != nil {
			return b
		}
	}
	return nil
}

func (s *loopSearch) backboneFrom(from spot) *backbone {
	length, first := len(from.keys.sample()), s.nodes[from.at].deadLetterExchange
	bit := uint32(1) << length
	if !first.keysMatter || length == 0 || bit == 0 || s.facts[first.id].backbones&bit != 0 {
		return nil
	}
	b := &backbone{loopSearch: s, keys: s.setOf(slices.Repeat([]word{oneWord}, length)), holds: map[*node]bool{}}
	anyAt := func(e *node) spot { return spot{at: e.id, keys: b.keys, ordinary: true} }
	onTour := s.tour([]spot{anyAt(first)}, router{network: s.network, precision: wholly, wanted: func(to *node, at spot) bool {
		return (to.queue == nil || to.newKey == nil) && to.keysMatter && s.wanted(to, at)
	}})
	published := false
	for i, step := range s.ahead.steps {
		if e := s.nodes[step.at]; onTour[i] && e.exchange != nil && step.spot == anyAt(e) && !e.deathMatters && !e.tested {
			b.holds[e], published = true, published || e.published
			s.facts[e.id].backbones |= bit
		}
	}
	if !published {
		return nil
	}
	return b
}

// loops returns the queues that are on a loop by way of the backbone: those that keep their key, whatever their own
// patterns are, and the largest group with dead-letter keys that can go round together.
func (b *backbone) loops() (keeping, together []spot) {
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
	circuits, sizes, largest := b.keyCircuits(rewriters, counts), map[int32]int{}, int32(0)
	for _, q := range rewriters {
		if circuit := circuits[q.id]; circuit != 0 {
			if sizes[circuit]++; sizes[circuit] > sizes[largest] {
				largest = circuit
			}
		}
	}
	for _, q := range rewriters {
		if largest != 0 && circuits[q.id] == largest {
			together = append(together, spot{at: q.id})
		}
	}
	return keeping, together
}
