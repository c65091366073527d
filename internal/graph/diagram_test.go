package graph

import "testing"

func TestANameStaysTextInMermaid(t *testing.T) {
	for name, want := range map[string]string{
		"orders.retry_1 [error: Code]": "orders.retry_1 [error: Code]",
		"<b>`x`":                       "#60;b#62;#96;x#96;",
		"__x__":                        "#95;#95;x#95;#95;",
		"[x](y)":                       "[x#93;#40;y)",
		"fa:fa-car":                    "fa#58;#102;a-car",
		"a@b.example":                  "a#64;b.example",
		"---":                          "#45;--",
		"1.":                           "#49;#46;",
	} {
		if got := mermaidText(name); got != `"`+want+`"` {
			t.Errorf("%s is written as %s, not %q", name, got, want)
		}
	}
}
