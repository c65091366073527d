package input

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// definitions is what one document says. Users, permissions and all parameters but operator policies are never decoded.
type definitions struct {
	*document
	decoder  *json.Decoder
	problems []Problem
	// slips remembers what nearest said, as the same few names come up in every item.
	slips map[[2]string]string

	version, vhost string
	metadata       vhostMetadata
	vhosts         []vhostItem
	queues         []queueItem
	exchanges      []exchangeItem
	bindings       []bindingItem
	policies       []policyItem
}

var sections = []string{"queues", "exchanges", "bindings", "policies"}

// readDefinitions reports whether the document is a definitions file.
func (p *piece) readDefinitions(doc *document) bool {
	d := &definitions{document: doc, decoder: json.NewDecoder(bytes.NewReader(doc.json)), slips: map[[2]string]string{}}
	d.decoder.DisallowUnknownFields()
	if token, _ := d.decoder.Token(); token != json.Delim('{') {
		return false
	}
	recognised := false
	for d.decoder.More() {
		token, _ := d.decoder.Token()
		name, _ := token.(string)
		if name == "kind" || name == "apiVersion" {
			return false
		}
		recognised = d.readSection(name) || recognised
	}
	if recognised {
		p.found += len(d.queues) + len(d.exchanges) + len(d.bindings) + len(d.policies)
		p.additions = append(p.additions, func(r *reader) {
			r.addDefinitions(d)
			for _, problem := range d.problems {
				problem.Vhost = cmp.Or(problem.Vhost, d.vhost, "/")
				r.Problems = append(r.Problems, problem)
			}
		})
	}
	return recognised
}

// readSection reports whether the section is one that marks a definitions file.
func (d *definitions) readSection(name string) bool {
	switch name {
	case "queues":
		return readList(d, name, func(q queueItem, at Position) {
			q.at = at
			d.queues = append(d.queues, q)
			d.need(at, "a queue", "name", q.Name)
			d.checkKeys(at, q.Arguments, "argument", queueArguments, "queue", q.Name, q.Vhost)
			if q.Arguments["x-"+topology.KeyDeadLetterRoutingKey].Present() && !q.Arguments["x-"+topology.KeyDeadLetterExchange].Present() {
				d.refused(Problem{Position: at, Vhost: q.Vhost, Queue: q.Name}, "queue %q, as it has x-dead-letter-routing-key and no "+
					`x-dead-letter-exchange. Add that, with "" for the default exchange, or set the key in a policy.`, q.Name)
			}
		})
	case "exchanges":
		return readList(d, name, func(e exchangeItem, at Position) {
			if d.exchanges = append(d.exchanges, e); e.Name != "" {
				d.need(at, "exchange "+strconv.Quote(e.Name), "type", e.Type)
			}
			d.checkKeys(at, e.Arguments, "argument", []string{topology.KeyAlternateExchange}, "exchange", e.Name, e.Vhost)
		})
	case "bindings":
		return readList(d, name, func(b bindingItem, at Position) {
			if d.bindings == nil { // They are most of an export, and append would copy them five times over.
				d.bindings = make([]bindingItem, 0, bytes.Count(d.json, []byte(`"destination"`)))
			}
			d.bindings = append(d.bindings, b)
			d.need(at, "a binding", "destination", b.Destination)
			if b.Source == nil {
				d.need(at, "a binding", "source", "")
			}
			if b.DestinationType != "" && b.DestinationType != topology.KindQueue && b.DestinationType != topology.KindExchange {
				d.fail(at, "a binding has the destination_type %q: write queue or exchange", b.DestinationType)
			}
		})
	case "policies", "operator_policies":
		return readList(d, name, func(p policyItem, at Position) { d.addPolicy(p, at, name == "operator_policies") })
	case "parameters":
		readList(d, name, d.addParameter)
	case "vhosts":
		return readList(d, name, func(v vhostItem, _ Position) { d.vhosts = append(d.vhosts, v) })
	default:
		d.readOther(name)
	}
	return false
}

func (d *definitions) readOther(name string) {
	at := d.place(int(d.decoder.InputOffset()), name)
	var value json.RawMessage
	_ = d.decoder.Decode(&value) // The document is valid JSON.
	switch name {
	case "rabbit_version", "rabbitmq_version":
		d.version = strings.Trim(string(value), `"`)
	case "original_vhost_name":
		_ = json.Unmarshal(value, &d.vhost) // Anything but a string names no vhost.
	case "metadata":
		_ = json.Unmarshal(value, &d.metadata) // Likewise.
	default:
		if meant := nearest(name, sections); meant != "" {
			d.misspelt(Problem{Position: at}, fmt.Sprintf("the section %q", name), meant)
		}
	}
}

func (d *definitions) place(offset int, path ...string) Position {
	if d.isYAML {
		return d.find(path...)
	}
	return d.lineAt(offset)
}

func (d *definitions) fail(at Position, format string, args ...any) {
	d.problems = append(d.problems, Problem{Position: at, Kind: Unreadable, Message: fmt.Sprintf(format, args...)})
}

func (d *definitions) need(at Position, object, field, value string) {
	if value != "" {
		return
	}
	message := fmt.Sprintf("%s has no %q: add it", object, field)
	if n := len(d.problems); n > 0 && d.problems[n-1].Position == at && d.problems[n-1].Kind == Misspelt {
		message = fmt.Sprintf("%s has no %q. %s", object, field, d.problems[n-1].Message)
	}
	d.fail(at, "%s", message)
}

