package graph

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync"

	"dlxoperator.dev/dlx-operator/internal/analysis"
)

func (f Fault) colour() string {
	if f.Severity == analysis.Error {
		return "#d1242f"
	}
	return "#bf8700"
}

// WriteMermaid draws the graphs as one Mermaid flowchart.
func WriteMermaid(w io.Writer, graphs []*Graph) error {
	out := bufio.NewWriter(w)
	fmt.Fprintln(out, "flowchart LR")
	links := 0
	for v, g := range graphs {
		fmt.Fprintf(out, "  subgraph v%d [%s]\n    direction LR\n", v, mermaidText("vhost "+analysis.Shown(g.Vhost)))
		var styles []string
		for i, node := range g.Nodes {
			shape := map[NodeKind]string{Queue: "[%s]", Wait: "([%s])", DeadEnd: "{{%s}}", More: "(%s)"}[node.Kind]
			fmt.Fprintf(out, "    v%dn%d"+shape+"\n", v, i, mermaidText(node.Label()))
			if len(node.Faults) > 0 {
				styles = append(styles, fmt.Sprintf("  style v%dn%d stroke:%s,stroke-width:2px\n", v, i, node.Faults[0].colour()))
			}
		}
		for _, e := range g.Edges {
			label := e.Label()
			if label != "" {
				label = "|" + mermaidText(label) + "|"
			}
			fmt.Fprintf(out, "    v%dn%d -->%s v%[1]dn%[4]d\n", v, e.From, label, e.To)
			if e.Fault != nil {
				styles = append(styles, fmt.Sprintf("  linkStyle %d stroke:%s,stroke-width:2px\n", links, e.Fault.colour()))
			}
			links++
		}
		fmt.Fprint(out, "  end\n", strings.Join(styles, ""))
	}
	return out.Flush()
}

// mermaidSyntax finds what Mermaid could take for its own syntax, an icon, HTML, or Markdown's emphasis, links and lists.
var mermaidSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`["#&<>|*\\%;$~@\x60]|\b_+|_+\b|\]\(|:\S|www\.|^[-+=]|^\d+[.)]$`)
})

func mermaidText(text string) string {
	return `"` + mermaidSyntax().ReplaceAllStringFunc(text, func(syntax string) (entities string) {
		for _, r := range syntax {
			entities += fmt.Sprintf("#%d;", r)
		}
		return entities
	}) + `"`
}

// WriteDOT draws the graphs as one Graphviz digraph.
func WriteDOT(w io.Writer, graphs []*Graph) error {
	out := bufio.NewWriter(w)
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)
	marked := func(f Fault) string { return fmt.Sprintf(`, color="%s", fontcolor="%[1]s", penwidth=2`, f.colour()) }
	fmt.Fprint(out, "digraph routes {\n  rankdir=LR\n  node [shape=box]\n")
	for v, g := range graphs {
		fmt.Fprintf(out, "  subgraph cluster_%d {\n    label=\"vhost %s\"\n", v, escape.Replace(analysis.Shown(g.Vhost)))
		for i, node := range g.Nodes {
			style := map[NodeKind]string{Queue: "", Wait: ", style=rounded", DeadEnd: ", shape=octagon", More: ", shape=plain"}[node.Kind]
			if len(node.Faults) > 0 {
				style += marked(node.Faults[0])
			}
			fmt.Fprintf(out, "    v%dn%d [label=\"%s\"%s]\n", v, i, escape.Replace(node.Label()), style)
		}
		for _, e := range g.Edges {
			style := ""
			if e.Fault != nil {
				style = marked(*e.Fault)
			}
			fmt.Fprintf(out, "    v%dn%d -> v%[1]dn%[3]d [label=\"%s\"%s]\n", v, e.From, e.To, escape.Replace(e.Label()), style)
		}
		fmt.Fprintln(out, "  }")
	}
	fmt.Fprintln(out, "}")
	return out.Flush()
}
