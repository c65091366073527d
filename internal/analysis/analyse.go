package analysis

import (
	"cmp"
	"slices"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// Analyse returns the findings for one vhost in a stable order: errors first, then by code and queue.
func Analyse(t *topology.Topology, options Options) []Finding {
	n := newNetwork(t, options)
	n.findArrivals(func(q *node) bool { return q.circuit != 0 || !q.deadLetterExchange.lossless })
	n.findDeadEnds()
	n.findLoops()
	n.findUnmodelledExchanges()
	n.reportLimits()

	for i := range n.findings {
		f := &n.findings[i]
		f.Vhost = t.Vhost
		slices.Sort(f.Queues)
		if f.Queues = slices.Compact(f.Queues); f.Queues == nil {
			f.Queues = []string{}
		}
	}
	slices.SortStableFunc(n.findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.Severity, b.Severity), cmp.Compare(a.Code, b.Code), slices.Compare(a.Queues, b.Queues))
	})
	return n.findings
}

func (n *network) report(f Finding) { n.findings = extend(n.findings, f) }

func (n *network) findUnmodelledExchanges() {
	var unsure []*node
	for _, e := range n.exchanges {
		if e.doubt != sure {
			unsure = append(unsure, e)
		}
	}
	if len(unsure) == 0 {
		return
	}
	senders := map[*node][]string{}
	n.upstream(unsure, func(from, to, origin *node) bool {
		if to.queue != nil {
			return false
		}
		if from.queue != nil {
			senders[origin] = append(senders[origin], from.businessName())
		}
		return true
	})
	for _, e := range unsure {
		if queues := senders[e]; queues != nil {
			n.report(Finding{Code: NotModelled, Severity: Warning, Queues: queues, Message: n.unmodelledMessage(e, queues)})
		}
	}
}