func (d *definitions) misspelt(p Problem, what, meant string) {
	p.Kind, p.Message = Misspelt, fmt.Sprintf("The broker does not know %s, so it has no effect. Did you mean %q?", what, meant)
	d.problems = append(d.problems, p)
}

func (d *definitions) refused(p Problem, format string, args ...any) {
	p.Kind, p.Message = Refused, "The broker would refuse "+fmt.Sprintf(format, args...)
	d.problems = append(d.problems, p)
}

func (d *definitions) nearest(name string, known []string) string {
	meant, seen := d.slips[[2]string{name, known[0]}]
	if !seen {
		meant = nearest(name, known)
		d.slips[[2]string{name, known[0]}] = meant
	}
	return meant
}

// checkKeys looks for slips in a table of settings.
func (d *definitions) checkKeys(at Position, table topology.Arguments, noun string, known []string, kind, name, vhost string) {
	var slips []string
	for key := range table {
		if d.nearest(key, known) != "" {
			slips = append(slips, key)
		}
	}
	slices.Sort(slips)
	for _, key := range slips {
		p := Problem{Position: at, Vhost: vhost}
		switch kind {
		case "queue":
			p.Queue = name
		case "policy":
			d.refused(p, "policy %q, as it does not know the key %q. Did you mean %q?", name, key, d.nearest(key, known))
			continue
		}
		d.misspelt(p, fmt.Sprintf("the %s %q of %s %q", noun, key, kind, name), d.nearest(key, known))
	}
}

// readList decodes the items of a section one by one, for their lines, and reports whether it is a list.
func readList[T any](d *definitions, section string, add func(T, Position)) bool {
	start := int(d.decoder.InputOffset())
	if rest := bytes.TrimLeft(d.json[start:], ": \t\r\n"); rest[0] != '[' {
		var value json.RawMessage
		_ = d.decoder.Decode(&value) // The document is valid JSON.
		if string(value) != "null" && len(bytes.Trim(value, "{} \t\r\n")) > 0 {
			d.fail(d.place(start, section), "%q must be a list", section)
		}
		return false
	}
	_, _ = d.decoder.Token()
	for i := 0; d.decoder.More(); i++ {
		var item T
		start := int(d.decoder.InputOffset())
		err := d.decoder.Decode(&item)
		text := bytes.TrimLeft(d.json[start:d.decoder.InputOffset()], ", \t\r\n")
		at := d.lineAt(int(d.decoder.InputOffset()) - len(text))
		if d.isYAML {
			at = d.find(section, strconv.Itoa(i))
		}
		if err != nil {
			// Brokers and people add fields of their own, and only a near miss is worth a word.
			d.checkFields(at, section, text, reflect.TypeFor[T]())
			err = json.Unmarshal(text, &item)
		}
		if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			d.fail(at, "in %q, %s must be %s", section, cmp.Or(mismatch.Field, "each item"), typeName(mismatch.Type))
		} else if err != nil {
			d.fail(at, "in %q: %v", section, err)
		} else if string(text) != "null" {
			add(item, at)
		}
	}
	_, _ = d.decoder.Token()
	return true
}

func typeName(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Int:
		return "a whole number"
	default:
		return "an object"
	}
}

func (d *definitions) checkFields(at Position, section string, text []byte, item reflect.Type) {
	var fields map[string]json.RawMessage
	if section == "vhosts" || section == "parameters" || json.Unmarshal(text, &fields) != nil {
		return
	}
	known := []string{section} // The first name keeps apart the remembered slips of each list.
	for field := range item.Fields() {
		if name := field.Tag.Get("json"); name != "" {
			known = append(known, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if meant := d.nearest(name, known); meant != "" && meant != section {
			d.misspelt(Problem{Position: at}, fmt.Sprintf("the field %q in %q", name, section), meant)
		}
	}
}

func (d *definitions) addPolicy(p policyItem, at Position, operator bool) {
	p.at, p.operator = at, operator
	if p.Pattern == nil {
		d.need(at, "policy "+strconv.Quote(p.Name), "pattern", "")
		return
	}
	d.policies = append(d.policies, p)
	if p.ApplyTo != "" && !slices.Contains(policyTargets, p.ApplyTo) {
		d.refused(Problem{Position: at, Vhost: p.Vhost}, "policy %q for its apply-to %q, so it was taken to match nothing. Write %s.",
			p.Name, p.ApplyTo, cmp.Or(nearest(p.ApplyTo, policyTargets), "one of "+strings.Join(policyTargets, ", ")))
	}
	d.checkKeys(at, p.Definition, "key", policyKeys, "policy", p.Name, p.Vhost)
}

func (d *definitions) addParameter(p parameterItem, at Position) {
	if p.Component != "operator_policy" && p.Component != "policy" {
		return
	}
	var policy policyItem
	if json.Unmarshal(p.Value, &policy) != nil {
		d.fail(at, "the value of %s %q must be an object with pattern, definition and priority", p.Component, p.Name)
		return
	}
	policy.Name, policy.Vhost = p.Name, p.Vhost
	d.addPolicy(policy, at, p.Component == "operator_policy")
}
