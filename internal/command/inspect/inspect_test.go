package inspect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"dlxoperator.dev/dlx-operator/internal/analysis"
	"dlxoperator.dev/dlx-operator/internal/command"
	"dlxoperator.dev/dlx-operator/internal/golden"
	"dlxoperator.dev/dlx-operator/internal/input"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

func execute(stdin io.Reader, out io.Writer, args ...string) (code int) {
	root := &cobra.Command{}
	root.AddCommand(NewCheck(), NewGraph())
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(out)
	root.SetErr(out)
	err := root.Execute()
	if exit, ok := errors.AsType[*command.ExitError](err); ok {
		code, err = exit.Code, exit.Err
	}
	if err != nil {
		fmt.Fprintln(out, "error:", err)
	}
	return code
}

func TestOutputAndExitCodes(t *testing.T) {
	t.Chdir("testdata")
	for file, runs := range map[string][]struct {
		args string
		code int
	}{
		"check.golden": {
			{"check shop.yaml", 0}, {"check shop.yaml --strict", 1}, {"check faults.yaml", 1}, {"check audit.json", 1},
			{"check shop.yaml audit.json", 1}, {"check audit.json -o json", 1}, {"check shop.yaml -o sarif", 0},
			{"check", 2}, {"check -", 2}, {"check absent.yaml shop.yaml", 2}, {"check shop.yaml -o xml", 2}, {"check --strikt", 2},
		},
		"graph.golden": {
			{"graph shop.yaml", 0}, {"graph faults.yaml", 0}, {"graph shop.yaml --queue timeouts", 0},
			{"graph shop.yaml audit.json --queue orders", 0}, {"graph shop.yaml audit.json -o mermaid", 0},
			{"graph shop.yaml audit.json -o dot", 0}, {"graph shop.yaml --queue absent", 2}, {"graph shop.yaml --vhost other", 2},
		},
	} {
		var out bytes.Buffer
		for _, run := range runs {
			fmt.Fprintf(&out, "$ %s\n", run.args)
			if code := execute(strings.NewReader(""), &out, strings.Fields(run.args)...); code != run.code {
				t.Errorf("%s exits %d, not %d", run.args, code, run.code)
			}
			out.WriteString("\n")
		}
		golden.Check(t, file, out.String())
	}
}

// applied returns an export of the broker after the shop's manifests were applied.
func applied(t *testing.T, change func(*topology.Topology)) io.Reader {
	t.Helper()
	in := input.Read([]string{"testdata/shop.yaml", "-"}, strings.NewReader(`{"exchanges": [{"name": "audit", "type": "fanout"}],
		"queues": [{"name": "log"}], "bindings": [{"source": "audit", "destination": "log"}]}`))
	projected := judge(in, in.Catalog())[0].latest().Projected
	change(projected)
	text, err := json.Marshal(projected)
	if err != nil {
		t.Fatal(err)
	}
	return bytes.NewReader(text)
}

func TestAnExportOfOurOwnQueuesIsClean(t *testing.T) {
	for name, change := range map[string]func(*topology.Topology){
		"the management API's": func(*topology.Topology) {},
		"rabbitmqctl's": func(export *topology.Topology) {
			export.Exchanges = slices.DeleteFunc(export.Exchanges, func(e topology.Exchange) bool { return e.Internal })
		},
	} {
		for _, args := range []string{"check - --strict -o json", "check - testdata/shop.yaml --strict -o json"} {
			var out bytes.Buffer
			if code := execute(applied(t, change), &out, strings.Fields(args)...); code != 0 || !strings.Contains(out.String(), `"findings": []`) {
				t.Errorf("%s export: %s exits %d:\n%s", name, args, code, &out)
			}
		}
	}
}

func TestALoopAcrossNamespacesIsFoundWithAnExport(t *testing.T) {
	var text strings.Builder
	for _, pair := range [][2]string{{"a", "b"}, {"b", "a"}} {
		fmt.Fprintf(&text, `---
{apiVersion: dlxoperator.dev/v1alpha1, kind: DeadLetterPolicy, metadata: {name: p, namespace: %[1]s}, spec: {deadLetterExchange: {name: %[2]s}}}
---
{apiVersion: dlxoperator.dev/v1alpha1, kind: BusinessQueue, metadata: {name: %[1]s, namespace: %[1]s},
 spec: {deadLetterPolicyRef: {name: p}, bindings: [{exchange: %[1]s}]}}
`, pair[0], pair[1])
	}
	text.WriteString(`---
{"exchanges": [{"name": "a", "type": "fanout"}, {"name": "b", "type": "fanout"}], "queues": [{"name": "log"}],
 "bindings": [{"source": "a", "destination": "log"}, {"source": "b", "destination": "log"}]}`)
	var out bytes.Buffer
	if code := execute(strings.NewReader(text.String()), &out, "check", "-"); code != 1 || !strings.Contains(out.String(), "b -> a -> b") {
		t.Errorf("exits %d:\n%s", code, &out)
	}
}

