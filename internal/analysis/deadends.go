package analysis

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// deadEnd is a message that reaches no queue.
type deadEnd struct {
	path []step
	// partial is set when other messages that leave the queue the same way do reach one.
	partial bool
	// doubtful is set when something on the way may not be as it looks.
	doubtful bool
	// keyIsExample is set when the key is made up, to stand for many.
	keyIsExample bool
	causes       []cause
}

func (n *network) findDeadEnds() {
	t, detours := &trail{network: n}, &trail{network: n}
	for _, q := range n.queues {
		q.sortArrivals()
		if len(q.arrivals) == 0 || q.deadLetterExchange.lossless {
			continue
		}
		n.ask(q, func() {
			if end := n.worstDeadEnd(t, detours, q); end != nil && !n.exhausted() {
				n.reportDeadEnd(q, end)
			}
		})
	}
}

// sortArrivals makes the runs. In each, what applications are known to send comes first, as it makes the best witness.
func (q *queue) sortArrivals() {
	slices.SortStableFunc(q.arrivals, func(a, b spot) int {
		return cmp.Or(cmp.Compare(a.cameBy, b.cameBy), compareBools(a.sentByName(), b.sentByName()))
	})
}

// sentByName reports whether the key is a queue's name, which only the default exchange is known to let in.
func (s spot) sentByName() bool { return s.keys.exact && !s.ordinary }

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

// runs yields the arrivals that came by the same exchange.
func runs(arrivals []spot) func(yield func([]spot) bool) {
	return func(yield func([]spot) bool) {
		for len(arrivals) > 0 {
			size := 1
			for size < len(arrivals) && arrivals[size].cameBy == arrivals[0].cameBy {
				size++
			}
			if !yield(arrivals[:size]) {
				return
			}
			arrivals = arrivals[size:]
		}
	}
}

// worstDeadEnd looks at each way to leave the queue: by a cause, after so many retries. A managed queue must
// deliver on each of them, and any other queue on one.
func (n *network) worstDeadEnd(t, detours *trail, q *node) *deadEnd {
	var worst *deadEnd
	delivers := false
	for _, c := range q.distinctCauses() {
		for arrivals := range runs(q.arrivals) {
			end := n.deadEnd(t, detours, arrivals, c)
			delivers = delivers || end == nil || end.partial
			switch {
			case end == nil:
			case worst == nil || end.rank() > worst.rank():
				worst, end.causes = end, []cause{c}
			case end.rank() == worst.rank() && last(end.path).at == last(worst.path).at && !slices.Contains(worst.causes, c):
				worst.causes = append(worst.causes, c)
			}
		}
	}
	if worst == nil {
		return nil
	}
	if !q.deadLetterExchange.deathMatters {
		worst.causes = q.causes
	}
	worst.doubtful = worst.doubtful || q.unsure
	worst.partial = worst.partial || delivers && !q.managed
	return worst
}

func (d *deadEnd) rank() int {
	switch {
	case d.partial:
		return 0
	case d.doubtful:
		return 1
	default:
		return 2
	}
}

func last[T any](list []T) T { return list[len(list)-1] }

func (n *network) deadEnd(t, detours *trail, arrivals []spot, c cause) *deadEnd {
	if len(arrivals) > 1 && n.deliversAll(t, arrivals[0], c) {
		return nil
	}
	delivers := false
	for _, s := range arrivals {
		// Nothing says that anyone publishes to a queue by name when it has other sources.
		if s.sentByName() && delivers {
			break
		}
		// The usual cases: a queue is bound with this very key or pattern, or with a wider one.
		if s.keys.boundOn == n.nodes[s.at].deadLetterExchange.id || !s.keys.exact && n.reachesQueue(t, wholly, s, c) {
			delivers = true
			continue
		}
		var end *deadEnd
		for example := range n.examples(detours, s, c) {
			if !n.reachesQueue(t, asItIs, example, c) {
				end = &deadEnd{path: t.pathTo(last(t.steps)), doubtful: n.doubtful(t)}
				break
			}
			if delivers = true; n.exhausted() {
				return nil
			}
		}
		if end == nil {
			continue
		}
		if end.path[0].keys == n.anyKey {
			end.path[0].keys = n.realKey(s)
		}
		key := end.path[0].keys
		end.keyIsExample = !key.exact || !s.keys.exact && slices.Contains(key.words, filler)
		end.partial = delivers || slices.ContainsFunc(arrivals, func(s spot) bool {
			reaches := n.reachesQueue(t, exactly, s, c)
			end.doubtful = end.doubtful || n.doubtful(t)
			return reaches
		})
		return end
	}
	return nil
}

// deliversAll reports whether a queue is reached with no look at the key or the publisher's headers, as on a ladder.
func (n *network) deliversAll(t *trail, s spot, c cause) bool {
	blind := func(x *node, _ spot) bool { return x.exchange == nil || !x.keyed() && !x.testsOwnHeaders }
	return blind(n.nodes[s.at].deadLetterExchange, s) &&
		!router{network: n, precision: asItIs, wanted: blind}.deliver(t, s, c, func(step) bool { return false })
}

// examples yields the messages of a set that are the likeliest to be lost: those that match the fewest bindings,
// and those that a binding keeps from an alternate exchange.
func (n *network) examples(t *trail, s spot, c cause) iter.Seq[spot] {
	return func(yield func(spot) bool) {
		if !n.plainest(s, yield) || !n.nodes[s.at].feedsDetour {
			return
		}
		toRisks := router{network: n, wanted: func(to *node, _ spot) bool { return to.mayLose() }}
		t.restart()
		t.begin(s)
		t.add(step{spot: n.deadLetter(s, c)})
		for i, going := 1, true; going && i < len(t.steps); i++ {
			going = toRisks.route(t.steps[i].spot, func(detour spot, _ *topology.Binding) bool {
				if n.nodes[detour.at].exchange != nil {
					t.add(step{spot: detour, previous: int32(i)})
				}
				s.keys, s.headers = detour.keys, detour.headers
				return n.plainest(s, yield)
			})
		}
	}
}

// plainest visits the keys of a set that have no word but those that its patterns ask for.
func (n *network) plainest(s spot, visit func(spot) bool) bool {
	keys := s.keys
	if keys.exact || !n.nodes[s.at].keysMatter {
		return visit(s)
	}
	visitKey := func(words []word) bool {
		s.keys = &keySet{exact: true, words: words}
		return visit(s)
	}
	patterns, unmatched := n.parts(keys)
	return visitKey(filled(keys.sample())) && n.eachSolution(patterns, unmatched, n.longestKey, func(words []word) bool {
		return visitKey(slices.Clone(words))
	})
}

func (n *network) reachesQueue(t *trail, p precision, from spot, c cause) bool {
	return !router{network: n, precision: p}.deliver(t, from, c, func(step) bool { return false })
}

// doubtful reports whether the trail passed something that may have routes which the analysis cannot see.
func (n *network) doubtful(t *trail) bool {
	return slices.ContainsFunc(t.steps[1:], func(s step) bool {
		x := n.nodes[s.at]
		if x.queue != nil {
			return n.options.Partial
		}
		return x.doubt != sure || n.options.Partial && (x.declaredAs == "" || strings.HasPrefix(x.name, "amq."))
	})
}
