package listwatch

import (
	"encoding/binary"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// fields chooses the fields of a message by number. A nil value keeps one whole.
// The numbers are part of Kubernetes' API, and are in its generated.proto files.
type fields map[protowire.Number]fields

// submessage returns nil if the field is absent, or the message is malformed before its end.
func submessage(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if number == wanted {
			return contentOf(message[:size])
		}
		message = message[size:]
	}
	return nil
}

// contentOf returns nil for a field that holds a number.
func contentOf(field []byte) []byte {
	_, wireType, tag := protowire.ConsumeTag(field)
	if wireType != protowire.BytesType {
		return nil
	}
	content, _ := protowire.ConsumeBytes(field[tag:])
	return content
}

// appendFields appends a copy of the message that has only the wanted fields.
func appendFields(out, message []byte, wanted fields) ([]byte, error) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, fmt.Errorf("reading a field: %w", protowire.ParseError(size))
		}
		field := message[:size]
		message = message[size:]
		switch inner, ok := wanted[number]; {
		case !ok:
		case inner == nil:
			out = append(out, field...)
		default:
			out = protowire.AppendTag(out, number, protowire.BytesType)
			start := len(out)
			var err error
			if out, err = appendFields(out, contentOf(field), inner); err != nil {
				return nil, err
			}
			var length [binary.MaxVarintLen64]byte
			out = slices.Insert(out, start, protowire.AppendVarint(length[:0], uint64(len(out)-start))...)
		}
	}
	return out, nil
}
