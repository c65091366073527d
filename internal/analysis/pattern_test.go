package analysis

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

func matchesSlowly(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return matchesSlowly(pattern[1:], key) || len(key) > 0 && matchesSlowly(pattern, key[1:])
	default:
		return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && matchesSlowly(pattern[1:], key[1:])
	}
}

func wordsOf(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func randomPattern(random *rand.Rand) string {
	words := make([]string, random.IntN(4))
	for i := range words {
		words[i] = []string{"a", "b", "", "*", "*", "#", "#"}[random.IntN(7)]
	}
	return strings.Join(words, ".")
}

// shortKeys returns every key of up to five of the words that patterns have, and one that they lack.
func shortKeys() []string {
	words := []string{"a", "b", "", "z"}
	keys := slices.Clone(words)
	for i := 0; strings.Count(keys[i], ".") < 4; i++ {
		for _, word := range words {
			keys = append(keys, keys[i]+"."+word)
		}
	}
	return keys
}

func TestAnIntersectionHoldsJustTheKeysThatMatchEachPattern(t *testing.T) {
	random, keys := rand.New(rand.NewPCG(1, 9)), shortKeys()
	n := newNetwork(&topology.Topology{}, Options{})
	for range 600 {
		n.left = math.MaxInt
		texts, set := []string{randomPattern(random), randomPattern(random), randomPattern(random)}[:2+random.IntN(2)], n.anyKey
		matchesAll := func(key string) bool {
			return !slices.ContainsFunc(texts, func(text string) bool { return !matchesSlowly(wordsOf(text), wordsOf(key)) })
		}
		for i := 0; i < len(texts) && set != nil; i++ {
			set = n.intersect(set, n.pattern(texts[i]))
		}
		if set != nil && !matchesAll(n.example(set)) {
			t.Fatalf("%q: the example %q does not match", texts, n.example(set))
		}
		other := randomPattern(random)
		included, matcher := set != nil && n.pattern(other).includes(set), TopicMatcher(other)
		for _, key := range keys {
			held, matchesOther := set != nil && set.overlaps(n.key(key).words), matchesSlowly(wordsOf(other), wordsOf(key))
			if held != matchesAll(key) || held && included && !matchesOther || matcher(key) != matchesOther {
				t.Fatalf("%q: key %q: held %v; %q includes the set: %v, and matches: %v", texts, key, held, other, included, matcher(key))
			}
		}
	}
}

func TestAnIndexMissesNoRule(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 9))
	v := newVhost().exchange("x", "topic").queue("q")
	for range 400 {
		v.bind("x", strings.Trim(randomPattern(random)+"."+randomPattern(random), "."), "q")
	}
	n := newNetwork(&v.Topology, Options{})
	e := n.exchangeByName["x"]
	for range 500 {
		n.left = math.MaxInt
		query := randomPattern(random)
		for sought, holds := range map[relation]func(a, b []word) bool{overlapping: overlap, including: includes} {
			found, words := map[*rule]bool{}, n.pattern(query).words
			n.keyRules(e.keyIndex(), words, sought, func(r *rule) bool {
				found[r] = true
				return true
			})
			for _, r := range e.rules {
				if holds(r.words, words) && !found[r] {
					t.Fatalf("a search for %q misses %q", query, r.links[0].key())
				}
			}
		}
	}
}
