package topology

import (
	"bytes"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

type valueKind uint8

const (
	absent valueKind = iota
	text
	integer
	// other covers booleans, null, fractions, lists and tables, which are kept as compact JSON.
	other
)

// Value is one argument or policy setting. Values are comparable, and the zero Value is an absent one.
type Value struct {
	kind   valueKind
	text   string
	number int64
}

// Text makes a string value.
func Text(s string) Value { return Value{kind: text, text: s} }

// Int makes an integer value.
func Int(n int64) Value { return Value{kind: integer, number: n} }

// Bool makes a boolean value.
func Bool(b bool) Value { return Value{kind: other, text: strconv.FormatBool(b)} }

// Present reports whether there is a value at all.
func (v Value) Present() bool { return v.kind != absent }

// AsText returns the value if it is a string.
func (v Value) AsText() (string, bool) {
	if v.kind != text {
		return "", false
	}
	return v.text, true
}

// AsInt returns the value if it is an integer.
func (v Value) AsInt() (int64, bool) { return v.number, v.kind == integer }

// String returns the value for a message: strings quoted, and "none" for an absent one.
func (v Value) String() string { return string(v.Append(make([]byte, 0, 64))) }

// Append appends what String returns.
func (v Value) Append(out []byte) []byte {
	switch v.kind {
	case absent:
		return append(out, "none"...)
	case text:
		return strconv.AppendQuote(out, v.text)
	case integer:
		return strconv.AppendInt(out, v.number, 10)
	default:
		return append(out, v.text...)
	}
}

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	switch v.kind {
	case absent:
		return []byte("null"), nil
	case text:
		return json.Marshal(v.text)
	default:
		return []byte(v.String()), nil
	}
}

// UnmarshalJSON implements json.Unmarshaler. Whole numbers become integers however they are spelt.
func (v *Value) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*v = Value{kind: text}
		if bytes.IndexByte(data, '\\') < 0 {
			v.text = string(data[1 : len(data)-1])
			return nil
		}
		return json.Unmarshal(data, &v.text)
	}
	if n, err := strconv.ParseInt(string(data), 10, 64); err == nil {
		*v = Int(n)
		return nil
	}
	if f, err := strconv.ParseFloat(string(data), 64); err == nil && f == math.Trunc(f) && math.Abs(f) <= 1<<53 {
		*v = Int(int64(f))
		return nil
	}
	var compact bytes.Buffer
	err := json.Compact(&compact, data)
	*v = Value{kind: other, text: compact.String()}
	return err
}

// Arguments is the argument table of a queue, exchange or binding, or the definition of a policy.
type Arguments map[string]Value

// Equal reports whether both tables hold the same values. Nil equals empty.
func (a Arguments) Equal(b Arguments) bool { return maps.Equal(a, b) }

// String lists the table in key order, so equal tables give equal strings.
func (a Arguments) String() string {
	if len(a) == 0 {
		return ""
	}
	keys, out := make([]string, 0, 8), make([]byte, 0, 256)
	for key := range a {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for i, key := range keys {
		if i > 0 {
			out = append(out, ", "...)
		}
		if strings.ContainsAny(key, `=,"`) {
			out = strconv.AppendQuote(out, key)
		} else {
			out = append(out, key...)
		}
		out = a[key].Append(append(out, '='))
	}
	return string(out)
}

// MarshalJSON writes nil as an empty table, since the broker refuses null.
func (a Arguments) MarshalJSON() ([]byte, error) {
	if len(a) == 0 {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]Value(a))
}

// UnmarshalJSON also takes [], which is how some brokers write an empty table.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	if len(bytes.Trim(data, "[]{} \t\r\n")) == 0 {
		*a = nil
		return nil
	}
	return json.Unmarshal(data, (*map[string]Value)(a))
}
