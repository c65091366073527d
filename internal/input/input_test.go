package input

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"dlxoperator.dev/dlx-operator/api/v1alpha1"
	"dlxoperator.dev/dlx-operator/internal/seeded"
	"dlxoperator.dev/dlx-operator/internal/topology"
)

const manifests = `apiVersion: dlxoperator.dev/v1alpha1
kind: RetryTier
metadata: {name: fast}
spec:
  delay: 5s
---
apiVersion: v1
kind: Secret
metadata: {name: rabbitmq}
stringData: {password: hunter2}
---
apiVersion: dlxoperator.dev/v1alpha1
kind: BusinessQueue
metadata:
  name: orders
spec:
  bindings:
    - exchange: shop
`

const export = `{
  "rabbit_version": "3.13.7",
  "users": [{"name": "admin", "password_hash": "hunter2"}],
  "queues": [
    {"name": "orders", "vhost": "/", "durable": true, "arguments": {"x-message-ttl": 5000}}
  ],
  "exchanges": [{"name": "shop", "vhost": "/", "type": "topic", "arguments": {}}],
  "bindings": [{"source": "shop", "vhost": "/", "destination": "orders", "destination_type": "queue", "routing_key": "http://a/*b*/"}],
  "policies": [{"vhost": "/", "name": "p", "pattern": ".*", "apply-to": "all", "priority": 2, "definition": {"max-length": 7}}]
}
`

func readText(text string) *Input { return Read([]string{"-"}, strings.NewReader(text)) }

func content(in *Input) string {
	var exports []any
	for _, e := range in.Exports {
		exports = append(exports, e.Topology, e.Version)
	}
	text, _ := json.Marshal([]any{in.Queues, in.Policies, in.Tiers, exports, in.Problems})
	return string(text)
}

