package analysis

import "slices"

// intake tells which rules of a direct or topic exchange have had all of their keys. Those need not be crossed with
// the other patterns that come, which could make a set for each pair.
type intake struct {
	unfilled map[*keySet][]*rule
	// index holds the unfilled rules, and some that have been filled since it was made.
	index   *keyIndex
	indexed int
}

type intakes map[*node]*intake

func hasIntake(e *node, s spot) bool {
	return e.exchange != nil && e.keyed() && len(e.rules) > fewRules && !e.deathMatters && s.cameBy == none
}

// fill returns the rules that have just the keys of the messages, the first time that they come.
func (all intakes) fill(e *node, s spot) []*rule {
	if !hasIntake(e, s) || s.headers != nil || s.keys.exact {
		return nil
	}
	in := all[e]
	if in == nil {
		in = &intake{make(map[*keySet][]*rule, len(e.rules)), e.keyIndex(), len(e.rules)}
		for _, r := range e.rules {
			in.unfilled[r.keys] = append(in.unfilled[r.keys], r)
		}
		all[e] = in
	}
	filled := in.unfilled[s.keys]
	delete(in.unfilled, s.keys)
	return filled
}

// open returns the rules to which the messages may add something.
func (all intakes) open(e *node, s spot) *keyIndex {
	in := all[e]
	if in == nil || !hasIntake(e, s) {
		return e.keyIndex()
	}
	if 2*len(in.unfilled) < in.indexed {
		in.indexed = len(in.unfilled)
		in.index = &keyIndex{rules: slices.DeleteFunc(slices.Clone(in.index.rules), func(r *rule) bool { return in.unfilled[r.keys] == nil })}
	}
	return in.index
}
