package analysis

import (
	"iter"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// noStep is what comes before a start.
const noStep int32 = -1

// fewVisits is how many of the visits to a node are compared one by one.
const fewVisits = 8

// step is a spot with the way that a search came to it.
type step struct {
	spot
	binding *topology.Binding
	// sibling is the next visit to the same node, among the first few.
	previous, sibling int32
	// cause is set on the step from a queue to its dead-letter exchange.
	cause cause
}

// trail is the steps of one breadth-first search. Its starts come first, and do not count as visits.
type trail struct {
	*network
	// dropsSubsets leaves out messages that are among those of an earlier visit.
	dropsSubsets bool
	search       int32
	steps        []step
	visits       []visits
	// seen holds the visits past the first few.
	seen map[spot]int32
}

// visits is a list of the first few visits to a node, if search is the current one.
type visits struct{ search, first, latest, count int32 }

func (t *trail) restart() {
	if t.visits == nil {
		t.visits = make([]visits, len(t.nodes))
	}
	t.search, t.steps, t.seen = t.search+1, t.steps[:0], nil
}

func (t *trail) begin(start spot) { t.steps = append(t.steps, step{spot: start, previous: noStep}) }

// at yields the first few visits to a node.
func (t *trail) at(x *node) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		if v := t.visits[x.id]; v.search == t.search {
			for i := v.first; i != noStep && yield(i); {
				i = t.steps[i].sibling
			}
		}
	}
}

// find returns the visit with just these messages, which must be settled, and whether the node has any visit.
func (t *trail) find(s spot) (visit int32, visited bool) {
	v := t.visits[s.at]
	if v.search != t.search {
		return noStep, false
	}
	for i := v.first; i != noStep; i = t.steps[i].sibling {
		if t.settle(t.steps[i].spot) == s {
			return i, true
		}
	}
	if v.count == fewVisits {
		if i, seen := t.seen[s]; seen {
			return i, true
		}
	}
	return noStep, true
}

// has reports whether the search has been there with the same messages.
func (t *trail) has(s spot) bool {
	if t.visits[s.at].search != t.search {
		return false
	}
	visit, _ := t.find(t.settle(s))
	return visit != noStep
}

// add appends the step unless the search has been there with the same messages, or more.
func (t *trail) add(s step) bool {
	if t.visits[s.at].search == t.search && (t.has(s.spot) || t.covered(t.settle(s.spot), s.previous)) {
		return false
	}
	t.push(s)
	return true
}

func (t *trail) push(s step) int32 {
	here := int32(len(t.steps))
	if v := &t.visits[s.at]; v.search != t.search {
		*v = visits{search: t.search, first: here, latest: here, count: 1}
	} else if v.count < fewVisits {
		t.steps[v.latest].sibling = here
		v.latest, v.count = here, v.count+1
	} else {
		if t.seen == nil {
			t.seen = map[spot]int32{}
		}
		t.seen[t.settle(s.spot)] = here
	}
	t.spend(costOfState)
	s.sibling = noStep
	t.steps = extend(t.steps, s)
	return here
}

// holds reports whether the other's messages are among these, if headers are left aside.
func (s spot) holds(other spot) bool {
	return s.at == other.at && s.cameBy == other.cameBy && s.death == other.death && s.ordinary == other.ordinary &&
		(s.keys == other.keys || !s.keys.exact && s.keys.includes(other.keys))
}

// covered reports whether the messages are among those of an earlier visit: one on their own way, or of the first few.
func (t *trail) covered(s spot, previous int32) bool {
	if t.dropsSubsets {
		for i := range t.at(t.nodes[s.at]) {
			if earlier := t.settle(t.steps[i].spot); t.spend(1) && earlier.headers == nil && earlier.holds(s) {
				return true
			}
		}
	}
	// Nothing narrows a set on a retry ladder, which would only make for a long way back.
	if (s.keys.exact || s.keys == t.anyKey) && s.headers == nil || t.nodes[s.at].ours() {
		return false
	}
	for earlier := &t.steps[previous]; earlier.previous != noStep; earlier = &t.steps[earlier.previous] {
		if t.spend(1); earlier.at == s.at && (!s.keys.exact || earlier.keys == s.keys) && t.settle(earlier.spot).holds(s) {
			return true
		}
	}
	return false
}

// pathTo returns the steps from a start to the last one.
func (t *trail) pathTo(last step) []step {
	length := 1
	for i := last.previous; i != noStep; i = t.steps[i].previous {
		length++
	}
	path := make([]step, length)
	for path[length-1] = last; length > 1; length-- {
		path[length-2] = t.steps[path[length-1].previous]
	}
	return path
}
