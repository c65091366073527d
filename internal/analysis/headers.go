package analysis

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// headerTest is the arguments of a binding on a headers exchange.
type headerTest struct {
	// matchAny is set when one condition is enough.
	matchAny   bool
	conditions []condition
}

type condition struct {
	header string
	// value is absent when the header only has to be there.
	value topology.Value
}

// deathHeaders are those that the analysis knows the value of, the most telling first.
var deathHeaders = [...]string{topology.HeaderLastDeathQueue, topology.HeaderLastDeathExchange, topology.HeaderLastDeathReason}

func headerRank(header string) int {
	if rank := slices.Index(deathHeaders[:], header); rank >= 0 {
		return rank
	}
	return len(deathHeaders)
}

func isDeathHeader(header string) bool { return headerRank(header) < len(deathHeaders) }

func newHeaderTest(arguments topology.Arguments) *headerTest {
	mode, _ := arguments["x-match"].AsText()
	test := &headerTest{matchAny: mode == "any" || mode == "any-with-x", conditions: make([]condition, 0, len(arguments))}
	for header, value := range arguments {
		if header == "x-match" || strings.HasPrefix(header, "x-") && !strings.HasSuffix(mode, "-with-x") {
			continue
		}
		if _, isText := value.AsText(); !isText && value.String() == "null" {
			value = topology.Value{}
		}
		test.conditions = append(test.conditions, condition{header, value})
	}
	slices.SortFunc(test.conditions, func(a, b condition) int {
		return cmp.Or(headerRank(a.header)-headerRank(b.header), cmp.Compare(a.header, b.header))
	})
	return test
}

func (t *headerTest) passesAll() bool { return !t.matchAny && len(t.conditions) == 0 }

// anchor returns a condition on a value that every matching message meets.
func (t *headerTest) anchor() (condition, bool) {
	if len(t.conditions) == 0 || t.matchAny && len(t.conditions) > 1 {
		return condition{}, false
	}
	return t.conditions[0], t.conditions[0].value.Present()
}

// headers is those that a publisher sets, in order of name. An absent value is one that no binding names.
type headers []condition

func (h headers) find(name string) (int, bool) {
	return slices.BinarySearchFunc(h, name, func(c condition, name string) int { return strings.Compare(c.header, name) })
}

func (h headers) table() topology.Arguments {
	table := make(topology.Arguments, len(h))
	for _, c := range h {
		table[c.header] = c.value
	}
	return table
}

// headerSet is the messages that have some headers, and for which some exchanges found no binding. The nil set
// is all messages. More headers can only match more, so the message with just these stands for the set.
type headerSet struct {
	have      headers
	unmatched []miss
}

type miss struct {
	id, exchange int32
	death        death
}

func (h *headerSet) parts() (headers, []miss) {
	if h == nil {
		return nil, nil
	}
	return h.have, h.unmatched
}

// header returns a header's value. An absent value of a header that is there is one that no binding names.
func (n *network) header(name string, d death, have headers) (value topology.Value, there bool) {
	switch {
	case !isDeathHeader(name):
		i, there := have.find(name)
		if there {
			value = have[i].value
		}
		return value, there
	case d.queue == none:
		return value, false
	case name == topology.HeaderLastDeathQueue:
		return topology.Text(n.nodes[d.queue].name), true
	case name == topology.HeaderLastDeathReason:
		return topology.Text(string(topology.Causes[d.cause])), true
	case d.cameBy == none:
		return value, true
	default:
		return topology.Text(n.nodes[d.cameBy].name), true
	}
}

func (n *network) meets(c condition, d death, have headers) bool {
	value, there := n.header(c.header, d, have)
	return there && (!c.value.Present() || c.value == value)
}

func (n *network) passes(t *headerTest, d death, have headers) bool {
	for _, c := range t.conditions {
		if n.meets(c, d, have) == t.matchAny {
			return t.matchAny
		}
	}
	return !t.matchAny
}

// waysToPass visits the sets of messages, within the spot's, that pass the test thanks to more headers.
func (n *network) waysToPass(t *headerTest, at spot, visit func(*headerSet) bool) bool {
	if !t.matchAny {
		set := n.require(at, t.conditions)
		return set == nil || visit(set)
	}
	for i := range t.conditions {
		if set := n.require(at, t.conditions[i:i+1]); set != nil && !visit(set) {
			return false
		}
	}
	return true
}

// require returns the spot's messages that meet the conditions, or nil if there are none.
func (n *network) require(at spot, conditions []condition) *headerSet {
	have, unmatched := at.headers.parts()
	more := append(make(headers, 0, 8), have...)
	for _, c := range conditions {
		i, there := more.find(c.header)
		switch {
		case n.meets(c, at.death, have):
		case isDeathHeader(c.header) || there && more[i].value.Present():
			return nil
		case there:
			more[i] = c
		default:
			more = slices.Insert(more, i, c)
		}
	}
	for _, m := range unmatched {
		if n.anyRulePasses(n.nodes[m.exchange], m.death, more) {
			return nil
		}
	}
	return n.headerSet(more, unmatched)
}

// unmatchedHeaders returns the spot's messages that no binding of a headers exchange matches.
func (n *network) unmatchedHeaders(e *node, at spot) (*headerSet, bool) {
	have, unmatched := at.headers.parts()
	if n.anyRulePasses(e, at.death, have) {
		return nil, false
	}
	if !e.testsOwnHeaders {
		return at.headers, true
	}
	m := n.miss(e, at.death)
	if slices.Contains(unmatched, m) || n.exhausted() {
		return at.headers, true
	}
	return n.headerSet(have, withSorted(slices.Clip(unmatched), m, func(m miss) int32 { return m.id })), true
}

// miss returns one value for all deaths that leave the same bindings open to a message with more headers.
func (n *network) miss(e *node, d death) miss {
	open := binary.AppendVarint(nil, int64(e.id))
	for i := 0; e.deathMatters && i < len(e.rules) && n.spend(1); i++ {
		test := e.rules[i].headers
		if test.matchAny || !slices.ContainsFunc(test.conditions, func(c condition) bool { return isDeathHeader(c.header) && !n.meets(c, d, nil) }) {
			open = binary.AppendVarint(open, int64(i))
		}
	}
	m, known := n.misses[string(open)]
	if !known {
		m = miss{int32(len(n.misses)), e.id, d}
		if !n.exhausted() {
			n.misses[string(open)] = m
		}
	}
	return m
}

func (n *network) anyRulePasses(e *node, d death, have headers) bool {
	return !n.headerRules(e, d, have, false, func(r *rule) bool { return !n.passes(r.headers, d, have) })
}

func (n *network) headerSet(have headers, unmatched []miss) *headerSet {
	name := binary.AppendUvarint(make([]byte, 0, 128), uint64(len(unmatched)))
	for _, m := range unmatched {
		name = binary.AppendUvarint(name, uint64(m.id))
	}
	for _, c := range have {
		name = append(c.value.Append(append(binary.AppendUvarint(name, uint64(len(c.header))), c.header...)), 0)
	}
	n.spend(costOfState)
	set := n.headerSets[string(name)]
	if set == nil {
		n.spend(costOfSet)
		set = &headerSet{slices.Clone(have), unmatched}
		n.headerSets[string(name)] = set
	}
	return set
}
