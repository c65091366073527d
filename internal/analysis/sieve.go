package analysis

// sieve clears the queues with a dead-letter key that could not be on a loop even if every exchange led to every
// other: no chain of such queues, each with a binding for the key of the one before, comes back to them.
// It takes one pass for all, where each search would look through the exchanges on its own.
func (l *loopFinder) sieve() {
	var (
		edges     []edge
		rewriters []*node
		patterns  keyIndex
	)
	// A key and a binding's key are different vertices, after those of the nodes.
	vertices, sent, bound := int32(len(l.nodes)), map[*keySet]int32{}, map[*keySet]int32{}
	vertexIn := func(known map[*keySet]int32, keys *keySet) (vertex int32, isNew bool) {
		if isNew = known[keys] == 0; isNew {
			known[keys], vertices = vertices, vertices+1
		}
		return known[keys], isNew
	}
	for _, q := range l.queues {
		if q.newKey == nil || !l.mayLoop(q) {
			continue
		}
		rewriters = append(rewriters, q)
		for _, in := range q.inbound {
			keys := in.rule.keys
			if keys == nil {
				keys = l.anyKey
			}
			vertex, isNew := vertexIn(bound, keys)
			if edges = append(edges, edge{vertex, q.id}); isNew {
				patterns.rules = append(patterns.rules, l.addRule(rule{words: keys.words, keys: keys}))
			}
		}
	}
	finished := l.within(0, func() {
		for _, q := range rewriters {
			key, isNew := vertexIn(sent, q.newKey)
			if edges = append(edges, edge{q.id, key}); isNew {
				l.keyRules(&patterns, q.newKey.words, including, func(r *rule) bool {
					if r.includes(q.newKey) {
						edges = append(edges, edge{key, bound[r.keys]})
					}
					return true
				})
			}
		}
	})
	if !finished {
		return
	}
	circuits := newDigraph(int(vertices), edges).circuits()
	for _, q := range rewriters {
		l.facts[q.id].cleared = l.facts[q.id].cleared || circuits[q.id] == 0
	}
}
