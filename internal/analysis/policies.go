package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// The keys that decide what becomes of a dead letter. Policies that differ in other keys are not our concern.
var (
	queueKeys = []string{
		topology.KeyDeadLetterExchange, topology.KeyDeadLetterRoutingKey, topology.KeyDeadLetterStrategy,
		topology.KeyMessageTTL, topology.KeyMaxLength, topology.KeyMaxLengthBytes, topology.KeyOverflow,
		topology.KeyDeliveryLimit,
	}
	exchangeKeys = []string{topology.KeyAlternateExchange}
)

// policies picks each object's policy, and collects what is doubtful about the choices.
type policies struct {
	ordinary, operator *topology.PolicySet
	version            topology.Version
	troubles           []*trouble
	byCause            map[troubleCause]*trouble
}

type troubleCause struct {
	code          Code
	policy, rival *topology.Policy
	queueType     topology.QueueType
}

type trouble struct {
	troubleCause
	queues, exchanges []string
}

func newPolicies(t *topology.Topology) *policies {
	return &policies{
		ordinary: topology.NewPolicySet(t.Policies, t.Version), operator: topology.NewPolicySet(t.OperatorPolicies, t.Version),
		version: t.Version, byCause: map[troubleCause]*trouble{},
	}
}

func (p *policies) note(cause troubleCause, object topology.Ref) {
	t := p.byCause[cause]
	if t == nil {
		t = &trouble{troubleCause: cause}
		p.byCause[cause], p.troubles = t, append(p.troubles, t)
	}
	if object.Kind == topology.KindQueue {
		t.queues = append(t.queues, object.Name)
	} else {
		t.exchanges = append(t.exchanges, object.Name)
	}
}

// forQueue also returns the policy that gives the queue its dead-letter exchange, if one does.
func (p *policies) forQueue(q *topology.Queue) (settings topology.Arguments, routedBy *topology.Policy, unsure bool) {
	var winners [2]*topology.Policy
	for i, set := range []*topology.PolicySet{p.ordinary, p.operator} {
		match := set.MatchQueue(*q)
		winner, doubtful := p.choose(match, topology.QueueRef(q.Name), queueKeys)
		winners[i], unsure = winner, unsure || doubtful
		for _, missed := range match.Unsupported {
			if (winner == nil || missed.Priority >= winner.Priority) && p.setsSomethingFor(missed, q.Type) {
				p.note(troubleCause{code: PolicyNotApplied, policy: missed, queueType: q.Type}, topology.QueueRef(q.Name))
			}
		}
	}
	const key = topology.KeyDeadLetterExchange
	if winners[0] != nil && winners[0].Definition[key].Present() && !q.Arguments["x-"+key].Present() {
		routedBy = winners[0]
	}
	return topology.Effective(*q, winners[0], winners[1], p.version), routedBy, unsure
}

func (p *policies) forExchange(e *topology.Exchange) *topology.Policy {
	if e.Arguments[topology.KeyAlternateExchange].Present() {
		return nil
	}
	winner, _ := p.choose(p.ordinary.MatchExchange(*e), topology.ExchangeRef(e.Name), exchangeKeys)
	return winner
}

// setsSomethingFor reports whether the policy has a key that matters and that the queue type could have used.
func (p *policies) setsSomethingFor(policy *topology.Policy, queueType topology.QueueType) bool {
	return slices.ContainsFunc(queueKeys, func(key string) bool {
		return policy.Definition[key].Present() &&
			(queueType == topology.Quorum || key != topology.KeyDeliveryLimit && key != topology.KeyDeadLetterStrategy)
	})
}

// choose breaks a tie in favour of a policy that sends messages on, since that is the one to be checked.
func (p *policies) choose(match topology.Match, object topology.Ref, keys []string) (winner *topology.Policy, unsure bool) {
	winner = match.Winner()
	tied := match.Policies
	if end := slices.IndexFunc(tied, func(other *topology.Policy) bool { return other.Priority < winner.Priority }); end >= 0 {
		tied = tied[:end]
	}
	if i := slices.IndexFunc(tied, func(other *topology.Policy) bool { return other.Definition[keys[0]].Present() }); i >= 0 {
		winner = tied[i]
	}
	differs := func(other *topology.Policy) bool {
		return slices.ContainsFunc(keys, func(key string) bool {
			if winner == nil {
				return other.Definition[key].Present()
			}
			return other.Definition[key] != winner.Definition[key]
		})
	}
	if i := slices.IndexFunc(tied, differs); len(tied) > 1 && i >= 0 {
		p.note(troubleCause{code: PolicyTie, policy: winner, rival: tied[i]}, object)
	}
	for _, other := range match.Unsure {
		if (winner == nil || other.Priority >= winner.Priority) && differs(other) {
			p.note(troubleCause{code: NotModelled, policy: other}, object)
			unsure = true
		}
	}
	return winner, unsure
}

func (p *policies) findings() []Finding {
	findings := make([]Finding, len(p.troubles))
	for i, t := range p.troubles {
		objects, name := nameList(slices.Concat(t.queues, t.exchanges)), Shown(t.policy.Name)
		f := Finding{Code: t.code, Severity: Warning, Queues: t.queues, Policy: t.policy.Name}
		switch t.code {
		case PolicyTie:
			f.Message = fmt.Sprintf("Policies %s and %s both match %s at priority %d, and the broker applies only one, "+
				"either of them. The analysis took %[1]s. Give one a higher priority.", name, Shown(t.rival.Name), objects, t.policy.Priority)
		case PolicyNotApplied:
			f.Message = fmt.Sprintf("Policy %s does not apply to %s at all, because %s queues do not know its key %s. "+
				"Remove the key, or write one policy for each queue type with apply-to.",
				name, objects, cmp.Or(t.queueType, topology.Classic), topology.UnsupportedKey(t.policy, t.queueType, p.version))
		default:
			cure := "Write a regular expression with plain groups, classes and look-around."
			if strings.HasPrefix(t.policy.Pattern, "*") {
				cure = "A pattern is a regular expression: write .* for any text."
			}
			f.Message = fmt.Sprintf("The pattern %s of policy %s is broken or cannot be modelled. It was taken to match nothing, "+
				"so %s may have other settings than were checked. %s", quoted(t.policy.Pattern), name, objects, cure)
		}
		findings[i] = f
	}
	return findings
}