func replace(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func TestManifestsGetTheDefaultsOfTheCRD(t *testing.T) {
	in := readText(manifests)
	if len(in.Problems) > 0 || len(in.Queues) != 1 || len(in.Tiers) != 1 {
		t.Fatal(content(in))
	}
	q := in.Queues[0]
	if q.Namespace != "default" || q.Spec.Vhost != "/" || q.Spec.Type != v1alpha1.QueueTypeQuorum || q.Spec.ConnectionRef.Name != "rabbitmq" ||
		in.Tiers[0].Spec.Attempts != 1 {
		t.Error(content(in))
	}
	for field, line := range map[string]int{"": 12, "spec.bindings[0].exchange": 18, "spec.bindings[3]": 17, "spec.type": 16} {
		if got := in.Position(v1alpha1.KindBusinessQueue, "default", "orders", field); got != (Position{StdinName, line}) {
			t.Errorf("%q is at %v, not line %d", field, got, line)
		}
	}
}

func TestAnExportBecomesOneTopologyForEachVhost(t *testing.T) {
	in := readText(`{"rabbitmq_version": "4.2.5",
"vhosts": [{"name": "a", "metadata": {"default_queue_type": "quorum"}}, {"name": "b"}],
"parameters": [{"component": "shovel", "vhost": "a", "name": "s", "value": {"src-uri": "amqp://u:hunter2@h"}},
  {"component": "operator_policy", "vhost": "b", "name": "cap", "value": {"pattern": "", "priority": 1, "definition": {"max-length": 9}}}],
"queues": [{"name": "q", "vhost": "b"},
  {"name": "q", "vhost": "a"}, {"name": "temporary", "vhost": "a", "durable": false}],
"bindings": [{"source": "", "vhost": "a", "destination": "q", "routing_key": "q"}]}`)
	if len(in.Problems) > 0 || len(in.Exports) != 2 {
		t.Fatal(content(in))
	}
	a, b := in.Exports[0], in.Exports[1]
	types := []topology.QueueType{a.Queues[0].Type, a.Queues[1].Type, b.Queues[0].Type}
	if !reflect.DeepEqual(types, []topology.QueueType{topology.Quorum, topology.Classic, topology.Classic}) || len(a.Bindings) > 0 ||
		b.OperatorPolicies[0].Definition["max-length"] != topology.Int(9) || a.Version != (topology.Version{4, 2, 5}) ||
		a.QueuePosition("q").Line != 6 || b.PolicyPosition("cap").Line != 4 || strings.Contains(content(in), "hunter2") {
		t.Error(content(in))
	}
}

func TestFilesAsPeopleSaveThemReadLikeCleanOnes(t *testing.T) {
	both := map[string]func(string) string{
		"BOM":             func(s string) string { return "\ufeff" + s },
		"CRLF":            replace("\n", "\r\n"),
		"CR":              replace("\n", "\r"),
		"no last newline": strings.TrimSpace,
		"empty documents": func(s string) string { return "---\n# nothing\n--- # here\n" + s + "---\n\n" },
		"# comments":      func(s string) string { return "# top\n" + strings.Replace(s, "\n", "\n  # inside\n", 2) },
		"UTF-16": func(s string) string {
			encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return encoded
		},
	}
	for text, variants := range map[string]map[string]func(string) string{
		manifests: {
			"nulls":  replace("  delay: 5s\n", "  delay: 5s\n  maxDelay:\n  attempts: null\n"),
			"status": replace("  delay: 5s\n", "  delay: 5s\nstatus: {schedule: 5s}\n"),
			"a List in JSON with tabs": func(string) string {
				return "{\n\t\"kind\": \"List\", // kubectl get\n\t\"items\": [" + tierJSON + ",\n\t" + queueJSON + "]}"
			},
			"JSON values in a row": func(string) string { return tierJSON + "\n" + queueJSON },
		},
		export: {
			"tabs":               replace("  ", "\t"),
			"// comments":        replace(`"queues": [`, `/* the */ "queues": [ // queues`),
			"trailing commas":    replace("5000}}", "5000,}},"),
			"numbers as strings": replace("5000", `"5000"`, ": 2,", `: "2",`, ": 7", `: "7"`, "true", `"true"`),
			"numbers as floats":  replace("5000", "5e3", ": 2,", ": 2.0,"),
			"null lists":         replace(`"users"`, `"parameters": null, "vhosts": {}, "users"`, `"arguments": {}`, `"arguments": null`),
			"[] for no table":    replace(`"arguments": {}`, `"arguments": []`),
			"other fields":       replace(`"durable"`, `"comment": "x", "durable"`),
			"one vhost":          replace(`"vhost": "/", `, ""),
		},
	} {
		want := content(readText(text))
		for _, set := range []map[string]func(string) string{both, variants} {
			for name, change := range set {
				if got := content(readText(change(text))); got != want || change(text) == text {
					t.Errorf("%s:\n got %s\nwant %s", name, got, want)
				}
			}
		}
	}
}

const (
	tierJSON  = `{"apiVersion": "dlxoperator.dev/v1alpha1", "kind": "RetryTier", "metadata": {"name": "fast"}, "spec": {"delay": "5s"}}`
	queueJSON = `{"apiVersion": "dlxoperator.dev/v1alpha1", "kind": "BusinessQueue", "metadata": {"name": "orders"}, "spec": {"bindings": [{"exchange": "shop"}]}}`
)

func TestProblemsNameTheLineAndTheCause(t *testing.T) {
	for _, c := range []struct {
		text, from, to string
		kind           ProblemKind
		line           int
		want           string
	}{
		{manifests, "delay: 5s", "delay: 5", Invalid, 5, "RetryTier default/fast: spec.delay: Invalid value: 5: must be a duration with a unit"},
		{manifests, "5s", "5s\n  attempts: 0", Invalid, 6, "greater than or equal to 1"},
		{manifests, "bindings:", "bindigns:", Invalid, 17, `unknown field "spec.bindigns": did you mean "bindings"?`},
		{manifests, "shop", "shop\n      routing_key: k", Invalid, 19, `did you mean "routingKey"?`},
		{manifests, "  name: orders", "  name: orders\n  lables: {}", Invalid, 16, `unknown field "metadata.lables"`},
		{manifests, "name: orders", "name: Orders", Invalid, 15, "lowercase RFC 1123"},
		{manifests, "kind: RetryTier", "kind: RetryTeir", Invalid, 2, "write RetryTier"},
		{manifests, "dlxoperator.dev/v1alpha1\nkind: Retry", "dlx-operator.dev/v1\nkind: Retry", Invalid, 1, "write dlxoperator.dev/v1alpha1"},
		{manifests, "  name: orders", "\tname: orders", Unreadable, 15, "not tabs"},
		{manifests, "hunter2}\n---\n", "hunter2}\n", Unreadable, 11, "put --- between"},
		{manifests, "hunter2", "*hunter2", Unreadable, 6, "quote a value"},
		{manifests, "shop", "{{ .Values.hunter2 }}", Unreadable, 11, "render it first"},
		{manifests, "shop", "sh\xf6p", Unreadable, 18, "UTF-8"},
		{manifests, "shop\n", "shop\n---\n" + tierJSON, Duplicate, 20, "also declared at <stdin>:1"},
		{export, `"hunter2"`, "hunter2", Unreadable, 3, "broken JSON: invalid character looking for"},
		{export, "  ],\n", "  ]\n", Unreadable, 7, "broken JSON"},
		{export, "]\n}", "]", Unreadable, 9, "ends before"},
		{export, `"name": "orders"`, `"name": 5`, Unreadable, 5, `in "queues", name must be a string`},
		{export, `"priority": 2`, `"priority": "high"`, Unreadable, 9, "priority must be a whole number"},
		{export, `"destination":`, `"destinatio":`, Unreadable, 8, `Did you mean "destination"?`},
		{export, `"routing_key"`, `"routingKey"`, Misspelt, 8, `Did you mean "routing_key"?`},
		{export, `"policies"`, `"polices"`, Misspelt, 9, `Did you mean "policies"?`},
		{export, "x-message-ttl", "x-mesage-ttl", Misspelt, 5, `argument "x-mesage-ttl" of queue "orders"`},
		{export, "x-message-ttl", "message-ttl", Misspelt, 5, `Did you mean "x-message-ttl"?`},
		{export, `"max-length"`, `"x-max-length"`, Refused, 9, `Did you mean "max-length"?`},
		{export, `"apply-to": "all"`, `"apply-to": "queue"`, Refused, 9, "Write queues."},
		{export, `"x-message-ttl": 5000`, `"x-dead-letter-routing-key": "k"`, Refused, 5, "no x-dead-letter-exchange"},
		{export, "5000}}", `5000}},` + "\n" + `{"name": "orders"}`, Duplicate, 6, "other arguments at <stdin>:5"},
		{export, "5000", "${hunter2}", Unreadable, 5, "render it first"},
		{export, "5000", "{{ hunter2 }}", Unreadable, 5, "render it first"},
		{manifests, "kind: RetryTier\n", "", Invalid, 1, "there is no kind"},
		{"kind: Secret\napiVersion: v1\n", "", "", Unreadable, 0, "nothing to check"},
		{`{"queues": [], "users": []}`, "", "", Unreadable, 0, "nothing to check"},
		{"", "", "", Unreadable, 0, "nothing to check"},
	} {
		problems := readText(strings.Replace(c.text, c.from, c.to, 1)).Problems
		if len(problems) == 0 {
			t.Errorf("%q: no problem", c.to)
			continue
		}
		p := problems[len(problems)-1]
		if p.Kind != c.kind || p.Line != c.line || !strings.Contains(p.Message, c.want) || strings.Contains(p.Message, "hunter2") {
			t.Errorf("%q: got kind %d, %v; want kind %d, line %d, %q", c.to, p.Kind, p, c.kind, c.line, c.want)
		}
	}
}

func TestAFolderIsReadOnceAndItsOtherFilesAreSkipped(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"a/queues.YML": manifests, "b.json": export, "README.md": "{", ".git/x.yaml": "{", "values.yaml": "queues: [a, b]", "package.json": "{}",
	} {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	in := Read([]string{root, filepath.Join(root, "b.json")}, nil)
	if len(in.Problems) > 0 || len(in.Queues) != 1 || len(in.Exports) != 1 || len(in.Exports[0].Bindings) != 1 {
		t.Error(content(in))
	}
	if err := Read([]string{filepath.Join(root, "gone.yaml")}, nil).Err(Unreadable); err == nil || !strings.Contains(err.Error(), "gone.yaml: no such file") {
		t.Errorf("got %v", err)
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestInputPastTheLimitIsRefused(t *testing.T) {
	if err := Read([]string{"-"}, endless{}).Err(Unreadable); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedFilesGiveAResultOrAProblemAndNoSecret(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.SampledFrom([]string{manifests, export}).Draw(t, "file")
		for range rapid.IntRange(1, 3).Draw(t, "edits") {
			at := rapid.IntRange(0, len(text)).Draw(t, "at")
			end := min(len(text), at+rapid.IntRange(0, 12).Draw(t, "cut"))
			text = text[:at] + rapid.SampledFrom([]string{"", "null", "[]", "{", `"`, ": ", "\n", "/*", "- ", "7"}).Draw(t, "put") + text[end:]
		}
		in := readText(text)
		if len(in.Problems)+len(in.Queues)+len(in.Tiers)+len(in.Exports) == 0 {
			t.Fatal("nothing was found, and nothing said")
		}
		for _, p := range in.Problems {
			if p.Kind == Unreadable && strings.Contains(p.Message, "hunter2") {
				t.Fatal(p)
			}
		}
	})
}
