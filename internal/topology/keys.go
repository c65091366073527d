package topology

// MaxShortString is AMQP's limit, in bytes, on names, routing keys and most properties.
const MaxShortString = 255

// Keys of a policy definition. The queue argument of the same meaning has "x-" in front.
const (
	KeyMessageTTL           = "message-ttl"
	KeyMaxLength            = "max-length"
	KeyMaxLengthBytes       = "max-length-bytes"
	KeyOverflow             = "overflow"
	KeyExpires              = "expires"
	KeyDeliveryLimit        = "delivery-limit"
	KeyDeadLetterExchange   = "dead-letter-exchange"
	KeyDeadLetterRoutingKey = "dead-letter-routing-key"
	KeyDeadLetterStrategy   = "dead-letter-strategy"
	// KeyAlternateExchange is spelt the same as a policy key and as an exchange argument.
	KeyAlternateExchange = "alternate-exchange"
)

// Queue arguments that no policy can set.
const (
	ArgumentQueueType            = "x-queue-type"
	ArgumentSingleActiveConsumer = "x-single-active-consumer"
)

// Values of KeyOverflow and KeyDeadLetterStrategy.
const (
	RejectPublish = "reject-publish"
	DropHead      = "drop-head"
	AtLeastOnce   = "at-least-once"
)

// Cause is why the broker dead-letters a message.
type Cause string

// The causes, as x-death spells them.
const (
	Rejected      Cause = "rejected"
	Expired       Cause = "expired"
	MaxLen        Cause = "maxlen"
	DeliveryLimit Cause = "delivery_limit"
)

// Causes lists every cause.
var Causes = [...]Cause{Rejected, Expired, MaxLen, DeliveryLimit}

// Headers that the broker stamps on each dead letter.
const (
	HeaderLastDeathQueue    = "x-last-death-queue"
	HeaderLastDeathReason   = "x-last-death-reason"
	HeaderLastDeathExchange = "x-last-death-exchange"
)
