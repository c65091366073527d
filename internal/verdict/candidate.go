package verdict

import (
	"reflect"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"dlxoperator.dev/dlx-operator/api/v1alpha1"
	"dlxoperator.dev/dlx-operator/internal/analysis"
	"dlxoperator.dev/dlx-operator/internal/compile"
	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/live"
	"dlxoperator.dev/dlx-operator/internal/plan"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// course is what is being tried for a queue.
type course int

const (
	followSpec course = iota
	keepApplied
	writeNothing
)

type candidate struct {
	resource *v1alpha1.BusinessQueue
	queue    string
	owner    layout.Owner
	// entitled is set when the queue's name is this resource's.
	entitled bool
	// applied is its own last mark. predecessor is that of a resource that is gone and whose queue it adopts.
	applied, predecessor *live.Mark
	desired              *live.Mark

	course  course
	intent  plan.Intent
	fault   *compile.Fault
	finding *analysis.Finding
}

func (c *candidate) target() *live.Mark {
	if c.entitled && c.intent.Goal == plan.Converge {
		return c.intent.Mark
	}
	return nil
}

// inForce returns the mark that describes the queue once the plan has run, or nil.
func (c *candidate) inForce() *live.Mark {
	if mark := c.target(); mark != nil {
		return mark
	}
	return c.applied
}

// blame records the first thing that was wrong.
func (c *candidate) blame(fault *compile.Fault) {
	if c.fault == nil {
		c.fault = fault
	}
}

// statusMark returns the copy of the mark in a queue's status, if it was made through the queue's present Secret.
func (d *decider) statusMark(queue *v1alpha1.BusinessQueue) *live.Mark {
	mark, err := layout.ParseMark(queue.Status.Applied)
	if err != nil || mark.Scope != layout.ScopeOf(d.Installation, queue.Secret().Namespace, queue.Secret().Name) ||
		mark.Owner != d.ownerOf(queue) || mark.Design.Queue != queue.BrokerName() {
		return nil
	}
	return &live.Mark{Mark: mark, Stored: queue.Status.Applied}
}

// reserveForNeighbours keeps the names of a broker that was emptied for those who had them.
func (d *decider) reserveForNeighbours() {
	for _, queue := range d.Neighbours {
		if queue.DeletionTimestamp == nil && d.State.Holder(queue.BrokerName()) == nil {
			if mark := d.statusMark(queue); mark != nil {
				d.claims.takeIfFree(mark)
			}
		}
	}
}

func (d *decider) ownerOf(queue *v1alpha1.BusinessQueue) layout.Owner {
	return layout.Owner{Installation: d.Installation, Namespace: queue.Namespace, Name: queue.Name}
}

// newCandidate finds out what the resource holds already. Holders come before all new claims.
func (d *decider) newCandidate(queue *v1alpha1.BusinessQueue) *candidate {
	c := &candidate{resource: queue, queue: queue.BrokerName(), owner: d.ownerOf(queue)}
	holder := d.State.Holder(c.queue)
	if holder != nil && holder.Owner != c.owner {
		return c
	}
	c.applied = holder
	if holder == nil || holder.Stored != queue.Status.Applied {
		// The status is ahead of a broker that was emptied or restored, and of a stale listing.
		if copied := d.statusMark(queue); copied != nil && (holder == nil || copied.Revision > holder.Revision) {
			c.applied = copied
		}
	}
	if c.applied != nil && holder == nil && !d.claims.takeIfFree(c.applied) {
		c.applied = nil
	}
	c.entitled = c.applied != nil
	return c
}

// propose picks the first course that the resource asks for.
func (d *decider) propose(c *candidate) {
	queue := c.resource
	c.intent = plan.Intent{Queue: c.queue, Goal: plan.Hold, Mark: c.applied}
	c.course = writeNothing
	if err := d.State.UnreadableMark(c.queue); err != nil {
		c.entitled = false
		c.blame(compile.Faultf(v1alpha1.ReasonConflict,
			"queue %q: %v: run the operator version that wrote it, or delete exchange %q and adopt the queue", c.queue, err, layout.Replay(c.queue)))
		return
	}
	if queue.DeletionTimestamp != nil {
		d.proposeRemoval(c)
		return
	}
	if !c.entitled {
		if c.blame(d.claimName(c)); c.fault != nil {
			return
		}
	}
	switch {
	case d.Failed[compile.Key(queue)] != nil:
		c.blame(d.Failed[compile.Key(queue)])
		c.intent.Goal = plan.Guard
	case queue.Paused() && !d.offline:
		c.blame(compile.Faultf(v1alpha1.ReasonPaused, "nothing is written or repaired: remove the annotation %s to resume", v1alpha1.AnnotationPaused))
	case d.State.Version.Known() && !d.State.Version.AtLeast(3, 13, 3):
		c.blame(compile.Faultf(v1alpha1.ReasonUnsupportedBroker,
			"RabbitMQ %s cannot route by a message's last death, which counts the retries: upgrade it to 3.13.3 or newer", d.State.Version))
	default:
		design, fault := d.Catalog.Queue(queue)
		if c.course = followSpec; fault != nil {
			c.fault, c.course = fault, keepApplied
			return
		}
		c.desired = d.markFor(c, design)
		d.claims.announce(c.desired)
	}
}

func (d *decider) proposeRemoval(c *candidate) {
	queue := c.resource
	// With no mark anywhere, an exchange may still be left from the way to one.
	c.entitled = c.entitled || d.claims.takeName(c)
	switch {
	case d.Failed[compile.Key(queue)] != nil:
		c.blame(d.Failed[compile.Key(queue)])
	case queue.Paused() && c.applied != nil && queue.Spec.DeletionPolicy != v1alpha1.DeletionPolicyRetain:
		c.blame(compile.Faultf(v1alpha1.ReasonPaused, "the deletion waits: remove the annotation %s to resume", v1alpha1.AnnotationPaused))
	case queue.Spec.DeletionPolicy == v1alpha1.DeletionPolicyDrain:
		c.intent.Goal = plan.Drain
	case queue.Spec.DeletionPolicy == v1alpha1.DeletionPolicyDelete:
		c.intent.Goal = plan.Delete
	}
}

// markFor returns the mark of a design, which is the applied one if nothing has changed.
func (d *decider) markFor(c *candidate, design layout.Design) *live.Mark {
	if d.State.Version.AtLeast(4, 3, 0) {
		// From 4.3 on, the ladder's own rejections count toward the limit.
		design.DeliveryLimit += int64(len(design.Retries))
	}
	mark := layout.Mark{Format: layout.Format, Owner: c.owner, Scope: d.scope, Design: design, Attempts: len(design.Retries)}
	last := c.applied
	if last == nil {
		last = c.predecessor
	}
	if last != nil {
		mark.Revision, mark.Attempts, mark.Arguments = last.Revision, max(mark.Attempts, last.Attempts), last.Arguments
	} else if found := d.State.Queue(c.queue); found != nil {
		mark.Arguments = adoptedArguments(found)
	}
	if found := d.State.Queue(c.queue); found != nil && len(mark.Arguments) > 0 {
		mark.Arguments = adoptedArguments(found) // It may have been declared anew, to be rid of one.
	}
	if last != nil {
		mark.Retired = d.retiredAdoptees(last, mark)
	}
	if c.applied != nil && reflect.DeepEqual(design.Bindings, c.applied.Design.Bindings) {
		mark.Found = c.applied.Found
	} else {
		mark.Found = d.foundBindings(c, design, last)
	}
	// The stored form decides, as it has no empty lists. Comparing the values first only saves encoding it.
	if c.applied != nil && (reflect.DeepEqual(mark, c.applied.Mark) || mark.String() == c.applied.Stored) {
		return c.applied
	}
	mark.Revision++
	return &live.Mark{Mark: mark, Stored: mark.String()}
}

// retiredAdoptees returns the adopted helper queues that still exist, and that the new mark has no use for.
func (d *decider) retiredAdoptees(last *live.Mark, mark layout.Mark) (names []string) {
	objects := sync.OnceValue(mark.Objects)
	note := func(name string) {
		if found := d.State.Queue(name); found != nil {
			if _, tagged := layout.MadeFor(found.Arguments); !tagged && !objects().Has(topology.QueueRef(name)) {
				names = append(names, name)
			}
		}
	}
	for _, name := range last.Retired {
		note(name)
	}
	for _, helper := range last.Objects().Queues[1:] {
		note(helper.Name)
	}
	return names
}

func adoptedArguments(queue *topology.Queue) topology.Arguments {
	var kept topology.Arguments
	for name, value := range queue.Arguments {
		if name == topology.ArgumentQueueType || name == topology.ArgumentSingleActiveConsumer {
			continue
		}
		if kept == nil {
			kept = topology.Arguments{}
		}
		kept[name] = value
	}
	return kept
}

// foundBindings returns the design's bindings that someone else made first.
func (d *decider) foundBindings(c *candidate, design layout.Design, last *live.Mark) []layout.Binding {
	made, foreign := map[topology.BindingID]bool{}, map[topology.BindingID]bool{}
	marks := d.State.Marks(c.queue)
	if last != nil {
		marks = append(slices.Clip(marks), last)
		for _, binding := range last.Found {
			foreign[binding.To(c.queue).ID()] = true
		}
	}
	for _, mark := range marks {
		for _, binding := range mark.Made() {
			made[binding.ID()] = true
		}
	}
	var found []layout.Binding
	for _, inbound := range design.Bindings {
		if binding := inbound.To(c.queue); foreign[binding.ID()] || !made[binding.ID()] && d.State.Bound(binding) {
			found = append(found, inbound)
		}
	}
	return found
}

// settle moves the candidate on until it is on a course that passes the checks of a single queue.
func (d *decider) settle(c *candidate) {
	if c.course == writeNothing {
		return
	}
	for ; c.course < writeNothing; c.course++ {
		mark := c.desired
		if c.course == keepApplied {
			mark = c.applied
		}
		// What was applied through another Secret is that one's to keep, or the two would fight over its policies.
		if mark == nil || mark.Scope != d.scope {
			continue
		}
		c.intent = plan.Intent{Queue: c.queue, Goal: plan.Converge, Mark: mark}
		fault := d.check(c, mark)
		if fault == nil {
			d.claims.take(mark)
			return
		}
		c.blame(fault)
	}
	c.intent = plan.Intent{Queue: c.queue, Goal: plan.Hold, Mark: c.applied}
}

// refuse moves the candidate to its next course, and reports whether that changes what is written.
func (d *decider) refuse(c *candidate, fault *compile.Fault, finding *analysis.Finding) bool {
	if c.fault == nil {
		c.fault, c.finding = fault, finding
	}
	before := c.target()
	if before == nil {
		return false
	}
	if c.course++; c.course == writeNothing {
		c.intent = plan.Intent{Queue: c.queue, Goal: plan.Hold, Mark: c.applied}
	}
	d.settle(c)
	return c.target() != before
}

func (d *decider) check(c *candidate, mark *live.Mark) *compile.Fault {
	checks := []func(*candidate, *live.Mark) *compile.Fault{d.checkDerivedNames, d.checkShapes}
	if c.course == followSpec {
		checks = append(checks, d.checkReach, d.checkSources, d.checkCompetitors)
	} else {
		checks = append(checks, d.checkTargetOwners)
	}
	for _, check := range append(checks, d.checkSafety) {
		if fault := check(c, mark); fault != nil {
			return fault
		}
	}
	d.noteUnproven(c, mark)
	return nil
}

// gone reports whether no resource stands behind a mark of this installation any more.
func (d *decider) gone(mark *live.Mark) bool {
	resource := d.Catalog.Queues[types.NamespacedName{Namespace: mark.Owner.Namespace, Name: mark.Owner.Name}]
	return resource == nil || resource.BrokerName() != mark.Design.Queue || string(resource.Spec.Vhost) != d.Unit.Vhost
}
