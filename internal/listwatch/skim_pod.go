package listwatch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// fields chooses the fields of a message by number. A nil value keeps one whole.
// The numbers are part of Kubernetes' API, and are in its generated.proto files.
type fields map[protowire.Number]fields

const envelopeType, envelopeObject protowire.Number = 1, 2

var (
	// name, namespace, uid, resourceVersion, the two timestamps, labels, annotations and ownerReferences.
	metadataFields = fields{1: nil, 3: nil, 5: nil, 6: nil, 8: nil, 9: nil, 11: nil, 12: nil, 13: nil}
	// name, the name and protocol of each port, and restartPolicy.
	containerFields = fields{1: nil, 6: {1: nil, 4: nil}, 24: nil}
	// name, state, lastState, ready and image.
	containerStatusFields = fields{1: nil, 2: nil, 3: nil, 4: nil, 6: nil}
	// type, status, reason and message.
	conditionFields = fields{1: nil, 2: nil, 5: nil, 6: nil}

	podFields = fields{
		1: metadataFields,
		// containers and initContainers.
		2: {2: containerFields, 20: containerFields},
		// phase, conditions, containerStatuses and initContainerStatuses.
		3: {1: nil, 2: conditionFields, 8: containerStatusFields, 10: containerStatusFields},
	}
)

var errNoPod = errors.New("not a pod in protobuf")

// skimPod decodes the podFields of a pod.
func skimPod(data []byte) (*corev1.Pod, error) {
	envelope, ok := bytes.CutPrefix(data, []byte("k8s\x00"))
	if !ok {
		return nil, errNoPod
	}
	var kind runtime.TypeMeta
	object := submessage(envelope, envelopeObject)
	if err := kind.Unmarshal(submessage(envelope, envelopeType)); err != nil || kind.GroupVersionKind() != podKind || object == nil {
		return nil, errNoPod
	}
	const usual = 2048
	skimmed, err := appendFields(make([]byte, 0, usual), object, podFields)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{}
	return pod, pod.Unmarshal(skimmed)
}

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
