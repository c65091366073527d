package analysis

import (
	"encoding/binary"
	"slices"
)

// solver looks for a key that matches all of some patterns and no binding of some exchanges. It needs to try only
// keys that have the filler wherever no pattern asks for a word, since any other word can only match more bindings.
type solver struct {
	*network
	all       [][]word
	unmatched []*node
	visit     func([]word) bool
	// longestRun is the most fillers in a row that can make a difference where every pattern is at a #.
	longestRun int
	words      []word
	// places is a stack that holds, for each word so far, how far into each pattern it leads.
	places []int
	// stuck holds the positions from which the patterns cannot agree on any ending.
	stuck   map[string]bool
	endings int
}

// solve returns the words of such a key. They are good until the next call.
func (n *network) solve(patterns []*keySet, unmatched []*node) (key []word, found bool) {
	n.eachSolution(patterns, unmatched, 0, func(words []word) bool {
		key, found = words, true
		return false
	})
	return key, found
}

// eachSolution visits such keys in every length that patterns of up to so many words can tell apart. It reports
// whether visit let it go on. The visit must not solve anything itself.
func (n *network) eachSolution(patterns []*keySet, unmatched []*node, longestKey int, visit func([]word) bool) bool {
	s := &n.solver
	*s = solver{network: n, unmatched: unmatched, visit: visit, all: s.all[:0], words: s.words[:0], places: s.places[:0]}
	for _, pattern := range patterns {
		s.all = append(s.all, pattern.words)
	}
	if len(patterns) == 0 {
		s.all = append(s.all, n.anyKey.words)
	}
	for _, e := range unmatched {
		longestKey = max(longestKey, e.longestKey)
	}
	s.longestRun, s.places = longestKey+1, append(s.places, make([]int, len(s.all))...)
	// The empty key comes last, as it makes a poor example.
	return !s.choose(s.places, 0, 0) && (len(patterns) > 0 || n.matchedByAny(unmatched, nil) || visit(nil))
}

// choose decides, for each pattern from the ith on that is at a #, whether the # ends here. It reports whether a
// visit has ended the search.
func (s *solver) choose(at []int, i, run int) bool {
	if !s.spend(1) {
		return false
	}
	if i == len(at) {
		return s.extend(at, run)
	}
	if at[i] < len(s.all[i]) && s.all[i][at[i]] == anyWords {
		at[i]++
		found := s.choose(at, i+1, run)
		at[i]--
		if found {
			return true
		}
	}
	return s.choose(at, i+1, run)
}

// extend ends the key, or adds the word that the patterns ask for.
func (s *solver) extend(at []int, run int) bool {
	s.places = append(s.places[:(len(s.words)+1)*len(at)], at...)
	chosen, ended, next := filler, 0, s.places[len(s.places)-len(at):]
	for i, pattern := range s.all {
		if at[i] == len(pattern) {
			ended++
			continue
		}
		switch want := pattern[at[i]]; {
		case want == anyWords:
			continue
		case want == oneWord:
		case chosen != filler && want != chosen:
			return false
		default:
			chosen = want
		}
		next[i]++
	}
	if ended > 0 {
		return ended == len(at) && s.accept()
	}
	if !slices.Equal(at, next) {
		run = 0
	} else if run++; run > s.longestRun {
		return false
	}

	position := binary.AppendUvarint(make([]byte, 0, 16), uint64(run))
	for _, p := range next {
		position = binary.AppendUvarint(position, uint64(p))
	}
	if s.stuck[string(position)] {
		return false
	}
	endings := s.endings
	s.words = append(s.words, chosen)
	if s.choose(next, 0, run) {
		return true
	}
	s.words = s.words[:len(s.words)-1]
	if s.endings == endings && s.spend(costOfState) {
		if s.stuck == nil {
			s.stuck = map[string]bool{}
		}
		s.stuck[string(position)] = true
	}
	return false
}

func (s *solver) accept() bool {
	s.endings++
	return len(s.words) > 0 && isKey(s.words) && !s.matchedByAny(s.unmatched, s.words) && !s.visit(s.words)
}
