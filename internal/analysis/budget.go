package analysis

import "fmt"

// The search is bounded by counted steps, not by time, so that a result never depends on the machine. Each
// question about a queue has steps of its own, and may use half of what is left of a reserve that all share.
const (
	stepsPerQuestion = 400
	stepsPerArrival  = 40
	// stepsPerFlow is for each set of messages that is expected to reach a queue, while those are listed.
	stepsPerFlow = 130
	// managedFactor pays for the routers that each cause passes.
	managedFactor = 25
	// Once manyCutShort questions have been cut short, one about a foreign queue has only fewSteps of its own.
	manyCutShort = 500
	fewSteps     = 150
	leastReserve = 3_000_000
	// reservePerObject is for each queue and binding.
	reservePerObject = 40
)

// What is kept costs more than what is only looked at, which bounds memory too.
const (
	costOfState = 8
	costOfSet   = 32
)

// budget has withheld steps while a part of a search is on a ration.
type budget struct {
	left, withheld, reserve int
	// limit is the reserve at the start, and cutShort counts the questions that ran out of steps.
	limit, cutShort int
}

func newBudget(objects int) budget {
	limit := max(leastReserve, reservePerObject*objects)
	return budget{reserve: limit, limit: limit}
}

func (b *budget) spend(steps int) bool {
	b.left -= steps
	return b.left >= 0
}

func (b *budget) giveUp() { b.left = -1 }

func (b *budget) exhausted() bool { return b.left < 0 }

// within runs one question on steps of its own and half of the reserve, and reports whether that was enough.
func (b *budget) within(own int, question func()) bool { return b.drawing(own, &b.reserve, question) }

// drawing is within for any pool of steps.
func (b *budget) drawing(own int, pool *int, question func()) bool {
	share := *pool / 2
	b.left = own + share
	question()
	*pool = max(0, *pool-share+min(share, max(b.left, 0)))
	return !b.exhausted()
}

// invest pays for work that serves later questions too, from the reserve while that lasts.
func (b *budget) invest(steps int) bool {
	if b.reserve -= steps; b.reserve >= 0 {
		return true
	}
	b.reserve = 0
	return b.spend(steps)
}

// rationed lets a part of a question use so many of the steps that are left.
func (b *budget) rationed(steps int, part func()) {
	b.withhold(max(0, b.left-steps))
	part()
	b.withhold(-b.withheld)
}

// unrationed lifts the ration for work that could not be taken up again.
func (b *budget) unrationed(work func()) {
	withheld := b.withheld
	b.withhold(-withheld)
	work()
	b.withhold(withheld)
}

// endTurn ends the ration early.
func (b *budget) endTurn() { b.withhold(max(0, b.left+1)) }

func (b *budget) withhold(steps int) { b.left, b.withheld = b.left-steps, b.withheld+steps }

func (n *network) allowance(q *node) int {
	steps := stepsPerQuestion + stepsPerArrival*len(q.arrivals)
	switch {
	case q.managed:
		return managedFactor * steps
	case n.cutShort >= manyCutShort:
		return fewSteps
	default:
		return steps
	}
}

// ask runs one question about a queue, and notes the queue if it is cut short.
func (n *network) ask(q *node, question func()) {
	if !n.within(n.allowance(q), question) {
		q.cutShort = true
		n.cutShort++
	}
}

func (n *network) reportLimits() {
	cutShort := map[Severity][]string{}
	for _, q := range n.queues {
		switch {
		case q.cutShort && q.managed:
			cutShort[Error] = append(cutShort[Error], q.businessName())
		case q.cutShort:
			cutShort[Warning] = append(cutShort[Warning], q.name)
		}
	}
	for severity, queues := range cutShort {
		n.report(Finding{Code: AnalysisLimit, Severity: severity, Queues: queues, Message: fmt.Sprintf(
			"The search reached its limit of %d steps for this vhost, so a loop or dead end of %s "+
				"may have been missed. Too many bindings overlap on the way: give the queues a dead-letter routing key, "+
				"or a dead-letter exchange that does not lead back to them.", n.limit, nameList(queues))})
	}
}
