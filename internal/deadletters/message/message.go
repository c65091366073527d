// Package message is one dead letter: what its headers say about its failure, how it is filtered, shown and
// saved, and what is sent when it is replayed. It talks to no broker.
package message

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"dlxoperator.dev/dlx-operator/internal/layout"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

// Headers that a replay adds.
const (
	// HeaderReplays counts how often the message was replayed.
	HeaderReplays = "x-dlx-replay-count"
	// HeaderRun names the last replay, as the history has it.
	HeaderRun = "x-dlx-replay-run"
	// HeaderExchange keeps the exchange that the message was first published to.
	HeaderExchange = "x-dlx-original-exchange"
	// HeaderUserID keeps user_id, which the broker takes only from that very user.
	HeaderUserID = "x-dlx-original-user-id"
)

const headerDeath = "x-death"

// Causes beside the broker's four.
const (
	// Parked is a message that a consumer published to the park exchange.
	Parked topology.Cause = "parked"
	// Unknown is a message with no readable record of a failure.
	Unknown topology.Cause = "unknown"
)

// Causes lists every cause that a message can have.
func Causes() []topology.Cause {
	return append(topology.Causes[:len(topology.Causes):len(topology.Causes)], Parked, Unknown)
}

// Raw is a message as a queue holds it.
type Raw struct {
	// Source is that queue.
	Source string
	// Exchange and RoutingKey are those by which it got there.
	Exchange, RoutingKey string
	amqp.Publishing
}

// Delivered copies a delivery, so that it does not keep its channel alive.
func Delivered(source string, d *amqp.Delivery) Raw {
	// These count looks at the message, and are no part of it.
	delete(d.Headers, "x-delivery-count")
	delete(d.Headers, "x-acquired-count")
	return Raw{Source: source, Exchange: d.Exchange, RoutingKey: d.RoutingKey, Publishing: amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId,
		Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}}
}

// Death is one entry of x-death.
type Death struct {
	Queue                string
	Cause                topology.Cause
	Count                int64
	Exchange, RoutingKey string
	// Time is that of the first such death. The broker tells of no later one.
	Time time.Time
}

// Message is a dead letter with its failure worked out.
type Message struct {
	Raw
	// Origin is the queue that it failed in, or empty if nothing says so.
	Origin string
	Cause  topology.Cause
	// OriginalExchange and OriginalKey are those that it had before it failed.
	OriginalExchange, OriginalKey string
	// Attempts counts the rejections in Origin since the last replay.
	Attempts int64
	Replays  int64
	// First and Last are zero when they are not known. After retries, Last is when the last one began.
	First, Last time.Time
	// Deaths starts with the latest.
	Deaths []Death

	id *ID
}

// Read works out a message's failure. The owner is the business queue whose park exchange it came through or
// whose own dead-letter queue holds it, if there is one: a message that names no other queue is the owner's.
func Read(raw Raw, owner string) *Message {
	m := &Message{Raw: raw, Origin: owner, Cause: Unknown, OriginalExchange: raw.Exchange, OriginalKey: raw.RoutingKey}
	m.Deaths, m.Replays = deaths(raw.Headers), integer(raw.Headers[HeaderReplays])
	if owner != "" && raw.Exchange == layout.Park(owner) {
		m.Cause = Parked
	} else if last := lastFailure(m.Deaths, raw.Headers); last != nil {
		m.Origin, m.Cause, m.OriginalKey = last.Queue, last.Cause, last.RoutingKey
	}
	m.readDeaths()
	if exchange, kept := raw.Headers[HeaderExchange].(string); kept {
		m.OriginalExchange = exchange
	}
	return m
}

func (m *Message) readDeaths() {
	for _, death := range m.Deaths {
		if death.Time.After(m.Last) {
			m.Last = death.Time
		}
		if death.Queue != m.Origin {
			continue
		}
		if m.First.IsZero() || death.Time.Before(m.First) && !death.Time.IsZero() {
			m.First = death.Time
		}
		if death.Cause == topology.Rejected || death.Cause == topology.DeliveryLimit {
			m.Attempts += death.Count
		}
		m.OriginalKey = death.RoutingKey
	}
	// The oldest exchange that is not the operator's is the one that the application published to.
	for _, death := range slices.Backward(m.Deaths) {
		if !layout.IsShared(death.Exchange) && !strings.HasPrefix(death.Exchange, death.Queue+".attempt.") {
			m.OriginalExchange = death.Exchange
			break
		}
	}
}

