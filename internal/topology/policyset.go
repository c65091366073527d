package topology

import (
	"cmp"
	"slices"
	"strings"
)

// PolicySet finds the policies that match a queue or an exchange. It is not safe for concurrent use.
type PolicySet struct {
	version Version
	// ranked holds the policies by falling priority, then by name. The indexes below point into it.
	ranked []rankedPolicy
	// byName holds the patterns that list their names. The others are filed by the text that a match starts with:
	// atStart if that must be where the name does, or else anywhere.
	byName            map[string][]int32
	atStart, anywhere textIndex
}

type textIndex struct {
	byText  map[string][]int32
	lengths []int
}

func (x *textIndex) add(text string, policy int32) {
	if x.byText == nil {
		x.byText = map[string][]int32{}
	}
	x.byText[text] = append(x.byText[text], policy)
	if at, known := slices.BinarySearch(x.lengths, len(text)); !known {
		x.lengths = slices.Insert(x.lengths, at, len(text))
	}
}

// starting appends the policies whose text the name starts with.
func (x *textIndex) starting(policies []int32, name string) []int32 {
	for _, length := range x.lengths {
		if length <= len(name) {
			policies = append(policies, x.byText[name[:length]]...)
		}
	}
	return policies
}

type rankedPolicy struct {
	*Policy
	// matcher is nil for a pattern that lists its names.
	matcher *matcher
}

// NewPolicySet indexes the policies, or the operator policies, of one vhost. Results point into the slice.
func NewPolicySet(policies []Policy, version Version) *PolicySet {
	s := &PolicySet{version: version, byName: map[string][]int32{}}
	for i := range policies {
		s.ranked = append(s.ranked, rankedPolicy{Policy: &policies[i]})
	}
	slices.SortStableFunc(s.ranked, func(a, b rankedPolicy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	for i := range s.ranked {
		pattern := s.ranked[i].Pattern
		if names, ok := ListedNames(pattern); ok && len(s.byName)+len(names) <= maxIndexedNames {
			for _, name := range names {
				s.byName[name] = append(s.byName[name], int32(i))
			}
			continue
		}
		s.ranked[i].matcher = newMatcher(pattern)
		if prefix, start := anchoredPrefix(pattern), s.ranked[i].matcher.start(); prefix == "" && start != "" {
			s.anywhere.add(start, int32(i))
		} else {
			s.atStart.add(prefix, int32(i))
		}
	}
	return s
}

// maxIndexedNames bounds the memory that many short patterns of repeated groups can take.
const maxIndexedNames = 1 << 19

// Match is what a set of policies means for one queue or exchange. Each list has the highest priority first.
type Match struct {
	// Policies are those that the broker considers. It applies the first, or any one of those that tie with it.
	Policies []*Policy
	// Unsupported fit by pattern and apply-to, but are passed over for a key that the queue's type does not know.
	Unsupported []*Policy
	// Unsure have a pattern that cannot be modelled, and may belong in Policies.
	Unsure []*Policy
}

// Winner returns the policy that applies, or nil.
func (m Match) Winner() *Policy {
	if len(m.Policies) == 0 {
		return nil
	}
	return m.Policies[0]
}

// MatchQueue returns the policies that match the queue, or nearly or possibly do.
func (s *PolicySet) MatchQueue(q Queue) Match {
	own := "classic_queues"
	switch q.Type {
	case Quorum:
		own = "quorum_queues"
	case Stream:
		own = "streams"
	default:
	}
	return s.match(q.Name,
		func(applyTo string) bool { return applyTo == "queues" || applyTo == own },
		func(p *Policy) bool { return UnsupportedKey(p, q.Type, s.version) == "" })
}

// MatchExchange returns the policies that match the exchange, or possibly do.
func (s *PolicySet) MatchExchange(e Exchange) Match {
	return s.match(e.Name, func(applyTo string) bool { return applyTo == "exchanges" }, func(*Policy) bool { return true })
}

func (s *PolicySet) match(name string, appliesTo func(string) bool, supported func(*Policy) bool) Match {
	candidates := s.atStart.starting(append(make([]int32, 0, 16), s.byName[name]...), name)
	for i := 0; i < len(name) && s.anywhere.byText != nil; i++ {
		candidates = s.anywhere.starting(candidates, name[i:])
	}
	slices.Sort(candidates)
	var m Match
	for _, i := range slices.Compact(candidates) {
		p := s.ranked[i]
		if p.ApplyTo != "" && p.ApplyTo != "all" && !appliesTo(p.ApplyTo) {
			continue
		}
		switch {
		case p.matcher != nil && !p.matcher.matches(name):
			if !p.matcher.modelled() && supported(p.Policy) {
				m.Unsure = append(m.Unsure, p.Policy)
			}
		case supported(p.Policy):
			m.Policies = append(m.Policies, p.Policy)
		default:
			m.Unsupported = append(m.Unsupported, p.Policy)
		}
	}
	return m
}

// anchoredPrefix returns text that every name which matches the pattern starts with.
func anchoredPrefix(pattern string) string {
	body, anchored := strings.CutPrefix(pattern, "^")
	if !anchored || strings.Contains(body, "|") {
		return ""
	}
	literal, rest, ok := parseLiteral(body)
	if !ok {
		return ""
	}
	if rest != "" && strings.IndexByte("*?{", rest[0]) >= 0 {
		return literal[0][:len(literal[0])-1]
	}
	return literal[0]
}
