package plan

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/live"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

const (
	// maxMembers bounds the queues that the broker has to update when one more joins a policy.
	maxMembers = 192
	// maxPatternBytes stays far below the 33 KB at which a pattern stops compiling.
	maxPatternBytes = 16_000
)

// sharedPolicy is one of the scope's policies, as the plan has made it so far.
type sharedPolicy struct {
	topology.Policy
	members map[string]bool
	bytes   int
	// onBroker is false until the plan has written a new policy.
	onBroker bool
	// changedFor names the business queues whose change is not written yet; changed may be set without any.
	changed    bool
	changedFor []string
}

func (s *sharedPolicy) change(owner string) {
	s.changed = true
	if owner != "" && !slices.Contains(s.changedFor, owner) {
		s.changedFor = append(s.changedFor, owner)
	}
}

func (s *sharedPolicy) join(name string) {
	s.members[name] = true
	s.bytes += len(regexp.QuoteMeta(name))
}

// policySet places queues in policies. The broker is the record of membership, so it starts from the patterns.
type policySet struct {
	state    *live.State
	scope    layout.Scope
	priority int
	ours     []*sharedPolicy
	// others are the policies of other scopes, which a queue leaves when it changes hands.
	others []*sharedPolicy
	// listedIn holds the policies of ours that list each name, and home the one that it is meant to stay in.
	listedIn map[string][]*sharedPolicy
	home     map[string]*sharedPolicy
	owners   map[string]string
}

func newPolicySet(state *live.State, scope layout.Scope, priority int) *policySet {
	set := &policySet{
		state: state, scope: scope, priority: priority,
		listedIn: map[string][]*sharedPolicy{}, home: map[string]*sharedPolicy{}, owners: map[string]string{},
	}
	policies := slices.SortedFunc(slices.Values(state.Policies), func(a, b topology.Policy) int { return cmp.Compare(a.Name, b.Name) })
	for _, policy := range policies {
		if !layout.IsShared(policy.Name) {
			continue
		}
		shared := &sharedPolicy{Policy: policy, members: map[string]bool{}, onBroker: true}
		names, listed := topology.ListedNames(policy.Pattern)
		if !strings.HasPrefix(policy.Name, scope.Prefix()) {
			set.others = append(set.others, shared)
		} else {
			set.ours = append(set.ours, shared)
			if !listed {
				names = set.markedMatches(policy.Name)
			}
			shared.changed = !listed || policy.Priority != priority
			for _, name := range names {
				set.listedIn[name] = append(set.listedIn[name], shared)
			}
		}
		for _, name := range names {
			shared.join(name)
		}
	}
	return set
}

// markedMatches finds the members of a policy whose pattern someone has rewritten.
func (s *policySet) markedMatches(policy string) []string {
	var names []string
	for _, queue := range s.state.Queues {
		owner, tagged := layout.MadeFor(queue.Arguments)
		if !tagged {
			owner = queue.Name
		}
		if mark := s.state.Holder(owner); mark != nil && mark.Scope == s.scope {
			if winner := s.state.MatchPolicies(queue).Winner(); winner != nil && winner.Name == policy {
				names = append(names, queue.Name)
			}
		}
	}
	return names
}

// place gives each queue a policy with its settings. It takes no queue out of a policy.
func (s *policySet) place(wishes []wish) {
	moving := map[string]wish{}
	for _, w := range wishes {
		s.owners[w.name] = w.owner
		if home := s.home[w.name]; home != nil && w.fits(home) {
			continue
		}
		if i := slices.IndexFunc(s.listedIn[w.name], w.fits); i >= 0 {
			s.home[w.name] = s.listedIn[w.name][i]
		} else {
			moving[w.name] = w
		}
	}
	if len(moving) == 0 {
		return
	}
	open := vacancies{bySettings: map[string][]*sharedPolicy{}, taken: make(map[string]bool, len(s.ours))}
	for _, policy := range s.ours {
		s.retune(policy, moving)
		open.add(policy)
	}
	for _, w := range wishes {
		if _, moves := moving[w.name]; moves {
			policy := s.withRoomFor(w, &open)
			policy.join(w.name)
			policy.change(w.owner)
			s.listedIn[w.name], s.home[w.name] = append(s.listedIn[w.name], policy), policy
		}
	}
}

// retune changes a policy in place if all of its members want the same new settings: one write, not two.
func (s *policySet) retune(policy *sharedPolicy, moving map[string]wish) {
	var movers []wish
	for name := range policy.members {
		w, moves := moving[name]
		if !moves || len(movers) > 0 && (w.applyTo != movers[0].applyTo || !w.settings.Equal(movers[0].settings)) {
			return
		}
		movers = append(movers, w)
	}
	slices.SortFunc(movers, func(a, b wish) int { return cmp.Compare(a.name, b.name) })
	for _, w := range movers {
		policy.ApplyTo, policy.Definition = w.applyTo, w.settings
		policy.change(w.owner)
		s.home[w.name] = policy
		delete(moving, w.name)
	}
}

// vacancies indexes the policies, as adopted queues with dead-letter keys of their own have one each.
type vacancies struct {
	bySettings map[string][]*sharedPolicy
	taken      map[string]bool
	// numbered is a count of policy numbers that are all taken.
	numbered int
}

func (v *vacancies) add(policy *sharedPolicy) {
	settings := policy.Definition.String()
	v.bySettings[settings], v.taken[policy.Name] = append(v.bySettings[settings], policy), true
}

func (s *policySet) withRoomFor(w wish, open *vacancies) *sharedPolicy {
	for _, policy := range open.bySettings[w.settings.String()] {
		if len(policy.members) < maxMembers && policy.bytes+2*len(w.name) <= maxPatternBytes && w.fits(policy) {
			return policy
		}
	}
	for open.taken[s.scope.Policy(open.numbered+1)] {
		open.numbered++
	}
	policy := &sharedPolicy{
		Policy:  topology.Policy{Name: s.scope.Policy(open.numbered + 1), ApplyTo: w.applyTo, Definition: w.settings},
		members: map[string]bool{},
	}
	s.ours = append(s.ours, policy)
	open.add(policy)
	return policy
}

// writes returns the steps for the policies that have changed since the last call.
func (s *policySet) writes() []Step {
	var steps []Step
	for i, policy := range slices.Concat(s.ours, s.others) {
		if !policy.changed {
			continue
		}
		step := Step{Action: DeletePolicy, For: policy.changedFor}
		if len(policy.members) > 0 {
			step.Action, policy.Pattern = PutPolicy, s.pattern(policy)
		}
		if i < len(s.ours) {
			policy.Priority = s.priority
		}
		written := policy.Policy
		step.Policy = &written
		if step.Action == PutPolicy || policy.onBroker {
			steps = append(steps, step)
		}
		policy.changed, policy.changedFor, policy.onBroker = false, nil, step.Action == PutPolicy
	}
	return steps
}

func (s *policySet) pattern(policy *sharedPolicy) string {
	names := make([]topology.Name, 0, len(policy.members))
	for name := range maps.Keys(policy.members) {
		stem := s.owners[name]
		if stem == "" {
			stem, _ = s.state.Tag(topology.QueueRef(name))
		}
		if stem == "" || !strings.HasPrefix(name, stem) {
			stem = name
		}
		names = append(names, topology.Name{Stem: stem, Suffix: name[len(stem):]})
	}
	return topology.PatternFor(names)
}
