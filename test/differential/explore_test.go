// Package differential compares the analyser with what messages really do in random topologies: on a broker, and
// many more of them on a plain simulation of one.
package differential

import (
	"fmt"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/analysis"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

type headers struct{ h, g string }

type probe struct {
	exchange, key string
	headers       headers
}

// action is what a consumer does with the message in one queue: reject it, or requeue it, which fires the
// queue's automatic cause if it has one.
type action struct {
	queue  string
	reject bool
}

// script is one message's life. Copies that go to other queues than the next action's are acked.
type script struct {
	probe
	actions []action
}

type delivery struct {
	queue, exchange, key string
	cause                topology.Cause
}

// outcome is what a script's last step led to.
type outcome struct{ deliveries []delivery }

// world is a topology that can be tried.
type world interface {
	// run plays scripts of equal length.
	run(scripts []script) []outcome
	// drops returns the queues of each cycle for which a message was dropped, in the order of its travel.
	drops() [][]string
	deadLetters(queue string) bool
}

// state is all that decides the future of a message in a queue.
type state struct {
	queue, exchange, key string
	headers              headers
	// since lists the queues that it has left since the last rejection.
	since string
}

type transition struct {
	to    state
	cause topology.Cause
}

// observation is every state that the probes reach, with where each goes.
type observation struct {
	world
	next map[state][]transition
	// lost holds the states from which a rejected message reached no queue.
	lost    []state
	dropped [][]string
	sent    int
}

func explore(w world, probes []probe) *observation {
	o := &observation{world: w, next: map[state][]transition{}}
	var scripts []script
	var origins []state
	for _, p := range probes {
		scripts, origins = append(scripts, script{probe: p}), append(origins, state{})
	}
	for len(scripts) > 0 {
		var longer []script
		var longerOrigins []state
		o.sent += len(scripts)
		for i, result := range w.run(scripts) {
			s, from, since := scripts[i], origins[i], ""
			if n := len(s.actions); n > 0 && !s.actions[n-1].reject {
				since = strings.Join(slices.Sorted(slices.Values(append(strings.Fields(from.since), from.queue))), " ")
			} else if n > 0 && len(result.deliveries) == 0 {
				o.lost = append(o.lost, from)
			}
			for _, d := range result.deliveries {
				to := state{d.queue, d.exchange, d.key, s.headers, since}
				if from != (state{}) {
					o.next[from] = append(o.next[from], transition{to, d.cause})
				}
				if _, known := o.next[to]; known {
					continue
				}
				o.next[to] = nil
				for _, reject := range []bool{true, false} {
					if w.deadLetters(d.queue) {
						longer = append(longer, script{s.probe, append(slices.Clip(s.actions), action{d.queue, reject})})
						longerOrigins = append(longerOrigins, to)
					}
				}
			}
		}
		scripts, origins = longer, longerOrigins
	}
	o.dropped = w.drops()
	return o
}

// circling returns the queues to which a message can come back for ever.
func (o *observation) circling() map[string]bool {
	queues := map[string]bool{}
	for start := range o.next {
		seen, pending := map[state]bool{}, []state{start}
		for i := 0; i < len(pending) && !queues[start.queue]; i++ {
			for _, t := range o.next[pending[i]] {
				if !seen[t.to] {
					seen[t.to], pending = true, append(pending, t.to)
				}
			}
			queues[start.queue] = seen[start]
		}
	}
	return queues
}

// delivers reports whether some dead letter of the queue was routed to a queue.
func (o *observation) delivers(queue string) bool {
	for s, transitions := range o.next {
		if s.queue == queue && len(transitions) > 0 {
			return true
		}
	}
	return slices.ContainsFunc(o.dropped, func(cycle []string) bool { return cycle[len(cycle)-1] == queue })
}

// follow returns the states that messages reach by the hops.
func (o *observation) follow(from map[state]bool, hops []analysis.Hop) map[state]bool {
	for _, hop := range hops {
		reached := map[state]bool{}
		for s := range from {
			for _, t := range o.next[s] {
				if s.queue == hop.From && t.cause == hop.Cause && t.to.queue == hop.To && t.to.exchange == hop.Exchanges[0] && t.to.key == hop.RoutingKey {
					reached[t.to] = true
				}
			}
		}
		from = reached
	}
	return from
}

func (o *observation) starts(f analysis.Finding) map[state]bool {
	states := map[state]bool{}
	h, _ := f.Headers["h"].AsText()
	g, _ := f.Headers["g"].AsText()
	for s := range o.next {
		if s.queue == f.Path[0].From && (h == "" || s.headers.h == h) && (g == "" || s.headers.g == g) {
			states[s] = true
		}
	}
	return states
}

// reproduces reports whether a cycle's witness was seen to happen.
func (o *observation) reproduces(f analysis.Finding) bool {
	if !slices.ContainsFunc(f.Path, func(hop analysis.Hop) bool { return hop.Cause == topology.Rejected }) {
		// The message is dropped where it entered the loop, which need not be where the witness starts.
		for range f.Path {
			var queues []string
			for _, hop := range f.Path {
				queues = append(queues, hop.From)
			}
			if len(o.follow(o.starts(f), f.Path[:len(f.Path)-1])) > 0 &&
				slices.ContainsFunc(o.dropped, func(cycle []string) bool { return slices.Equal(cycle, queues) }) {
				return true
			}
			f.Path = slices.Concat(f.Path[1:], f.Path[:1])
		}
		return false
	}
	states := o.starts(f)
	for range 10 {
		states = o.follow(states, f.Path)
	}
	return len(states) > 0
}

// losesWitness reports whether a dead end's witness was seen to reach no queue.
func (o *observation) losesWitness(t *topology.Topology, f analysis.Finding) bool {
	hop := f.Path[0]
	for s := range o.starts(f) {
		routed := slices.ContainsFunc(o.next[s], func(t transition) bool { return t.cause == hop.Cause })
		if !routed && (s.key == hop.RoutingKey || slices.Contains(newKeys(t), hop.RoutingKey)) {
			return true
		}
	}
	// The analyser also follows messages past the point where the broker drops them, which is an error already.
	return f.Severity == analysis.Warning && slices.ContainsFunc(o.dropped, func(cycle []string) bool { return slices.Contains(cycle, hop.From) })
}

// newKeys returns the dead-letter routing keys.
func newKeys(t *topology.Topology) []string {
	var values []topology.Value
	for _, q := range t.Queues {
		values = append(values, q.Arguments["x-"+topology.KeyDeadLetterRoutingKey])
	}
	for _, p := range t.Policies {
		values = append(values, p.Definition[topology.KeyDeadLetterRoutingKey])
	}
	var keys []string
	for _, value := range values {
		if key, ok := value.AsText(); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

// tally counts what was compared, to show that the topologies are not all alike.
type tally struct{ topologies, messages, drops, circles, deadEnds, partlyLost, clean int }

// compare returns each way in which the findings and the observation disagree.
func compare(t *topology.Topology, findings []analysis.Finding, o *observation, count *tally) []string {
	var faults []string
	fail := func(format string, args ...any) { faults = append(faults, fmt.Sprintf(format, args...)) }
	onCycle, unroutable := map[string]analysis.Severity{}, map[string]analysis.Severity{}
	for _, f := range findings {
		switch f.Code {
		case analysis.DeadLetterCycle:
			if !o.reproduces(f) {
				fail("did not happen: %s", f.Message)
			}
			if slices.ContainsFunc(f.Path, func(hop analysis.Hop) bool { return hop.Cause == topology.Rejected }) {
				if count.circles++; f.Severity == analysis.Error {
					fail("is an error though it needs a rejection: %s", f.Message)
				}
			} else {
				count.drops++
			}
			for _, queue := range f.Queues {
				if onCycle[queue] != analysis.Error {
					onCycle[queue] = f.Severity
				}
			}
		case analysis.DeadLetterUnroutable:
			if unroutable[f.Queues[0]] = f.Severity; !o.losesWitness(t, f) {
				fail("did not happen: %s", f.Message)
			}
		case analysis.NotModelled, analysis.AnalysisLimit:
			fail("gave up: %s", f.Message)
		default:
		}
	}

	// Only the default exchange makes a key special.
	special := slices.ContainsFunc(findings, func(f analysis.Finding) bool {
		return f.Code == analysis.DeadLetterCycle && slices.ContainsFunc(f.Path, func(hop analysis.Hop) bool { return slices.Contains(hop.Exchanges, "") })
	})
	for _, cycle := range o.dropped {
		for _, queue := range cycle {
			if onCycle[queue] == "" || onCycle[queue] != analysis.Error && !special {
				fail("a message was dropped on the cycle %v, and %s has the finding %q", cycle, queue, onCycle[queue])
			}
		}
	}
	for queue, circles := range o.circling() {
		if circles && onCycle[queue] == "" {
			fail("a message circles through %s, which is in no finding", queue)
		}
	}
	for _, q := range t.Queues {
		switch dead := o.deadLetters(q.Name) && !o.delivers(q.Name); {
		case dead != (unroutable[q.Name] == analysis.Error):
			fail("%s: all dead letters lost: %v, but the finding is %q", q.Name, dead, unroutable[q.Name])
		case unroutable[q.Name] == analysis.Error:
			count.deadEnds++
		case unroutable[q.Name] == analysis.Warning:
			count.partlyLost++
		}
	}
	for _, s := range o.lost {
		// A key that only a publish by name brings is not reported.
		if unroutable[s.queue] == "" && !slices.ContainsFunc(t.Queues, func(q topology.Queue) bool { return q.Name == s.key }) {
			fail("a dead letter was lost, with no finding: %+v", s)
			break
		}
	}
	if count.topologies, count.messages = count.topologies+1, count.messages+o.sent; len(onCycle)+len(unroutable) == 0 {
		count.clean++
	}
	return faults
}

// judge tries the short keys. A message that is routed after all may need a longer one, so a disagreement stands
// only if it remains with those.
func judge(w world, t *topology.Topology, findings []analysis.Finding, words int, count *tally) []string {
	var keys []string
	for _, f := range findings {
		keys = append(keys, f.RoutingKey)
	}
	faults := compare(t, findings, explore(w, probes(t, []string{"a", "b", "z"}, words, keys)), count)
	if slices.ContainsFunc(faults, func(fault string) bool { return !strings.Contains(fault, allLost) }) || len(faults) == 0 {
		return faults
	}
	return compare(t, findings, explore(w, probes(t, []string{"a", "b", "z", ""}, words+2, keys)), &tally{})
}

const allLost = "all dead letters lost: true"
