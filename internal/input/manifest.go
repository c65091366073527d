package input

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"dlxoperator.dev/dlx-operator/api/v1alpha1"
)

var kinds = []string{v1alpha1.KindBusinessQueue, v1alpha1.KindDeadLetterPolicy, v1alpha1.KindRetryTier}

type resourceID struct{ kind, namespace, name string }

type resourceEntry struct {
	document *document
	path     []string
	// index is the resource's place in its list of the Input.
	index int
}

// Position returns where a resource is declared, or the zero Position. With a field such as "spec.bindings[0]",
// it is where that field is, or as near to it as the manifest goes.
func (in *Input) Position(kind, namespace, name, field string) Position {
	entry, ok := in.resources[resourceID{kind, namespace, name}]
	if !ok {
		return Position{}
	}
	return entry.document.find(slices.Concat(entry.path, splitPath(field))...)
}

func (p *piece) readManifests(d *document) {
	var value any
	if err := kubejson.Unmarshal(d.json, &value); err != nil {
		p.unreadable(d.Position, "%v", err)
		return
	}
	before := p.found
	p.readObject(d, nil, value)
	// Two manifests with no --- between them look like one with every key twice, and the first would be lost.
	if p.found > before && d.repeatedKey != nil && !strings.Contains(string(d.source), "<<") {
		at, reason := d.yamlFault(d.repeatedKey)
		p.unreadable(at, "broken YAML: %s: remove one, or put --- between two manifests", reason)
	}
}

func (p *piece) readObject(d *document, path []string, value any) {
	if list, ok := value.([]any); ok {
		for i, item := range list {
			p.readObject(d, append(slices.Clip(path), strconv.Itoa(i)), item)
		}
	}
	object, _ := value.(map[string]any)
	kind, _ := object["kind"].(string)
	apiVersion, _ := object["apiVersion"].(string)
	if strings.HasSuffix(kind, "List") {
		p.readObject(d, append(slices.Clip(path), "items"), object["items"])
		return
	}
	group, _, _ := strings.Cut(apiVersion, "/")
	ours, known := v1alpha1.GroupVersion, slices.Contains(kinds, kind)
	foreignGroup := strings.Contains(group, ".") && nearest(group, []string{ours.Group}) == ""
	if group != ours.Group && (!known || foreignGroup) {
		return
	}

	p.found++
	m := manifest{piece: p, entry: resourceEntry{document: d, path: path}, object: object, kind: kind}
	if metadata, ok := object["metadata"].(map[string]any); ok && p.namespace != "" && (metadata["namespace"] == nil || metadata["namespace"] == "") {
		metadata["namespace"] = p.namespace
	}
	switch {
	case kind == "":
		m.refuse(fault{"kind", "there is no kind: write one of " + strings.Join(kinds, ", ")})
	case !known:
		m.refuse(fault{"kind", fmt.Sprintf("unknown kind %q: write %s", kind, cmp.Or(nearest(kind, kinds), "one of "+strings.Join(kinds, ", ")))})
	case apiVersion != ours.String():
		m.refuse(fault{"apiVersion", fmt.Sprintf("unknown apiVersion %q: write %s", apiVersion, ours)})
	case kind == v1alpha1.KindBusinessQueue:
		addResource(m, queueSchema, func(in *Input) *[]*v1alpha1.BusinessQueue { return &in.Queues })
	case kind == v1alpha1.KindDeadLetterPolicy:
		addResource(m, policySchema, func(in *Input) *[]*v1alpha1.DeadLetterPolicy { return &in.Policies })
	default:
		addResource(m, tierSchema, func(in *Input) *[]*v1alpha1.RetryTier { return &in.Tiers })
	}
}

// manifest is one object of our group.
type manifest struct {
	*piece
	entry  resourceEntry
	object map[string]any
	kind   string
}

// subject is what a problem says about a manifest.
type subject struct {
	resourceID
	entry        resourceEntry
	vhost, queue string
}

func (m manifest) subject() subject {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(m.object, path...)
		return value
	}
	s := subject{resourceID: resourceID{m.kind, cmp.Or(text("metadata", "namespace"), metav1.NamespaceDefault), text("metadata", "name")}, entry: m.entry}
	if m.kind == v1alpha1.KindBusinessQueue {
		s.vhost, s.queue = cmp.Or(text("spec", "vhost"), "/"), cmp.Or(text("spec", "queueName"), s.name)
	}
	return s
}

func (s subject) problem(kind ProblemKind, f fault) Problem {
	return Problem{
		Position: s.entry.document.find(slices.Concat(s.entry.path, splitPath(f.path))...), Kind: kind, Vhost: s.vhost, Queue: s.queue,
		Message: fmt.Sprintf("%s %s/%s: %s", cmp.Or(s.kind, "resource"), s.namespace, s.name, f.message),
	}
}

func (m manifest) refuse(faults ...fault) {
	for _, f := range faults {
		m.report(m.subject().problem(Invalid, f))
	}
}

func addResource[T any](m manifest, load func() (*schema, error), listOf func(*Input) *[]*T) {
	s, err := load()
	if err != nil {
		m.unreadable(m.entry.document.Position, "the built-in schema of %s is broken: %v", m.kind, err)
		return
	}
	if faults := s.admit(m.object); len(faults) > 0 {
		m.refuse(faults...)
		return
	}
	resource := new(T)
	admitted, err := json.Marshal(m.object)
	if err == nil {
		err = kubejson.Unmarshal(admitted, resource)
	}
	if err != nil {
		m.refuse(fault{"spec", err.Error()})
		return
	}
	about := m.subject()
	m.additions = append(m.additions, func(r *reader) {
		list := listOf(r.Input)
		if earlier, twice := r.resources[about.resourceID]; twice {
			r.Problems = append(r.Problems, about.problem(Duplicate, fault{"", fmt.Sprintf("also declared at %s, and only the later "+
				"one counts: remove one, or check each environment by itself", earlier.document.find(earlier.path...))}))
			about.entry.index, (*list)[earlier.index] = earlier.index, resource
		} else {
			about.entry.index, *list = len(*list), append(*list, resource)
		}
		r.resources[about.resourceID] = about.entry
	})
}
