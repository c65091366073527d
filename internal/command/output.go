package command

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Printable spells out the characters that a terminal would act on.
func Printable(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Count words a number of things.
func Count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// WriteJSON writes the value indented.
func WriteJSON[T any](w io.Writer, value T) error { return newEncoder(w, "").Encode(value) }

const jsonIndent = "  "

func newEncoder(w io.Writer, margin string) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent(margin, jsonIndent)
	return encoder
}

// WriteJSONWith is WriteJSON for a frame whose last empty list is to hold the items. It holds one item at a time
// as text, where WriteJSON would hold all of them twice.
func WriteJSONWith[F, T any](w io.Writer, frame F, items []T) error {
	var text bytes.Buffer
	if err := WriteJSON(&text, frame); err != nil {
		return err
	}
	inside := bytes.LastIndex(text.Bytes(), []byte("[]")) + 1
	head, tail := text.String()[:inside], text.String()[inside:]
	line := head[strings.LastIndexByte(head, '\n')+1:]
	margin := line[:len(line)-len(strings.TrimLeft(line, " "))]

	out, encoder := bufio.NewWriter(w), newEncoder(&text, margin+jsonIndent)
	fmt.Fprint(out, head)
	for i := range items {
		text.Reset()
		if err := encoder.Encode(&items[i]); err != nil {
			return err
		}
		fmt.Fprintf(out, "\n%s%s%s", margin, jsonIndent, bytes.TrimSpace(text.Bytes()))
		if i < len(items)-1 {
			fmt.Fprint(out, ",")
		} else {
			fmt.Fprint(out, "\n", margin)
		}
	}
	fmt.Fprint(out, tail)
	return out.Flush()
}

// Choose returns what the output flag names.
func Choose[T any](formats map[string]T, name string) (T, error) {
	format, ok := formats[name]
	if !ok {
		return format, CannotRun(fmt.Errorf("unknown output %q: use one of %s", name, strings.Join(slices.Sorted(maps.Keys(formats)), ", ")))
	}
	return format, nil
}
