package message

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	amqp "github.com/rabbitmq/amqp091-go"

	"dlxoperator.dev/dlx-operator/internal/topology"
)

// text is an AMQP string, which may hold any bytes. JSON holds only UTF-8, so the others are written in base64.
type text string

const base64Prefix = "base64:"

func encodeText(s string) string {
	if utf8.ValidString(s) && !strings.HasPrefix(s, base64Prefix) {
		return s
	}
	return base64Prefix + base64.StdEncoding.EncodeToString([]byte(s))
}

func decodeText(s string) (string, error) {
	encoded, isEncoded := strings.CutPrefix(s, base64Prefix)
	if !isEncoded {
		return s, nil
	}
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	return string(decoded), err
}

func decodeShortText(s string) (string, error) {
	decoded, err := decodeText(s)
	if err == nil && len(decoded) > topology.MaxShortString {
		err = fmt.Errorf("%s is longer than the %d bytes that AMQP allows", Preview([]byte(decoded), 20), topology.MaxShortString)
	}
	return decoded, err
}

func (t text) MarshalText() ([]byte, error) { return []byte(encodeText(string(t))), nil }

func (t *text) UnmarshalText(data []byte) error {
	decoded, err := decodeShortText(string(data))
	*t = text(decoded)
	return err
}

func encodeTable(table amqp.Table) map[string]any {
	encoded := make(map[string]any, len(table))
	for name, value := range table {
		encoded[encodeText(name)] = encodeValue(value)
	}
	return encoded
}

// encodeValue writes what JSON has no type for as {"type": "value"}. Numbers are strings, which no tool rounds.
func encodeValue(value any) any {
	typed := func(name string, value any) any { return map[string]any{name: value} }
	switch v := value.(type) {
	case nil, bool:
		return v
	case string:
		return encodeText(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = encodeValue(item)
		}
		return items
	case amqp.Table:
		return typed("table", encodeTable(v))
	case []byte:
		return typed("bytes", base64.StdEncoding.EncodeToString(v))
	case time.Time:
		return typed("timestamp", strconv.FormatInt(v.Unix(), 10))
	case amqp.Decimal:
		return typed("decimal", HeaderText(v))
	default:
		return typed(fmt.Sprintf("%T", v), fmt.Sprint(v))
	}
}

func decodeTable(encoded map[string]any) (amqp.Table, error) {
	table := make(amqp.Table, len(encoded))
	for encodedName, value := range encoded {
		name, err := decodeShortText(encodedName)
		if err == nil {
			table[name], err = decodeValue(value)
		}
		if err != nil {
			return nil, fmt.Errorf("header %s: %w", Preview([]byte(encodedName), 60), err)
		}
	}
	return table, nil
}

func decodeValue(encoded any) (value any, err error) {
	switch v := encoded.(type) {
	case nil, bool:
		return v, nil
	case string:
		return decodeText(v)
	case []any:
		var items []any
		for _, item := range v {
			if value, err = decodeValue(item); err != nil {
				return nil, err
			}
			items = append(items, value)
		}
		return items, nil
	case map[string]any:
		if table, isTable := v["table"].(map[string]any); isTable && len(v) == 1 {
			return decodeTable(table)
		}
		for name, content := range v {
			if spelt, isText := content.(string); isText && len(v) == 1 {
				return decodeTyped(name, spelt)
			}
		}
	}
	return nil, errors.New(`a number or a table needs its type: write it like {"int64": "5"} or {"table": {}}`)
}

func decodeTyped(name, spelt string) (any, error) {
	switch name {
	case "int8":
		return signed[int8](spelt, 8)
	case "int16":
		return signed[int16](spelt, 16)
	case "int32":
		return signed[int32](spelt, 32)
	case "int64":
		return signed[int64](spelt, 64)
	case "uint8":
		return unsigned[uint8](spelt, 8)
	case "uint16":
		return unsigned[uint16](spelt, 16)
	case "uint32":
		return unsigned[uint32](spelt, 32)
	case "float32":
		f, err := strconv.ParseFloat(spelt, 32)
		return float32(f), err
	case "float64":
		return strconv.ParseFloat(spelt, 64)
	case "bytes":
		return base64.StdEncoding.DecodeString(spelt)
	case "timestamp":
		seconds, err := signed[int64](spelt, 64)
		return time.Unix(seconds, 0), err
	case "decimal":
		digits, places, _ := strings.Cut(spelt, "e-")
		value, badDigits := signed[int32](digits, 32)
		scale, badPlaces := unsigned[uint8](places, 8)
		return amqp.Decimal{Value: value, Scale: scale}, errors.Join(badDigits, badPlaces)
	default:
		return nil, fmt.Errorf("%q is no AMQP type", name)
	}
}

func signed[T int8 | int16 | int32 | int64](spelt string, bits int) (T, error) {
	n, err := strconv.ParseInt(spelt, 10, bits)
	return T(n), err
}

func unsigned[T uint8 | uint16 | uint32](spelt string, bits int) (T, error) {
	n, err := strconv.ParseUint(spelt, 10, bits)
	return T(n), err
}
