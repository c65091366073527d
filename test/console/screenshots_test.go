package console_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	amqp "github.com/rabbitmq/amqp091-go"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"dlxoperator.dev/dlx-operator/test/harness"
)

var screenshots = flag.String("screenshots", "", "folder for a picture of each page in each theme and width")

const shop = `
kind: RetryTier
metadata: {name: fast}
spec: {delay: 100ms, attempts: 2, multiplier: 3}
---
kind: RetryTier
metadata: {name: slow}
spec: {delay: 10m}
---
kind: DeadLetterPolicy
metadata: {name: standard}
spec:
  retryTiers: [fast]
  routes: [{reasons: [expired], deadLetterQueue: {suffix: expired}}]
---
kind: DeadLetterPolicy
metadata: {name: patient}
spec: {retryTiers: [slow]}
---
kind: DeadLetterPolicy
metadata: {name: legacy}
spec: {deadLetterExchange: {name: legacy.dlx}}
---
kind: BusinessQueue
metadata: {name: invoices}
spec: {deadLetterPolicyRef: {name: patient}}
---
kind: BusinessQueue
metadata: {name: emails}
spec: {maxLength: 50}
---
kind: BusinessQueue
metadata: {name: shipments}
spec: {deadLetterPolicyRef: {name: legacy}}
---
kind: BusinessQueue
metadata: {name: refunds}
spec: {deadLetterPolicyRef: {name: standrad}}
---` + orders + "  deadLetterPolicyRef: {name: standard}"

// troubledShop has a backlog, retries, a queue near its cap, a dead end and a missing policy.
func troubledShop(t *testing.T) *harness.Team {
	team := servers.NewTeam(t)
	team.Namespace = "shop"
	harness.Check(t, client.IgnoreAlreadyExists(team.Kube.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: team.Namespace}})))
	team.PutSecret("rabbitmq", team.SecretData())
	channel := team.Channel()
	harness.Check(t, channel.ExchangeDeclare("legacy.dlx", "fanout", true, false, false, false, nil))
	harness.Must(channel.QueueDeclare("legacy.dead", true, false, false, false, nil))(t)
	harness.Check(t, channel.QueueBind("legacy.dead", "", "legacy.dlx", false, nil))
	team.Apply(shop)
	team.WaitReady("orders", "invoices", "emails", "shipments")
	harness.Check(t, channel.QueueUnbind("legacy.dead", "", "legacy.dlx", nil))
	team.TryPublish(channel, "orders.park", "order.imported", amqp.Publishing{Body: []byte("\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03\xabV*(\xcaO)M.Q\xb2R")})
	team.Fail("shop", "orders", 128, 3, order)
	team.Fail("", "invoices", 12, 1, func(int) (string, amqp.Publishing) { return "invoices", amqp.Publishing{} })
	team.Publish(channel, "", "emails", strings.Fields(strings.Repeat("mail ", 44))...)
	for _, queue := range []string{"orders", "invoices", "shipments"} {
		team.Consume(channel, queue)
	}
	team.WaitDepth(channel, "orders.dlq", 129)
	return team
}

func TestEveryPageFitsANarrowWindow(t *testing.T) {
	t.Parallel()
	team := troubledShop(t)
	c, b := start(t, team.Plugin("ui")), openBrowser(t)
	queue := queuePath(team, "orders")
	b.open(c.url)
	b.sees(".board", "near its cap", "ReferenceNotFound", "129", "backlog over threshold")
	b.look("board")
	b.open(c.at(queue))
	b.sees("#picture", "orders.retry.2.300ms", "expired after 300ms", "129 in queue")
	b.look("route")
	b.open(c.at(queuePath(team, "shipments")))
	b.sees("#picture", "dead end", "legacy.dlx")
	b.look("dead-end")
	b.open(c.at(queue + "/record"))
	b.sees("#part", "Nothing on record")
	b.look("empty")

	b.open(c.at(queue + "/letters"))
	b.click(".letters > li:nth-child(1) summary")
	b.sees(".letter pre", "1f 8b 08")
	b.look("binary")
	b.click(".letters > li:nth-child(1) summary")
	b.click(".letters > li:nth-child(3) summary")
	b.click(".letters > li:nth-child(3) > input")
	b.look("letters")
	b.click("#discard-selection")
	b.sees("dialog", "Discard 1")
	b.look("confirm")
	b.press("a test order\r")
	b.sees("dialog", "Discarded 1")
	b.look("done")
	b.click("#close")
	b.sees("#summary", "128") // Closing reloads the list, and with it the button.
	b.click("#more")
	b.sees("#summary", "128 dead letters")
	b.fill("group-by", "header")
	b.fill("group-header", "tenant")
	b.click("#load")
	b.sees(".groups", "acme", "(not set)")
	b.look("groups")
	b.click("#record-tab")
	b.sees("#part", "a test order")
	b.look("record")
	b.open(c.at(queuePath(team, "refunds") + "/letters"))
	b.sees("#part", "nothing on the broker yet", "standrad")
	b.look("error")
	b.open(c.at(queuePath(team, "ordres")))
	b.sees("main", "did you mean orders")
	b.look("not-found")
}

func TestACycleIsMarkedWithItsWitness(t *testing.T) {
	t.Parallel()
	team := servers.NewTeam(t)
	channel := team.Channel()
	harness.Check(t, channel.ExchangeDeclare("dlx", "fanout", true, false, false, false, nil))
	harness.Must(channel.QueueDeclare("holding", true, false, false, false, amqp.Table{"x-message-ttl": 5000, "x-dead-letter-exchange": "back"}))(t)
	harness.Check(t, channel.ExchangeDeclare("back", "fanout", true, false, false, false, nil))
	harness.Check(t, channel.QueueBind("holding", "", "dlx", false, nil))
	team.Apply("kind: DeadLetterPolicy\nmetadata: {name: p}\nspec: {deadLetterExchange: {name: dlx}}\n---" + orders + "  deadLetterPolicyRef: {name: p}")
	team.WaitReady("orders")
	harness.Check(t, channel.QueueBind("orders", "", "back", false, nil))
	b := openBrowser(t)
	b.open(start(t, team.Plugin("ui")).at(queuePath(team, "orders")))
	b.sees(".way.broken", "via dlx", "expired after 5s via back", "(cycle)")
	b.sees(".alert.critical", "DeadLetterCycle", "holding")
	b.look("cycle")
}

// look fails on a page that scrolls sideways, and takes its pictures if they are wanted.
func (b tab) look(name string) {
	b.t.Helper()
	for _, window := range []struct {
		name          string
		width, height int64
	}{{"narrow", 380, 900}, {"wide", 1280, 900}} {
		var spill int
		b.run(chromedp.EmulateViewport(window.width, window.height),
			chromedp.Evaluate(`scrollTo(0, 0), document.documentElement.scrollWidth - document.documentElement.clientWidth`, &spill))
		if spill > 0 {
			b.t.Errorf("%s is %d px too wide for a %s window", name, spill, window.name)
		}
		for _, theme := range []string{"dark", "light"} {
			if *screenshots == "" {
				break
			}
			var picture []byte
			b.run(emulation.SetEmulatedMedia().WithFeatures([]*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}), chromedp.CaptureScreenshot(&picture))
			harness.Check(b.t, os.WriteFile(filepath.Join(*screenshots, name+"-"+window.name+"-"+theme+".png"), picture, 0o600))
		}
	}
}
