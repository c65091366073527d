package analysis

import (
	"cmp"
	"encoding/binary"
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// keySet is a set of routing keys that is not empty: one key, all that match a topic pattern, or a combination.
// Equal descriptions share one keySet, so pointers can be compared.
type keySet struct {
	// words is the key or pattern or, of a combination's patterns, the one to search an index with.
	words []word
	*combination
	// boundOn is a dead-letter exchange on which a queue is bound with this very key or pattern, or none.
	boundOn int32
	id      int32
	exact   bool
}

// combination is the keys that match some patterns, and no binding of some exchanges.
type combination struct {
	patterns  []*keySet
	unmatched []*node
	member    []word
}

// sample is a member that matches as few other patterns as a member can, once its wildcards are filled.
func (k *keySet) sample() []word {
	if k.combination != nil {
		return k.member
	}
	return k.words
}

// overlaps reports whether a key matches each of the set's patterns, or a pattern overlaps each.
func (k *keySet) overlaps(words []word) bool {
	return overlap(k.words, words) && (k.combination == nil || !slices.ContainsFunc(k.patterns, func(p *keySet) bool { return !overlap(p.words, words) }))
}

// includes reports whether the set is seen to hold all keys of the other.
func (k *keySet) includes(other *keySet) bool {
	switch {
	case k == other:
		return true
	case k.combination == nil && other.combination == nil:
		return includes(k.words, other.words)
	case k.combination == nil:
		return includes(k.words, other.words) || slices.ContainsFunc(other.patterns, k.includes)
	default:
		return !slices.ContainsFunc(k.patterns, func(p *keySet) bool { return !p.includes(other) }) &&
			!slices.ContainsFunc(k.unmatched, func(e *node) bool { return other.combination == nil || !slices.Contains(other.unmatched, e) })
	}
}

// keySets makes and combines the sets of one analysis.
type keySets struct {
	vocabulary
	anyKey            *keySet
	byWords, combined map[string]*keySet
	sets              slab[keySet]
	lists             slab[word]
}

func newKeySets(unused string) keySets {
	s := keySets{vocabulary: newVocabulary(unused), byWords: map[string]*keySet{}, combined: map[string]*keySet{}}
	s.anyKey = s.pattern("#")
	return s
}

func (s *keySets) key(key string) *keySet { return s.setOf(split(make([]word, 0, 16), key, s.number)) }

func (s *keySets) pattern(pattern string) *keySet {
	words := split(make([]word, 0, 16), pattern, s.numberOrWildcard)
	return s.setOf(slices.CompactFunc(words, func(a, b word) bool { return a == anyWords && b == anyWords }))
}

func (s *keySets) setOf(words []word) *keySet {
	name := make([]byte, 0, 64)
	for _, w := range words {
		name = binary.AppendUvarint(name, uint64(w))
	}
	set := s.byWords[string(name)]
	if set == nil {
		set = s.sets.add(keySet{id: int32(len(s.byWords) + 1), words: s.lists.clone(words), exact: !slices.ContainsFunc(words, word.wild)})
		s.byWords[string(name)] = set
	}
	return set
}

// example returns the text of the set's sample.
func (s *keySets) example(set *keySet) string { return s.spell(set.sample()) }

// parts returns the patterns that the set's keys match, and the exchanges that have no binding for them.
func (s *keySets) parts(set *keySet) ([]*keySet, []*node) {
	switch {
	case set.combination != nil:
		return set.patterns, set.unmatched
	case set == s.anyKey:
		return nil, nil
	default:
		return []*keySet{set}, nil
	}
}

// intersect returns the keys of the set that a binding's key or pattern admits, or nil if there are none.
func (n *network) intersect(set, binding *keySet) *keySet {
	switch {
	case set == n.anyKey || set == binding:
		return binding
	case !overlap(set.words, binding.words):
		return nil
	case set.exact || binding.includes(set):
		return set
	}
	patterns, unmatched := n.parts(set)
	kept := make([]*keySet, 0, 8)
	for _, pattern := range patterns {
		if !overlap(pattern.words, binding.words) {
			return nil
		}
		if pattern.includes(binding) {
			continue
		}
		if words, merged := merge(make([]word, 0, 16), pattern.words, binding.words); !merged {
			kept = append(kept, pattern)
		} else if binding = n.setOf(words); !n.spend(costOfState) || !isKey(words) || n.tooLong(binding) {
			return nil
		}
	}
	switch {
	case binding.exact && (slices.ContainsFunc(kept, func(p *keySet) bool { return !p.includes(binding) }) || n.matchedByAny(unmatched, binding.words)):
		return nil
	case binding.exact || len(kept)+len(unmatched) == 0:
		return binding
	default:
		return n.combine(withSorted(kept, binding, func(k *keySet) int32 { return k.id }), unmatched)
	}
}

// subtract returns the keys of the set that no binding of a direct or topic exchange matches, or nil.
func (n *network) subtract(set *keySet, e *node) *keySet {
	patterns, unmatched := n.parts(set)
	switch {
	case len(e.rules) == 0 || slices.Contains(unmatched, e):
		return set
	case !n.keyRules(e.keyIndex(), set.sample(), including, func(r *rule) bool { return !r.includes(set) }):
		return nil
	case set.exact:
		return set
	default:
		return n.combine(patterns, withSorted(slices.Clip(unmatched), e, func(e *node) int32 { return e.id }))
	}
}

func (n *network) matchedByAny(exchanges []*node, key []word) bool {
	for _, e := range exchanges {
		if !n.keyRules(e.keyIndex(), key, including, func(r *rule) bool { return !includes(r.words, key) }) {
			return true
		}
	}
	return false
}

// withSorted inserts an item, in place if there is room.
func withSorted[T any](list []T, item T, id func(T) int32) []T {
	at, found := slices.BinarySearchFunc(list, item, func(a, b T) int { return cmp.Compare(id(a), id(b)) })
	if found {
		return list
	}
	return slices.Insert(list, at, item)
}

func (n *network) combine(patterns []*keySet, unmatched []*node) *keySet {
	name := make([]byte, 0, 32)
	for _, pattern := range patterns {
		name = binary.AppendVarint(name, int64(pattern.id))
	}
	for _, e := range unmatched {
		name = binary.AppendVarint(name, -int64(e.id))
	}
	if set, known := n.combined[string(name)]; !n.spend(costOfState) || known {
		return set
	}
	n.spend(costOfSet)
	var set *keySet
	if member, ok := n.solve(patterns, unmatched); ok && !n.tooLong(patterns...) {
		set = n.sets.add(keySet{words: n.anyKey.words, combination: &combination{slices.Clone(patterns), unmatched, n.lists.clone(member)}})
		for i, pattern := range patterns {
			if i == 0 || len(pattern.words) > len(set.words) {
				set.words = pattern.words
			}
		}
	}
	if !n.exhausted() {
		n.combined[string(name)] = set
	}
	return set
}

// tooLong reports whether no key has room for each word of the patterns once.
func (v *vocabulary) tooLong(patterns ...*keySet) bool {
	words := make([]word, 0, 32)
	for _, pattern := range patterns {
		words = append(words, pattern.words...)
	}
	slices.Sort(words)
	length := -1
	for _, w := range slices.Compact(words) {
		if !w.wild() {
			length += len(v.texts[w]) + 1
		}
	}
	return length > topology.MaxShortString
}
