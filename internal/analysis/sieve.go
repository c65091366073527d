package analysis

import (
	"cmp"
	"slices"
)

// sieve clears the queues with a dead-letter key that could not be on a loop even if every exchange led to every
// other. It takes one pass for all, where each search would look through the exchanges on its own.
func (l *loopFinder) sieve() {
	rewriters := slices.DeleteFunc(slices.Clone(l.queues), func(q *node) bool { return q.newKey == nil || !l.mayLoop(q) })
	var circuits []int32
	if !l.within(0, func() { circuits = l.keyCircuits(rewriters, func(*rule) bool { return true }) }) {
		return
	}
	for _, q := range rewriters {
		l.facts[q.id].cleared = l.facts[q.id].cleared || circuits[q.id] == 0
	}
}

// keyCircuits numbers, by node, the circles of queues in which each has a counted binding for the dead-letter key of
// the one before, on whichever exchange.
func (l *loopFinder) keyCircuits(rewriters []*node, counts func(*rule) bool) []int32 {
	var (
		edges    []edge
		patterns keyIndex
	)
	// A key and a binding's key are different vertices, after those of the nodes.
	vertices, sent, bound := int32(len(l.nodes)), map[*keySet]int32{}, map[*keySet]int32{}
	vertexIn := func(known map[*keySet]int32, keys *keySet) (vertex int32, isNew bool) {
		if isNew = known[keys] == 0; isNew {
			known[keys], vertices = vertices, vertices+1
		}
		return known[keys], isNew
	}
	for _, q := range rewriters {
		for _, in := range q.inbound {
			if keys := cmp.Or(in.rule.keys, l.anyKey); l.spend(1) && counts(in.rule) {
				vertex, isNew := vertexIn(bound, keys)
				if edges = extend(edges, edge{vertex, q.id}); isNew {
					patterns.rules = append(patterns.rules, l.addRule(rule{words: keys.words, keys: keys}))
				}
			}
		}
	}
	for _, q := range rewriters {
		key, isNew := vertexIn(sent, q.newKey)
		if edges = extend(edges, edge{q.id, key}); isNew {
			l.keyRules(&patterns, q.newKey.words, including, func(r *rule) bool {
				if r.includes(q.newKey) {
					edges = extend(edges, edge{key, bound[r.keys]})
				}
				return true
			})
		}
	}
	return newDigraph(int(vertices), edges).circuits()
}
