package analysis

import (
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// headerIndexes files the rules of a headers exchange under conditions, of which a message must meet one to pass.
type headerIndexes struct {
	all      []*headerIndex
	byHeader map[string]*headerIndex
	// unfiled have no such conditions.
	unfiled []*rule
}

type headerIndex struct {
	header string
	rules  []*rule
	// byValue has those that take any value under the absent one.
	byValue map[topology.Value][]*rule
}

func indexByHeader(rules []*rule) *headerIndexes {
	uses := map[condition]int{}
	for _, r := range rules {
		for _, c := range r.headers.conditions {
			uses[c]++
		}
	}
	x := &headerIndexes{byHeader: map[string]*headerIndex{}}
	for _, r := range rules {
		conditions := r.headers.conditions
		if r.headers.passesAll() {
			x.unfiled = append(x.unfiled, r)
		} else if !r.headers.matchAny {
			conditions = []condition{slices.MinFunc(conditions, func(a, b condition) int { return uses[a] - uses[b] })}
		}
		for _, c := range conditions {
			index := x.byHeader[c.header]
			if index == nil {
				index = &headerIndex{header: c.header, byValue: map[topology.Value][]*rule{}}
				x.byHeader[c.header], x.all = index, append(x.all, index)
			}
			index.rules = append(index.rules, r)
			index.byValue[c.value] = append(index.byValue[c.value], r)
		}
	}
	return x
}

// headerRules visits the rules of a headers exchange that a message may pass; with open, also by having more headers.
func (n *network) headerRules(e *node, d death, have headers, open bool, visit func(*rule) bool) bool {
	if len(e.rules) <= fewRules {
		return n.scan(e.rules, visit)
	}
	if e.byHeader == nil {
		e.byHeader = indexByHeader(e.rules)
	}
	indexes := e.byHeader.all
	if !open && len(indexes) > fewRules+len(have) {
		indexes = nil
		for _, header := range deathHeaders {
			indexes = append(indexes, e.byHeader.byHeader[header])
		}
		for _, c := range have {
			indexes = append(indexes, e.byHeader.byHeader[c.header])
		}
		indexes = slices.DeleteFunc(indexes, func(index *headerIndex) bool { return index == nil })
	}
	for _, index := range indexes {
		var forValue, forAny []*rule
		switch value, there := n.header(index.header, d, have); {
		case value.Present():
			forValue, forAny = index.byValue[value], index.byValue[topology.Value{}]
		case open && !isDeathHeader(index.header):
			forAny = index.rules
		case there:
			forAny = index.byValue[value]
		}
		if !n.spend(1) || !n.scan(forValue, visit) || !n.scan(forAny, visit) {
			return false
		}
	}
	return n.scan(e.byHeader.unfiled, visit)
}
