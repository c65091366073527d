package inspect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"dlxoperator.dev/dlx-operator/api/v1alpha1"
	"dlxoperator.dev/dlx-operator/internal/analysis"
	"dlxoperator.dev/dlx-operator/internal/compile"
	"dlxoperator.dev/dlx-operator/internal/input"
	"dlxoperator.dev/dlx-operator/internal/verdict"
)

// The codes that check adds to those of the analyser and to the reasons of the Ready condition.
const (
	codeUnknownField      analysis.Code = "UnknownField"
	codeDuplicateResource analysis.Code = "DuplicateResource"
	codeRefusedByBroker   analysis.Code = "RefusedByBroker"
	codeStatusWarning     analysis.Code = "StatusWarning"
)

// finding is a finding with its place in the input.
type finding struct {
	analysis.Finding
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
}

type findings struct {
	in   *input.Input
	list []finding
}

func (f *findings) add(found analysis.Finding, at input.Position) {
	if found.Queues == nil {
		found.Queues = []string{}
	}
	f.list = append(f.list, finding{found, at.File, at.Line})
}

// check returns all findings about the input, in the order of the files.
func check(in *input.Input) []finding {
	f, catalog := &findings{in: in, list: []finding{}}, in.Catalog()
	f.addProblems()
	for _, tier := range in.Tiers {
		_, fault := compile.Tier(tier)
		f.addFault(fault, v1alpha1.KindRetryTier, tier, analysis.Finding{})
	}
	for _, policy := range in.Policies {
		_, fault := catalog.Policy(policy)
		f.addFault(fault, v1alpha1.KindDeadLetterPolicy, policy, analysis.Finding{})
	}
	for _, s := range judge(in, catalog) {
		f.addSite(s)
	}
	slices.SortStableFunc(f.list, func(a, b finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return f.list
}

func (f *findings) addProblems() {
	for _, p := range f.in.Problems {
		found := analysis.Finding{Code: analysis.Code(v1alpha1.ReasonInvalidSpec), Severity: analysis.Error, Vhost: p.Vhost, Message: p.Message}
		switch p.Kind {
		case input.Misspelt:
			found.Code, found.Severity = codeUnknownField, analysis.Warning
		case input.Duplicate:
			found.Code, found.Severity = codeDuplicateResource, analysis.Warning
		case input.Refused:
			found.Code, found.Severity = codeRefusedByBroker, analysis.Warning
		default:
		}
		if p.Queue != "" {
			found.Queues = []string{p.Queue}
		}
		f.add(found, p.Position)
	}
}

// addFault adds a fault of one resource. One that the rest of a commit may mend is a warning, as it is on admission.
func (f *findings) addFault(fault *compile.Fault, kind string, resource compile.Resource, found analysis.Finding) {
	if fault == nil {
		return
	}
	found.Code, found.Severity = analysis.Code(fault.Reason), analysis.Warning
	if fault.Reason.Stalls() {
		found.Severity = analysis.Error
	}
	found.Message = fmt.Sprintf("%s %s: %s", kind, compile.Key(resource), fault.Message)
	field := regexp.MustCompile(`^spec[.\w\[\]]*`).FindString(fault.Message)
	f.add(found, f.in.Position(kind, resource.GetNamespace(), resource.GetName(), field))
}

func (f *findings) addSite(s *site) {
	resources := s.resources()
	if len(s.decisions) == 0 {
		routes := analysis.Analyse(s.proposed())
		f.list = slices.Grow(f.list, len(routes))
		for _, found := range routes {
			f.add(found, f.position(s, resources, found))
		}
	}
	_, all := s.proposed()
	for _, decision := range s.decisions {
		reported := map[string]bool{}
		for _, found := range decision.Findings {
			reported[found.Message] = true
		}
		for _, found := range proposedFindings(decision, all) {
			// Each decision sees the whole vhost, and speaks for its own queues. The last speaks for the foreign ones.
			if touches(found, decision.ProposedManaged) || decision == s.latest() && !touches(found, all.Managed) {
				f.add(found, f.position(s, resources, found))
			}
		}
		for _, outcome := range decision.Outcomes {
			f.addOutcome(outcome, reported)
		}
	}
}

// proposedFindings returns the faults of what the input asks for. Those of what is left once some of it is refused
// would be mere after-effects.
func proposedFindings(decision *verdict.Result, options analysis.Options) []analysis.Finding {
	if decision.Proposed == decision.Projected {
		return decision.Findings
	}
	options.Managed = decision.ProposedManaged
	list, listed := analysis.Analyse(decision.Proposed, options), map[string]bool{}
	for _, found := range list {
		listed[found.Message] = true
	}
	for _, outcome := range decision.Outcomes {
		if found := outcome.Finding; found != nil && !listed[found.Message] {
			listed[found.Message], list = true, append(list, *found)
		}
	}
	return list
}

func touches(found analysis.Finding, managed map[string]analysis.Managed) bool {
	return slices.ContainsFunc(found.Queues, func(name string) bool { return managed[name].BusinessQueue != "" })
}

func (f *findings) addOutcome(outcome verdict.Outcome, reported map[string]bool) {
	queue := outcome.Resource
	about := analysis.Finding{Vhost: string(queue.Spec.Vhost), Queues: []string{queue.BrokerName()}}
	if outcome.Fault != nil && !reported[outcome.Fault.Message] {
		f.addFault(outcome.Fault, v1alpha1.KindBusinessQueue, queue, about)
	}
	if outcome.Fault != nil || outcome.Target == nil {
		return
	}
	// A lossy choice is written out in the manifest, so it is no news.
	chosen := verdict.LossyChoices(outcome.Target.Design, queue.Spec.DeletionPolicy)
	for _, warning := range outcome.Warnings {
		if !reported[warning] && !slices.Contains(chosen, warning) {
			f.addFault(&compile.Fault{Reason: v1alpha1.Reason(codeStatusWarning), Message: warning}, v1alpha1.KindBusinessQueue, queue, about)
		}
	}
}

// position prefers a manifest to an export, and the start of the path to the other queues.
func (f *findings) position(s *site, resources map[string]*v1alpha1.BusinessQueue, found analysis.Finding) input.Position {
	names := found.Queues
	if len(found.Path) > 0 {
		names = slices.Concat([]string{found.Path[0].From}, names)
	}
	if found.Policy != "" && s.export != nil && s.export.PolicyPosition(found.Policy).File != "" {
		return s.export.PolicyPosition(found.Policy)
	}
	for _, name := range names {
		if queue := resources[name]; queue != nil {
			field := ""
			if queue.Spec.DeadLetterPolicyRef != nil {
				field = "spec.deadLetterPolicyRef"
			}
			return f.in.Position(v1alpha1.KindBusinessQueue, queue.Namespace, queue.Name, field)
		}
	}
	for _, name := range names {
		if s.export != nil && s.export.QueuePosition(name).File != "" {
			return s.export.QueuePosition(name)
		}
	}
	return input.Position{}
}
