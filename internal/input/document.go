package input

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/jsonc"
	yamlnode "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// document is one YAML document or JSON value.
type document struct {
	Position
	// source is the text as written, and json the same as JSON.
	source, json []byte
	isYAML       bool
	// repeatedKey is the fault of YAML that has a key twice.
	repeatedKey error
	tree        *yamlnode.Node
	// counted and countedLines spare lineAt a count from the start, as offsets mostly grow.
	counted, countedLines int
}

func (r *reader) readText(name string, text []byte, named bool) {
	// YAML ends a line at a lone CR too, and the documents must be split where its parser would.
	for rest := text; bytes.IndexByte(rest, '\r') >= 0; rest = rest[1:] {
		if rest = rest[bytes.IndexByte(rest, '\r'):]; !bytes.HasPrefix(rest, []byte("\r\n")) {
			rest[0] = '\n'
		}
	}
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		at := Position{name, 1}
		for line := range bytes.Lines(text) {
			if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
				break
			}
			at.Line++
		}
		r.newPiece().unreadable(at, "this is not UTF-8 text: save the file as UTF-8")
		return
	}
	start, offset, line, startLine := 0, 0, 1, 1
	flush := func() {
		d := &document{Position: Position{name, startLine}, source: text[start:offset]}
		r.readPiece(func(p *piece) {
			if isJSON(d.source) {
				p.readJSON(d)
			} else {
				p.readYAML(d, named)
			}
		})
	}
	for content := range bytes.Lines(text) {
		if rest, ok := bytes.CutPrefix(content, []byte("---")); ok && (len(rest) == 0 || rest[0] <= ' ' || rest[0] == '#') {
			flush()
			start, startLine = offset+3, line
		}
		offset, line = offset+len(content), line+1
	}
	flush()
}

// isJSON tells JSON from YAML, which would accept too much of what is broken JSON.
func isJSON(text []byte) bool {
	for text = bytes.TrimSpace(text); len(text) > 0 && text[0] == '#'; text = bytes.TrimSpace(text) {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	if rest, ok := bytes.CutPrefix(text, []byte("{")); ok {
		rest = bytes.TrimSpace(rest)
		return len(rest) == 0 || strings.IndexByte(`"}/#`, rest[0]) >= 0
	}
	return len(text) > 0 && (text[0] == '[' || text[0] == '/')
}

func (p *piece) readJSON(d *document) {
	if json.Valid(d.source) || json.Valid(d.blankComments()) {
		d.json = d.source
		p.readValue(d, true)
		return
	}
	// There are several values in a row, as jq writes them, or a fault.
	values := json.NewDecoder(bytes.NewReader(d.source))
	for {
		var value json.RawMessage
		err := values.Decode(&value)
		if errors.Is(err, io.EOF) {
			return
		}
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			// The character may belong to a password.
			reason := regexp.MustCompile(`character '[^\[\]{}:,"]+?'`).ReplaceAllString(syntax.Error(), "character")
			if near := d.source[max(0, syntax.Offset-2):]; regexp.MustCompile(`^.?(\$[{(A-Za-z_]|\{[{%]|<%)`).Match(near) {
				reason += "; if this is a template, render it first"
			}
			p.unreadable(d.lineAt(int(syntax.Offset)-1), "broken JSON: %s", reason)
			return
		}
		if err != nil {
			p.unreadable(d.lineAt(len(bytes.TrimRight(d.source, " \t\r\n"))), "broken JSON: it ends before all brackets are closed")
			return
		}
		p.readValue(&document{Position: d.lineAt(int(values.InputOffset()) - len(value)), source: value, json: value}, true)
	}
}

// blankComments turns comments and trailing commas into spaces, which keeps every line in its place.
func (d *document) blankComments() []byte {
	for line := range bytes.Lines(d.source) {
		if comment := bytes.TrimSpace(line); len(comment) > 0 && comment[0] == '#' {
			copy(comment, bytes.Repeat([]byte(" "), len(comment)))
		}
	}
	d.source = jsonc.ToJSONInPlace(d.source)
	return d.source
}

func (p *piece) readYAML(d *document, named bool) {
	var err error
	d.isYAML = true
	if d.json, d.repeatedKey = yaml.YAMLToJSONStrict(d.source); d.repeatedKey != nil {
		d.json, err = yaml.YAMLToJSON(d.source)
	}
	if err != nil {
		at, reason := d.yamlFault(err)
		if bytes.Contains(d.source, []byte("{{")) {
			reason += "; if this is a template, render it first, as in: helm template . | dlx-operator check -"
		}
		p.unreadable(at, "broken YAML: %s", reason)
		return
	}
	// In a folder, YAML with a list of queues is more likely an application's settings than an export.
	p.readValue(d, named)
}

// yamlFault places a parser's error in the file, and cuts it short of any text that it quotes.
func (d *document) yamlFault(err error) (Position, string) {
	at, reason := d.Position, strings.TrimPrefix(err.Error(), "yaml: ")
	if parts := regexp.MustCompile(`line (\d+): (.*)`).FindStringSubmatch(reason); parts != nil {
		line, _ := strconv.Atoi(parts[1])
		at.Line, reason = d.Line+line-1, parts[2]
	}
	for _, quoting := range []string{"invalid map key", "unknown anchor", "cannot decode", "unsupported map key", "anchor"} {
		if strings.HasPrefix(reason, quoting) {
			return at, quoting + ": quote a value that starts with one of { * & !"
		}
	}
	for _, slip := range [][2]string{
		{"\n\t", "indent with spaces, not tabs"}, {"```", "remove the Markdown fence"}, {"\u00a0", "replace the no-break spaces"},
	} {
		if bytes.Contains(d.source, []byte(slip[0])) {
			reason += " (" + slip[1] + ")"
		}
	}
	return at, reason
}

// readValue tells manifests from definitions.
func (p *piece) readValue(d *document, mayBeExport bool) {
	if mayBeExport && p.readDefinitions(d) {
		return
	}
	p.readManifests(d)
}

// lineAt places an offset into the source.
func (d *document) lineAt(offset int) Position {
	offset = max(0, min(offset, len(d.source)))
	if offset < d.counted {
		d.counted, d.countedLines = 0, 0
	}
	d.countedLines += bytes.Count(d.source[d.counted:offset], []byte("\n"))
	d.counted = offset
	return Position{d.File, d.Line + d.countedLines}
}

// find places a path of keys and indexes, or as much of it as the document has.
func (d *document) find(path ...string) Position {
	if d.tree == nil {
		d.tree = &yamlnode.Node{}
		// Tabs only separate tokens in JSON, and this parser refuses some of them.
		source := d.source
		if !d.isYAML {
			source = bytes.ReplaceAll(source, []byte("\t"), []byte(" "))
		}
		if err := yamlnode.Unmarshal(source, d.tree); err == nil && len(d.tree.Content) > 0 {
			d.tree = d.tree.Content[0]
		}
	}
	node, line := d.tree, max(d.tree.Line, 1)
	for _, part := range path {
		var next *yamlnode.Node
		if i, err := strconv.Atoi(part); node.Kind == yamlnode.SequenceNode && err == nil && i >= 0 && i < len(node.Content) {
			next, line = node.Content[i], node.Content[i].Line
		}
		for i := 0; node.Kind == yamlnode.MappingNode && i < len(node.Content); i += 2 {
			if node.Content[i].Value == part {
				next, line = node.Content[i+1], node.Content[i].Line
			}
		}
		if node = next; node == nil {
			break
		}
	}
	return Position{d.File, d.Line + line - 1}
}
