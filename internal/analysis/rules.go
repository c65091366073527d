package analysis

import (
	"cmp"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// rule is the bindings of an exchange that match the same messages. On a fanout it has no keys and no headers.
type rule struct {
	// words are those of keys, or else #.
	words []word
	// ownWords and ownLink hold short lists, so that trying a rule reads one place in memory.
	ownWords [6]word
	keys     *keySet
	headers  *headerTest
	links    []link
	ownLink  [1]link
	from     *node
}

type link struct {
	to *node
	// binding is nil on the default exchange.
	binding *topology.Binding
}

// way is one link of a rule.
type way struct {
	rule *rule
	link int
}

// includes reports whether the rule is seen to admit all of the keys.
func (r *rule) includes(keys *keySet) bool {
	return includes(r.words, keys.words) || keys.combination != nil && r.keys.includes(keys)
}

func (n *network) addRule(from rule) *rule {
	r := n.rules.add(from)
	if len(r.words) <= len(r.ownWords) {
		r.words = append(r.ownWords[:0], r.words...)
	}
	if len(r.links) == len(r.ownLink) {
		r.links = append(r.ownLink[:0], r.links...)
	}
	return r
}

func (n *network) addBindings(bindings []topology.Binding) {
	for i := range bindings {
		b := &bindings[i]
		if b.Source == "" || b.DestinationType == topology.KindExchange && b.Source == b.Destination && n.exchangeNamed(b.Source).plumbing {
			continue
		}
		from, named := n.exchangeNamed(b.Source), n.queueNamed
		if b.DestinationType == topology.KindExchange {
			named = n.exchangeNamed
		}
		from.links = extend(from.links, link{named(b.Destination), b})
	}
	if n.defaultInUse {
		for _, q := range n.queues {
			n.defaultExchange.links = append(n.defaultExchange.links, link{to: q})
		}
	}
	slices.SortFunc(n.exchanges, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	for _, e := range n.exchanges {
		if e.missing && len(e.links) > 0 {
			e.missing, e.doubt, e.published, e.routesAs = false, undeclared, !e.plumbing, n.guessType(e.links)
		}
		n.addRules(e)
		n.longestKey = max(n.longestKey, e.longestKey)
	}
}

// guessType goes by the bindings. Topic also covers direct, and claims no match that a fanout would not make.
func (n *network) guessType(links []link) string {
	switch {
	case slices.ContainsFunc(links, func(l link) bool { return l.binding.RoutingKey != "" }):
		return topology.Topic
	case slices.ContainsFunc(links, func(l link) bool { return len(l.binding.Arguments) > 0 }):
		return topology.Headers
	case n.options.Partial:
		return topology.Topic
	default:
		return topology.Fanout
	}
}

func (l link) key() string {
	if l.binding == nil {
		return l.to.name
	}
	return l.binding.RoutingKey
}

// sortLinks puts links in order of key, destination and arguments.
func sortLinks(links []link) {
	if len(links) < 2 {
		return
	}
	type sortable struct {
		link
		key, arguments string
	}
	list := make([]sortable, len(links))
	for i, l := range links {
		if list[i] = (sortable{link: l, key: l.key()}); l.binding != nil {
			list[i].arguments = l.binding.Arguments.String()
		}
	}
	slices.SortFunc(list, func(a, b sortable) int {
		if order := strings.Compare(a.key, b.key); order != 0 {
			return order
		}
		return cmp.Or(strings.Compare(a.to.name, b.to.name), compareBools(a.to.queue != nil, b.to.queue != nil), strings.Compare(a.arguments, b.arguments))
	})
	for i := range list {
		links[i] = list[i].link
	}
}

func (n *network) addRules(e *node) {
	sortLinks(e.links)
	e.rules = make([]*rule, 0, len(e.links))
	for rest := e.links; len(rest) > 0; {
		made, size := rule{from: e, words: n.anyKey.words}, 1
		switch e.routesAs {
		case topology.Fanout:
			size = len(rest)
		case topology.Headers:
			made.headers = newHeaderTest(rest[0].binding.Arguments)
			n.noteConditions(e, made.headers)
		default:
			key := rest[0].key()
			for size < len(rest) && rest[size].key() == key {
				size++
			}
			if e.routesAs == topology.Topic {
				made.keys = n.pattern(key)
			} else {
				made.keys = n.key(key)
			}
			made.words, e.longestKey = made.keys.words, max(e.longestKey, len(made.keys.words))
		}
		made.links, rest = rest[:size], rest[size:]
		r := n.addRule(made)
		e.rules = append(e.rules, r)
		for i, l := range r.links {
			if e.receivesDeadLetters && l.to.queue != nil && !l.to.missing && r.keys != nil {
				r.keys.boundOn = e.id
			}
			if l.to.exchange != nil || l.to.deadLetterExchange != nil {
				l.to.inbound = append(l.to.inbound, way{r, i})
			}
		}
	}
}

func (n *network) noteConditions(e *node, test *headerTest) {
	for _, c := range test.conditions {
		if !isDeathHeader(c.header) {
			e.testsOwnHeaders = true
			continue
		}
		e.deathMatters = true
		if name, ok := c.value.AsText(); ok && c.header == topology.HeaderLastDeathExchange && n.exchangeByName[name] != nil {
			n.exchangeByName[name].tested = true
		}
	}
}
