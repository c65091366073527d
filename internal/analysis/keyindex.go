package analysis

import (
	"math/bits"
	"slices"
)

// fewRules is how many rules are scanned rather than indexed.
const fewRules = 6

// keyIndex is a tree over the words of some rules. A node is split when a search first reaches it.
type keyIndex struct {
	rules []*rule
	split *keySplit
}

type keySplit struct {
	ended             []*rule
	oneWord, anyWords keyIndex
	// words is in order, and byWord has a node for each.
	words  []word
	byWord []keyIndex
	// allWords merges byWord, so that a wildcard in the query takes one step and not one for each word.
	allWords keyIndex
}

func (e *exchange) keyIndex() *keyIndex {
	e.byKey.rules = e.rules
	return &e.byKey
}

func (x *keyIndex) divide(depth int) {
	const ended word = -1
	order := make([]int64, len(x.rules))
	for i, r := range x.rules {
		w := ended
		if depth < len(r.words) {
			w = r.words[depth]
		}
		order[i] = int64(w)<<32 | int64(i)
	}
	slices.Sort(order)
	s, rules := &keySplit{}, make([]*rule, len(order))
	for start, end := 0, 0; start < len(order); start = end {
		w := word(order[start] >> 32)
		for ; end < len(order) && word(order[end]>>32) == w; end++ {
			rules[end] = x.rules[int32(order[end])]
		}
		switch w {
		case ended:
			s.ended = rules[start:end]
		case oneWord:
			s.oneWord.rules = rules[start:end]
		case anyWords:
			s.anyWords.rules = rules[start:end]
		default:
			if s.words == nil {
				s.allWords.rules = rules[start:]
				count := 1
				for i := start + 1; i < len(order); i++ {
					if order[i]>>32 != order[i-1]>>32 {
						count++
					}
				}
				s.words, s.byWord = make([]word, 0, count), make([]keyIndex, 0, count)
			}
			s.words, s.byWord = append(s.words, w), append(s.byWord, keyIndex{rules: rules[start:end]})
		}
	}
	x.split = s
}

// relation is what a search asks of the rules that it finds.
type relation bool

const (
	overlapping relation = false
	// including takes each wildcard of the query for a word that no rule has.
	including relation = true
)

// keyQuery walks an index with the set of positions that a key or pattern can have reached, one bit for each.
type keyQuery struct {
	*budget
	words          []word
	ones, any, end uint64
}

// keyRules visits every rule of an index that has the relation to the words, and perhaps a few more.
// It stops and returns false once visit does, or the budget runs out before the next rule.
func (b *budget) keyRules(index *keyIndex, words []word, sought relation, visit func(*rule) bool) bool {
	if len(words) > 62 || len(index.rules) <= fewRules {
		return b.scan(index.rules, visit)
	}
	q := keyQuery{budget: b, words: words, end: 1 << len(words)}
	for i, w := range words {
		switch {
		case sought == including:
		case w == oneWord:
			q.ones |= 1 << i
		case w == anyWords:
			q.any |= 1 << i
		}
	}
	return q.search(index, 0, 1, visit)
}

func (b *budget) scan(rules []*rule, visit func(*rule) bool) bool {
	for _, r := range rules {
		if !b.spend(1) || !visit(r) {
			return false
		}
	}
	return true
}

func (q *keyQuery) search(x *keyIndex, depth int, at uint64, visit func(*rule) bool) bool {
	if at == 0 {
		return true
	}
	if len(x.rules) <= fewRules {
		return q.scan(x.rules, visit)
	}
	if x.split == nil {
		if !q.invest(len(x.rules) / 4) {
			return false
		}
		x.divide(depth)
	}
	s := x.split
	at |= at & q.any << 1
	if depth++; !q.spend(1) || at&q.end != 0 && !q.scan(s.ended, visit) {
		return false
	}
	literals := at &^ (q.ones | q.any | q.end)
	for rest := literals; rest != 0; {
		w, same := q.words[bits.TrailingZeros64(rest)], uint64(0)
		for others := rest; others != 0; others &= others - 1 {
			if i := bits.TrailingZeros64(others); q.words[i] == w {
				same |= 1 << i
			}
		}
		if rest &^= same; w.wild() {
			continue
		}
		if i, found := slices.BinarySearch(s.words, w); found && !q.search(&s.byWord[i], depth, same<<1, visit) {
			return false
		}
	}
	wild := at&q.ones<<1 | at&q.any
	fromLowest := (q.end<<1 - 1) &^ (at&-at - 1)
	return q.search(&s.oneWord, depth, wild|literals<<1, visit) && q.search(&s.anyWords, depth, fromLowest, visit) &&
		q.search(&s.allWords, depth, wild, visit)
}