// lastFailure looks past a relay queue, whose expiry is only the way to a new routing key.
func lastFailure(deaths []Death, headers amqp.Table) *Death {
	if len(deaths) == 0 {
		return nil
	}
	// RabbitMQ 3.13 may order x-death by the millisecond, so these headers settle ties.
	queue, _ := headers[topology.HeaderLastDeathQueue].(string)
	cause, _ := headers[topology.HeaderLastDeathReason].(string)
	last := &deaths[max(0, slices.IndexFunc(deaths, func(d Death) bool { return d.Queue == queue && string(d.Cause) == cause }))]
	if at := strings.LastIndex(last.Queue, ".relay."); at > 0 {
		if last.Exchange == layout.Park(last.Queue[:at]) {
			return &Death{Queue: last.Queue[:at], Cause: Parked, RoutingKey: last.RoutingKey}
		}
		if before := slices.IndexFunc(deaths, func(d Death) bool { return d.Queue == last.Queue[:at] }); before >= 0 {
			return &deaths[before]
		}
	}
	return last
}

// deaths leaves out what is not shaped as the broker writes it, since any publisher can set this header.
func deaths(headers amqp.Table) []Death {
	entries, _ := headers[headerDeath].([]any)
	all := make([]Death, 0, len(entries))
	for _, entry := range entries {
		table, _ := entry.(amqp.Table)
		queue, _ := table["queue"].(string)
		cause, _ := table["reason"].(string)
		keys, _ := table["routing-keys"].([]any)
		if queue == "" || len(keys) == 0 || !slices.Contains(topology.Causes[:], topology.Cause(cause)) {
			continue
		}
		death := Death{Queue: queue, Cause: topology.Cause(cause), Count: integer(table["count"])}
		death.Exchange, _ = table["exchange"].(string)
		death.RoutingKey, _ = keys[0].(string)
		if at, ok := table["time"].(time.Time); ok && at.Unix() > 0 && at.Year() < 9999 {
			death.Time = at.UTC()
		}
		if len(death.RoutingKey) <= topology.MaxShortString {
			all = append(all, death)
		}
	}
	return all
}

func integer(value any) int64 {
	switch n := value.(type) {
	case int64:
		return n
	case int32:
		return int64(n)
	case int16:
		return int64(n)
	case int8:
		return int64(n)
	case uint32:
		return int64(n)
	case uint16:
		return int64(n)
	case byte:
		return int64(n)
	default:
		return 0
	}
}

// TraceID is the trace's id from the headers of the usual tracers, or empty.
func (m *Message) TraceID() string {
	text := func(name string) string {
		if value := m.Headers[name]; value != nil {
			return HeaderText(value)
		}
		return ""
	}
	if parts := strings.Split(text("traceparent"), "-"); len(parts) >= 4 {
		return parts[1]
	}
	b3, _, _ := strings.Cut(text("b3"), "-")
	jaeger, _, _ := strings.Cut(text("uber-trace-id"), ":")
	return cmp.Or(b3, jaeger, text("X-B3-TraceId"), text("x-b3-traceid"), text("x-datadog-trace-id"), text("x-trace-id"),
		text("trace_id"), text("trace-id"), text("traceId"))
}

// Replay is what is published to send the message back. Without the broker's record of its deaths it gets a
// fresh set of attempts, and RabbitMQ 3.13 sees no cycle.
func (m *Message) Replay(run string) amqp.Publishing {
	again := m.Publishing
	again.Headers = make(amqp.Table, len(m.Headers))
	maps.Copy(again.Headers, m.Headers)
	maps.DeleteFunc(again.Headers, func(name string, _ any) bool { return isDeathHeader(name) })
	again.Headers[HeaderReplays], again.Headers[HeaderRun], again.Headers[HeaderExchange] = m.Replays+1, run, m.OriginalExchange
	if again.UserId != "" {
		again.Headers[HeaderUserID], again.UserId = again.UserId, ""
	}
	return again
}
