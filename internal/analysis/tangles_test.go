package analysis

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

var tangleSeeds = flag.Int("tangles", 16, "how many large random topologies to compare")

// state is a message with one key in a queue.
type state struct{ queue, key int }

// everyState routes each key of a list through a vhost that has only topic exchanges, one state at a time.
type everyState struct {
	keys []string
	// bound has, by exchange and key, the queues that get the message.
	bound  map[string][][]int
	queues []topology.Queue
}

func newEveryState(v *vhost, keys []string) *everyState {
	e := &everyState{keys: keys, bound: map[string][][]int{}, queues: v.Queues}
	for _, x := range v.Exchanges {
		e.bound[x.Name] = make([][]int, len(keys))
	}
	for _, b := range v.Bindings {
		q := slices.IndexFunc(v.Queues, func(q topology.Queue) bool { return q.Name == b.Destination })
		for k, key := range keys {
			if matchesSlowly(strings.Split(b.RoutingKey, "."), strings.Split(key, ".")) {
				e.bound[b.Source][k] = append(e.bound[b.Source][k], q)
			}
		}
	}
	return e
}

// onLoops tells what is so of each queue.
type onLoops struct {
	// returns is set if a way with no rejection leads back, and dropped if one is seen that passes no queue twice.
	returns, dropped bool
	circles          bool
}

func (e *everyState) onLoops() map[string]onLoops {
	found := map[string]onLoops{}
	type place struct {
		exchange string
		key      int
	}
	sent, expires := make([]place, len(e.queues)), make([]bool, len(e.queues))
	for i, q := range e.queues {
		sent[i].exchange, _ = q.Arguments["x-"+topology.KeyDeadLetterExchange].AsText()
		key, _ := q.Arguments["x-"+topology.KeyDeadLetterRoutingKey].AsText()
		sent[i].key, expires[i] = slices.Index(e.keys, key), q.Arguments["x-"+topology.KeyMessageTTL].Present()
	}
	leave := func(s state) place {
		if sent[s.queue].key >= 0 {
			return sent[s.queue]
		}
		return place{sent[s.queue].exchange, s.key}
	}
	type way struct {
		place
		through  int
		previous *way
	}
	returns := func(start state, rejecting, once bool) bool {
		seen, pending := map[place]bool{leave(start): true}, []*way{{place: leave(start), through: start.queue}}
		for i := 0; i < len(pending); i++ {
			for _, q := range e.bound[pending[i].exchange][pending[i].key] {
				next, repeated := leave(state{q, pending[i].key}), false
				if q == start.queue && (!rejecting || next == leave(start)) {
					return true
				}
				for w := pending[i]; once && w != nil; w = w.previous {
					repeated = repeated || w.through == q
				}
				if (rejecting || expires[q]) && !repeated && !seen[next] {
					seen[next], pending = true, append(pending, &way{next, q, pending[i]})
				}
			}
		}
		return false
	}
	tried := map[[2]int]bool{}
	for _, byKey := range e.bound {
		for key, queues := range byKey {
			for _, q := range queues {
				s, name := state{q, key}, e.queues[q].Name
				if id := [2]int{q, leave(s).key}; !tried[id] {
					on := found[name]
					on.dropped = on.dropped || expires[q] && returns(s, false, true)
					on.returns = on.returns || on.dropped || expires[q] && returns(s, false, false)
					on.circles = on.circles || returns(s, true, false)
					tried[id], found[name] = true, on
				}
			}
		}
	}
	return found
}

// The differential test's topologies are too small for sweeps, tangles and the sieve. These are large enough. Their
// patterns have no #, so the keys of three words are all that there are.
func TestLargeTanglesAgreeWithASearchOfEveryState(t *testing.T) {
	listed := 0
	for seed := range uint64(*tangleSeeds) {
		random := rand.New(rand.NewPCG(seed, 5))
		shape := wiring{perExchange: []int{5, 10, 25, 100}[random.IntN(4)], words: 4 + random.IntN(6), rewriting: []float64{0, 0.2, 0.6, 1}[seed%4], seed: seed}
		v := shape.make(600)
		for i := range v.Bindings {
			instead := []string{fmt.Sprint("w", random.IntN(shape.words)), "*"}[seed/4%2]
			v.Bindings[i].RoutingKey = strings.ReplaceAll(v.Bindings[i].RoutingKey, "#", instead)
		}
		var keys []string
		for i := range shape.words * shape.words * shape.words {
			keys = append(keys, fmt.Sprintf("w%d.w%d.w%d", i%shape.words, i/shape.words%shape.words, i/shape.words/shape.words))
		}
		truth := newEveryState(v, keys).onLoops()

		findings, severity, onErrorPath := v.analyse(), map[string]Severity{}, map[string]bool{}
		for _, f := range slices.Backward(findings) {
			if f.Code != DeadLetterCycle {
				continue
			}
			listed += len(f.Queues) - min(len(f.Queues), len(f.Path))
			for _, name := range f.Queues {
				severity[name] = f.Severity
			}
			for _, hop := range f.Path {
				onErrorPath[hop.From] = onErrorPath[hop.From] || f.Severity == Error
			}
		}
		if count := unproved(findings); count > 0 {
			t.Errorf("%+v: %d queues are not proved", shape, count)
		}
		for _, q := range v.Queues {
			var want Severity
			if on := truth[q.Name]; on.dropped || onErrorPath[q.Name] || on.returns && severity[q.Name] == Error {
				want = Error
			} else if on.circles {
				want = Warning
			}
			if severity[q.Name] != want {
				t.Fatalf("%+v: %s has the finding %q, not %q", shape, q.Name, severity[q.Name], want)
			}
		}
	}
	if listed == 0 {
		t.Error("no topology had a tangle")
	}
}
