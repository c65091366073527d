package compile

import (
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/api/v1alpha1"
	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// Queue returns the design of a BusinessQueue.
func (c *Catalog) Queue(queue *v1alpha1.BusinessQueue) (layout.Design, *Fault) {
	design, policyFault := c.failureRoute(queue)
	design.Queue, design.Type, design.Ordered = queue.BrokerName(), topology.QueueType(queue.Spec.Type), queue.Spec.Ordered

	// The queue's own faults come first: they stall, while a missing reference may be on its way.
	var fault *Fault
	if design.Limits, fault = limits("spec", queue.Spec.Limits); fault != nil {
		return design, fault
	}
	if design.Bindings, fault = bindings(queue.Spec.Bindings); fault != nil {
		return design, fault
	}
	if policyFault != nil {
		return design, policyFault
	}
	return design, combinationFault(queue, design)
}

func (c *Catalog) failureRoute(queue *v1alpha1.BusinessQueue) (layout.Design, *Fault) {
	ref := queue.Spec.DeadLetterPolicyRef
	if ref == nil {
		return c.Policy(&v1alpha1.DeadLetterPolicy{})
	}
	policy := c.PolicyOf(queue)
	if policy == nil {
		return layout.Design{}, Faultf(v1alpha1.ReasonReferenceNotFound,
			"spec.deadLetterPolicyRef: there is no DeadLetterPolicy %q in namespace %q: create it, or correct the name", ref.Name, queue.Namespace)
	}
	design, fault := c.Policy(policy)
	if fault != nil {
		return design, fault.within(v1alpha1.KindDeadLetterPolicy, policy.Name)
	}
	for i, route := range policy.Spec.Routes {
		if route.QueueRef == nil {
			continue
		}
		if target := c.Queues[sibling(policy, route.QueueRef.Name)]; target.Secret() != queue.Secret() || target.Spec.Vhost != queue.Spec.Vhost {
			return design, Faultf(v1alpha1.ReasonInvalidSpec,
				"DeadLetterPolicy %q: spec.routes[%d].queueRef: BusinessQueue %q is on another connection or vhost, "+
					"where dead letters cannot go: name a queue with the same connectionRef and vhost", policy.Name, i, target.Name)
		}
	}
	return design, nil
}

func bindings(specs []v1alpha1.Binding) ([]layout.Binding, *Fault) {
	var result []layout.Binding
	types := map[v1alpha1.BrokerText]string{}
	for i, spec := range specs {
		binding := layout.Binding{Exchange: string(spec.Exchange), ExchangeType: spec.ExchangeType, RoutingKey: string(spec.RoutingKey)}
		if earlier := types[spec.Exchange]; earlier != "" && spec.ExchangeType != "" && earlier != spec.ExchangeType {
			return nil, Faultf(v1alpha1.ReasonInvalidSpec,
				"spec.bindings[%d].exchangeType: an earlier binding makes exchange %q a %s exchange: give both the same type", i, spec.Exchange, earlier)
		} else if earlier == "" {
			types[spec.Exchange] = spec.ExchangeType
		}
		if len(spec.Headers) > 0 && spec.ExchangeType != "" && spec.ExchangeType != topology.Headers {
			return nil, Faultf(v1alpha1.ReasonInvalidSpec,
				"spec.bindings[%d].headers: a %s exchange ignores headers: remove them, or use a headers exchange", i, spec.ExchangeType)
		}
		for name, value := range spec.Headers {
			if len(name) > topology.MaxShortString {
				return nil, Faultf(v1alpha1.ReasonInvalidSpec,
					"spec.bindings[%d].headers: a header's name can have at most %d bytes: shorten it", i, topology.MaxShortString)
			}
			if binding.Headers == nil {
				binding.Headers = make(map[string]string, len(spec.Headers))
			}
			binding.Headers[name] = string(value)
		}
		// The broker makes the amq.* exchanges itself and lets nobody else.
		if strings.HasPrefix(binding.Exchange, "amq.") {
			binding.ExchangeType = ""
		}
		result = append(result, binding)
	}
	return result, nil
}

// combinationFault finds what is wrong only with this queue and this policy together.
func combinationFault(queue *v1alpha1.BusinessQueue, design layout.Design) *Fault {
	if design.Ordered && len(design.Retries) > 0 {
		return Faultf(v1alpha1.ReasonInvalidSpec,
			"spec.ordered: DeadLetterPolicy %q has retryTiers, and a retried message comes back out of order: "+
				"use a policy with no retryTiers, and let the consumer requeue up to deliveryLimit", queue.Spec.DeadLetterPolicyRef.Name)
	}
	if design.Limits.Capped() && slices.ContainsFunc(design.Retries, func(r layout.Retry) bool { return r.MaxLength > 0 }) {
		return Faultf(v1alpha1.ReasonInvalidSpec,
			"spec.maxLength: both the queue and a RetryTier of DeadLetterPolicy %q have a length limit, and when both are full "+
				"each waits for the other for ever: remove one of the limits", queue.Spec.DeadLetterPolicyRef.Name)
	}
	return nil
}
