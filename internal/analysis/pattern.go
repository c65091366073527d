package analysis

import (
	"slices"
	"strconv"
	"strings"
)

// word is a wildcard, or the number of one word of a routing key.
type word int32

const (
	oneWord word = iota
	anyWords
	// filler is a word that no binding or queue name has.
	filler
	emptyWord
)

// vocabulary numbers the words of one analysis.
type vocabulary struct {
	numbers map[string]word
	texts   []string
}

func newVocabulary(unused string) vocabulary {
	return vocabulary{
		numbers: map[string]word{unused: filler, "": emptyWord},
		texts:   []string{oneWord: "*", anyWords: "#", filler: unused, emptyWord: ""},
	}
}

// unusedWord returns a word that is in none of the keys.
func unusedWord(keys func(yield func(string) bool)) string {
	const stem = "any"
	used := map[string]bool{}
	for key := range keys {
		if strings.Contains(key, stem) {
			for text := range strings.SplitSeq(key, ".") {
				used[text] = true
			}
		}
	}
	text := stem
	for i := 2; used[text]; i++ {
		text = stem + strconv.Itoa(i)
	}
	return text
}

func (v *vocabulary) number(text string) word {
	w, known := v.numbers[text]
	if !known {
		w, v.texts = word(len(v.texts)), append(v.texts, text)
		v.numbers[text] = w
	}
	return w
}

func (v *vocabulary) numberOrWildcard(text string) word {
	if i := slices.Index(v.texts[:filler], text); i >= 0 {
		return word(i)
	}
	return v.number(text)
}

// split appends a key's words as the broker sees them: the empty key has none, and any other word may be empty.
func split(words []word, key string, number func(string) word) []word {
	for more := key != ""; more; {
		var text string
		text, key, more = strings.Cut(key, ".")
		words = append(words, number(text))
	}
	return words
}

// spell returns the key that has these words, and the filler for each wildcard.
func (v *vocabulary) spell(words []word) string {
	texts := make([]string, 0, 8)
	for _, w := range words {
		texts = append(texts, v.texts[max(w, filler)])
	}
	return strings.Join(texts, ".")
}

func (w word) wild() bool { return w < filler }

// isKey is false for one empty word, which no text splits into.
func isKey(words []word) bool { return len(words) != 1 || words[0] != emptyWord }

// filled returns the key that has the filler for each wildcard of a pattern.
func filled(pattern []word) []word {
	words := make([]word, len(pattern))
	for i, w := range pattern {
		words[i] = max(w, filler)
	}
	return words
}

// overlap reports whether some list of words matches both patterns, either of which may be a key.
func overlap(a, b []word) bool {
	for len(a) > 0 && len(b) > 0 && a[0] != anyWords && b[0] != anyWords {
		if !compatible(a[0], b[0]) {
			return false
		}
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] != anyWords && b[len(b)-1] != anyWords {
		if !compatible(a[len(a)-1], b[len(b)-1]) {
			return false
		}
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	openA, openB := slices.Contains(a, anyWords), slices.Contains(b, anyWords)
	switch {
	case openA && openB: // Each has a # that takes all of the other's middle.
		return true
	case openA:
		return fits(a, b, true)
	case openB:
		return fits(b, a, true)
	default:
		return len(a) == len(b)
	}
}

func compatible(a, b word) bool { return a == b || a == oneWord || b == oneWord }

// includes reports whether the wide pattern matches all that the narrow one does. It is exact for a key, and may
// miss a case such as *.# and #.a.
func includes(wide, narrow []word) bool { return fits(wide, narrow, false) }

// fits matches a pattern against words. A * among them is matched by a wildcard or, if loose, by any word.
func fits(pattern, words []word, loose bool) bool {
	p, lastOpen, resume := 0, -1, 0
	for w := 0; w < len(words); {
		switch {
		case p < len(pattern) && pattern[p] == anyWords:
			lastOpen, resume, p = p, w, p+1
		case p < len(pattern) && words[w] != anyWords && (pattern[p] == words[w] || pattern[p] == oneWord || loose && words[w] == oneWord):
			p, w = p+1, w+1
		case lastOpen >= 0:
			resume++
			p, w = lastOpen+1, resume
		default:
			return false
		}
	}
	return p == len(pattern) || p == len(pattern)-1 && pattern[p] == anyWords
}

// merge appends the one pattern that matches just what two overlapping ones both do, where that is plain to see: one
// has at most one #, and its words lie over those at the ends of the other.
func merge(words, a, b []word) ([]word, bool) {
	for range 2 {
		head, tail := b, []word(nil)
		if i := slices.Index(b, anyWords); i >= 0 {
			head, tail = b[:i], b[i+1:]
		}
		if len(head)+len(tail) <= len(a) && !slices.Contains(tail, anyWords) && (len(head) < len(b) || len(a) == len(b)) &&
			!slices.Contains(a[:len(head)], anyWords) && !slices.Contains(a[len(a)-len(tail):], anyWords) {
			words = append(words, a...)
			for i, w := range head {
				words[i] = max(words[i], w)
			}
			for i, w := range tail {
				at := len(a) - len(tail) + i
				words[at] = max(words[at], w)
			}
			return words, true
		}
		a, b = b, a
	}
	return nil, false
}

// TopicMatcher returns the test by which a topic exchange routes keys through a binding with this pattern.
func TopicMatcher(pattern string) func(key string) bool {
	sets := newKeySets(".")
	words := sets.pattern(pattern).words
	return func(key string) bool {
		return includes(words, split(nil, key, func(text string) word { return max(sets.numbers[text], filler) }))
	}
}
