package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// cause is an index into topology.Causes.
type cause uint8

const (
	rejected cause = iota
	expired
	maxLen
	deliveryLimit
)

// queue has first what each step of a search reads.
type queue struct {
	deadLetterExchange *node
	// newKey is the dead-letter routing key, or nil when messages keep theirs.
	newKey  *keySet
	managed bool
	// unsure is set when a policy that cannot be modelled may change its settings.
	unsure                bool
	atLeastOnce, cutShort bool
	loopState
	// causes are those that can fire, the likeliest first.
	causes    []cause
	ownCauses [len(topology.Causes)]cause

	role Managed
	ttl  topology.Value
	// routedBy is the policy that sets the dead-letter exchange, if no argument does.
	routedBy *topology.Policy
	// arrivals are kept only for a queue whose dead letters are followed.
	arrivals []spot
}

// businessName is the name under which people know the queue's dead letters.
func (q *node) businessName() string {
	if q.role.Transit {
		return cmp.Or(q.role.BusinessQueue, q.name)
	}
	return q.name
}

func (n *network) addQueues(queues []topology.Queue, policies *policies) {
	var foreign []*node
	for _, declared := range byName(func(q *topology.Queue) string { return q.Name }, queues) {
		q := n.queueNamed(declared.Name)
		q.missing = false
		if q.role, q.managed = n.options.Managed[q.name]; q.managed {
			n.queues = append(n.queues, q)
		} else {
			foreign = append(foreign, q)
		}
		if declared.Type != topology.Stream {
			var settings topology.Arguments
			settings, q.routedBy, q.unsure = policies.forQueue(declared)
			n.configure(q, declared, settings)
		}
	}
	n.queues = append(n.queues, foreign...)
}

func (n *network) configure(q *node, declared *topology.Queue, settings topology.Arguments) {
	quorum := declared.Type == topology.Quorum
	overflow, _ := settings[topology.KeyOverflow].AsText()
	strategy, _ := settings[topology.KeyDeadLetterStrategy].AsText()
	q.ttl = settings[topology.KeyMessageTTL]
	q.causes = n.causesOf(q, quorum, settings)

	name, ok := settings[topology.KeyDeadLetterExchange].AsText()
	if !ok {
		n.reportDrops(q, settings)
		return
	}
	q.deadLetterExchange, n.defaultInUse = n.exchangeNamed(name), n.defaultInUse || name == ""
	q.deadLetterExchange.receivesDeadLetters = true
	if key, ok := settings[topology.KeyDeadLetterRoutingKey].AsText(); ok {
		q.newKey = n.key(key)
	}
	q.atLeastOnce = quorum && strategy == topology.AtLeastOnce && overflow == topology.RejectPublish

	asked := strategy == topology.AtLeastOnce || declared.Arguments["x-"+topology.KeyDeadLetterStrategy] == topology.Text(topology.AtLeastOnce)
	if asked && !q.atLeastOnce {
		why := fmt.Sprintf("its overflow is %s. Set overflow to reject-publish", Shown(cmp.Or(overflow, topology.DropHead)))
		if !quorum {
			why = "only quorum queues offer it. Move to a quorum queue"
		}
		n.report(Finding{Code: AtLeastOnceFallback, Severity: Warning, Queues: []string{q.name}, Message: fmt.Sprintf(
			"%s asks for at-least-once dead-lettering but gets at-most-once, which can lose dead letters: %s.", Shown(q.name), why)})
	}
}

func (n *network) causesOf(q *node, quorum bool, settings topology.Arguments) []cause {
	causes := q.ownCauses[:0]
	if q.ttl.Present() {
		causes = append(causes, expired)
	}
	if !q.role.Transit {
		causes = append(causes, rejected)
	}
	capped := settings[topology.KeyMaxLength].Present() || settings[topology.KeyMaxLengthBytes].Present()
	if capped && settings[topology.KeyOverflow] != topology.Text(topology.RejectPublish) {
		causes = append(causes, maxLen)
	}
	business := q.managed && !q.role.Transit && !q.role.Terminal
	if quorum && !q.role.Transit && (business || n.limitsDeliveries(settings[topology.KeyDeliveryLimit])) {
		causes = append(causes, deliveryLimit)
	}
	if business && !q.ttl.Present() {
		causes = append(causes, expired) // A publisher may set a TTL on the message.
	}
	return causes
}

func (n *network) limitsDeliveries(setting topology.Value) bool {
	limit, isNumber := setting.AsInt()
	switch {
	case !setting.Present():
		return n.version.AtLeast(4, 0, 0)
	case isNumber && limit < 0: // Before 4.0 that drops a message on its first requeue.
		return n.version.Known() && !n.version.AtLeast(4, 0, 0)
	default:
		return limit < layout.UnlimitedDeliveries
	}
}

// reportDrops warns of the limits of a queue that has no dead-letter exchange.
func (n *network) reportDrops(q *node, settings topology.Arguments) {
	if q.role.Terminal || q.unsure {
		return
	}
	var losses []string
	if slices.Contains(q.causes, expired) && q.ttl.Present() {
		losses = append(losses, "outlive its TTL of "+ttlText(q.ttl))
	}
	if slices.Contains(q.causes, maxLen) {
		losses = append(losses, "overflow its length limit")
	}
	if slices.Contains(q.causes, deliveryLimit) {
		limit := fmt.Sprintf("the default delivery limit of %d", topology.DefaultDeliveryLimit)
		if set := settings[topology.KeyDeliveryLimit]; set.Present() {
			limit = "its delivery limit of " + clip(set.String())
		}
		losses = append(losses, "pass "+limit)
	}
	if len(losses) > 0 {
		n.report(Finding{Code: NoDeadLetterExchange, Severity: Warning, Queues: []string{q.name}, Message: fmt.Sprintf(
			"%s has no dead-letter exchange, so the broker drops the messages that %s. Unless that is meant, give it "+
				"a dead-letter-exchange that leads to a queue.", Shown(q.name), strings.Join(losses, " or "))})
	}
}

func ttlText(ttl topology.Value) string {
	if millis, ok := ttl.AsInt(); ok && millis >= 0 {
		return layout.Millis(millis).String()
	}
	return clip(ttl.String())
}
