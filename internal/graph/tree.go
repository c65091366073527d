package graph

import (
	"bufio"
	"fmt"
	"io"

	"dlxoperator.dev/dlx-operator/internal/analysis"
)

// deepest bounds the indentation. A longer chain goes on in a tree of its own.
const deepest = 12

// WriteTree draws the graphs for a terminal. Each queue's routes are drawn once.
func WriteTree(w io.Writer, graphs []*Graph) error {
	out := bufio.NewWriter(w)
	for i, g := range graphs {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "vhost %s\n", analysis.Shown(g.Vhost))
		t := tree{Graph: g, out: out, leaving: make([][]*Edge, len(g.Nodes)), state: make([]drawState, len(g.Nodes))}
		t.draw()
	}
	return out.Flush()
}

type drawState uint8

const (
	undrawn drawState = iota
	drawing
	drawn
)

type tree struct {
	*Graph
	out       io.Writer
	leaving   [][]*Edge
	state     []drawState
	postponed []int
}

func (t *tree) draw() {
	isTarget := make([]bool, len(t.Nodes))
	for i := range t.Edges {
		e := &t.Edges[i]
		t.leaving[e.From] = append(t.leaving[e.From], e)
		// A business queue is a root though its retries lead back to it.
		isTarget[e.To] = isTarget[e.To] || e.From != e.To && (t.Nodes[e.From].Kind != Wait || len(t.leaving[e.To]) == 0)
	}
	for i := range t.Nodes {
		if !isTarget[i] || i == 0 && len(t.leaving[i]) > 0 {
			t.root(i)
		}
	}
	for i := range t.Nodes {
		if len(t.leaving[i]) > 0 {
			t.root(i)
		}
	}
}

func (t *tree) root(first int) {
	for t.postponed = []int{first}; len(t.postponed) > 0; t.postponed = t.postponed[1:] {
		if i := t.postponed[0]; t.state[i] == undrawn {
			fmt.Fprintf(t.out, "\n%s\n", t.Nodes[i].Label())
			t.branches(i, "", 1)
		}
	}
}

func (t *tree) branches(from int, indent string, depth int) {
	t.state[from] = drawing
	for i, e := range t.leaving[from] {
		branch, below := "├─", "│  "
		if i == len(t.leaving[from])-1 {
			branch, below = "└─", "   "
		}
		if label := e.Label(); label != "" {
			branch += " " + label
		}
		remark := ""
		switch {
		case len(t.leaving[e.To]) == 0:
		case t.state[e.To] == drawing:
			remark = " (back)"
		case t.state[e.To] == drawn:
			remark = " (see above)"
		case depth == deepest:
			remark, t.postponed = " (see below)", append(t.postponed, e.To)
		}
		fmt.Fprintf(t.out, "%s%s → %s%s\n", indent, branch, t.Nodes[e.To].Label(), remark)
		if remark == "" {
			t.branches(e.To, indent+below, depth+1)
		}
	}
	t.state[from] = drawn
}
