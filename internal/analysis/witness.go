package analysis

import "dlxoperator.dev/dlx-operator/internal/topology"

// witness turns a path that starts at a queue into a finding's key, headers and hops.
func (n *network) witness(path []step) Finding {
	var f Finding
	var needed headers
	// A key is known only once the last binding before the next rewrite has narrowed it.
	key, keyFrom := n.realKey(path[0].spot), 0
	assignKey := func() {
		for text := n.example(key); keyFrom < len(f.Path); keyFrom++ {
			f.Path[keyFrom].RoutingKey = text
		}
	}
	for i, s := range path {
		x := n.nodes[s.at]
		if s.keys != n.anyKey {
			key = s.keys
		}
		if s.headers != nil && len(s.headers.have) >= len(needed) {
			needed = s.headers.have
		}
		if i > 0 {
			hop := &f.Path[len(f.Path)-1]
			if s.binding != nil {
				hop.Bindings = append(hop.Bindings, *s.binding)
			}
			if x.exchange != nil {
				hop.Exchanges = append(hop.Exchanges, x.name)
			} else if !x.missing {
				hop.To = x.name
			}
		}
		if x.queue != nil && i < len(path)-1 {
			if x.newKey != nil {
				assignKey()
			}
			f.Path = append(f.Path, Hop{From: x.name, Cause: topology.Causes[path[i+1].cause]})
		}
	}
	if assignKey(); len(needed) > 0 {
		f.Headers = needed.table()
	}
	f.RoutingKey = f.Path[0].RoutingKey
	return f
}
