package analysis

import "slices"

// loopState is what the search for loops knows of a queue.
type loopState struct {
	// autoCircuit is shared by queues that may reach each other with no rejection, and is zero for the others.
	autoCircuit int32
	// plainSlot is for the arrivals whose exchange no binding tests for.
	plainSlot slot
	// reported holds the kinds of loop that the queue is already shown to be on.
	reported loopKind
	// slots has one entry for each other exchange that arrivals came by.
	slots []slot
}

type slot struct {
	cameBy int32
	vertex int32
	// circuit is shared by slots that may reach each other, and is zero for the others.
	circuit int32
}

func (q *node) slot(cameBy int32) slot {
	if cameBy == none {
		return q.plainSlot
	}
	if i, found := slices.BinarySearchFunc(q.slots, cameBy, func(s slot, id int32) int { return int(s.cameBy - id) }); found {
		return q.slots[i]
	}
	return slot{}
}

// The effort for one dead-lettering, past which it is taken to lead wherever its exchange does.
const (
	stepsForAKey     = 600
	stepsForAPattern = 60
)

// findCircuits narrows down where loops can be, by looking at one dead-lettering at a time. A retry ladder, or a
// chain of queues through one exchange, is a cycle of names and ends here. It reports whether any place is left.
func (n *network) findCircuits() bool {
	onCircuits := slices.DeleteFunc(slices.Clone(n.queues), func(q *node) bool { return q.circuit == 0 })
	if len(onCircuits) == 0 {
		return false
	}
	var all, automatic []edge
	vertices := int32(len(n.nodes))
	for _, q := range onCircuits {
		for arrivals := range runs(q.arrivals) {
			if s := (slot{cameBy: arrivals[0].cameBy, vertex: vertices}); s.cameBy == none {
				q.plainSlot = s
			} else {
				q.slots = append(q.slots, s)
			}
			all = append(all, edge{q.id, vertices})
			vertices++
		}
	}
	for _, e := range n.exchanges {
		for _, to := range n.names.successors(e.id) {
			if e.circuit != 0 {
				all, automatic = append(all, edge{e.id, to}), append(automatic, edge{e.id, to})
			}
		}
	}

	// The queues of one dead-letter exchange go together, while its rules are in the processor's cache.
	slices.SortStableFunc(onCircuits, func(a, b *node) int { return int(a.deadLetterExchange.id - b.deadLetterExchange.id) })
	t := &trail{network: n}
	for _, q := range onCircuits {
		r := router{network: n, precision: roughly, wanted: func(to *node, _ spot) bool { return to.circuit == q.circuit || to.deathMatters }}
		for arrivals := range runs(q.arrivals) {
			from := q.slot(arrivals[0].cameBy).vertex
			for _, c := range q.distinctCauses() {
				isAutomatic := c != rejected || !q.deadLetterExchange.deathMatters && len(q.causes) > 1
				connect := func(to, toVertex int32) {
					if all = extend(all, edge{from, toVertex}); isAutomatic {
						automatic = extend(automatic, edge{q.id, to})
					}
				}
				allBefore, automaticBefore := len(all), len(automatic)
				tooWide := slices.ContainsFunc(arrivals, func(s spot) bool {
					if n.left = stepsForAPattern; s.keys.exact {
						n.left = stepsForAKey
					}
					return !r.deliver(t, s, c, func(end step) bool {
						connect(end.at, n.nodes[end.at].slot(end.cameBy).vertex)
						return true
					})
				})
				if tooWide {
					all, automatic = all[:allBefore], automatic[:automaticBefore]
					for _, to := range n.names.successors(q.id) {
						connect(to, to)
					}
				}
			}
		}
	}

	circuits, autoCircuits := newDigraph(int(vertices), all).circuits(), newDigraph(len(n.nodes), automatic).circuits()
	left := false
	for _, q := range onCircuits {
		q.autoCircuit, q.plainSlot.circuit = autoCircuits[q.id], circuits[q.plainSlot.vertex]
		left = left || q.autoCircuit != 0 || q.plainSlot.circuit != 0
		for i := range q.slots {
			q.slots[i].circuit = circuits[q.slots[i].vertex]
			left = left || q.slots[i].circuit != 0
		}
	}
	return left
}