func TestATerminalIsSentNoControlCharacters(t *testing.T) {
	const export = `{"queues": [{"name": "\u001b[2J", "vhost": "\u0007", "arguments": {"x-dead-letter-exchange": "\u009b", "x-mesage-ttl\u001b": 1}}]}`
	for _, args := range []string{"check -", "graph -", "graph - -o dot", "graph - -o mermaid"} {
		var out bytes.Buffer
		execute(strings.NewReader(export), &out, strings.Fields(args)...)
		if strings.ContainsAny(out.String(), "\x1b\x07\u009b") || !strings.Contains(out.String(), "x1b[2J") {
			t.Errorf("%s prints %q", args, &out)
		}
	}
}

func TestALoopIsDrawnThoughItsRouteIsPastTheLimit(t *testing.T) {
	deadLetters := func(exchange string) topology.Arguments {
		return topology.Arguments{"x-dead-letter-exchange": topology.Text(exchange), "x-message-ttl": topology.Int(1)}
	}
	export := topology.Topology{
		Queues:   []topology.Queue{{Name: "work", Arguments: deadLetters("amq.fanout")}, {Name: "zz", Arguments: deadLetters("amq.topic")}},
		Bindings: []topology.Binding{{Source: "amq.topic", RoutingKey: "#", Destination: "work"}, {Source: "amq.fanout", Destination: "zz"}},
	}
	for i := range analysis.MaxRoutes {
		name := fmt.Sprint("copy", i)
		export.Queues = append(export.Queues, topology.Queue{Name: name})
		export.Bindings = append(export.Bindings, topology.Binding{Source: "amq.fanout", Destination: name})
	}
	text, err := json.Marshal(export)
	if err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"graph -": "[error: DeadLetterCycle] → zz", "graph - --queue work": "work [error: DeadLetterCycle]",
	} {
		var out bytes.Buffer
		if execute(bytes.NewReader(text), &out, strings.Fields(args)...); !strings.Contains(out.String(), want) {
			t.Errorf("%s does not print %q:\n%s", args, want, &out)
		}
	}
}

func TestADeadEndIsDrawnThoughItsMessagesComeByARoutePastTheLimit(t *testing.T) {
	to := func(exchange string) topology.Arguments {
		return topology.Arguments{"x-dead-letter-exchange": topology.Text(exchange)}
	}
	export := topology.Topology{
		Queues: []topology.Queue{{Name: "first", Arguments: to("amq.topic")}, {Name: "second", Arguments: to("amq.direct")}, {Name: "rest"}},
		Bindings: []topology.Binding{
			{Source: "amq.fanout", Destination: "first"}, {Source: "amq.direct", RoutingKey: "a", Destination: "rest"},
			{Source: "amq.topic", RoutingKey: "a", Destination: "second"}, {Source: "amq.topic", RoutingKey: "z", Destination: "second"},
		},
	}
	for i := range analysis.MaxRoutes {
		export.Bindings = append(export.Bindings, topology.Binding{Source: "amq.topic", RoutingKey: fmt.Sprint("m", i), Destination: "rest"})
	}
	text, err := json.Marshal(export)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if execute(bytes.NewReader(text), &out, "graph", "-", "--queue", "first"); !strings.Contains(out.String(), "with key z [warning: DeadLetterUnroutable]") {
		t.Errorf("got:\n%s", &out)
	}
}

func TestAQueueIsNotDrawnWithADeadEndThatOnlyOtherMessagesTake(t *testing.T) {
	const export = `{"queues": [
		{"name": "work", "arguments": {"x-dead-letter-exchange": "amq.fanout", "x-dead-letter-routing-key": "work"}},
		{"name": "wait", "arguments": {"x-dead-letter-exchange": "", "x-message-ttl": 5000}}],
		"bindings": [{"source": "amq.fanout", "destination": "wait"}]}`
	for args, drawn := range map[string]bool{"graph -": true, "graph - --queue wait": true, "graph - --queue work": false} {
		var out bytes.Buffer
		if execute(strings.NewReader(export), &out, strings.Fields(args)...); strings.Contains(out.String(), "(no queue)") != drawn {
			t.Errorf("%s prints:\n%s", args, &out)
		}
	}
}
