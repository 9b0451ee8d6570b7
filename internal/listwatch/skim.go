package listwatch

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"servicepods.io/servicepods/internal/state"
)

// NewSkimmingClient returns a client for Follow, whose watches decode only the
// parts of a pod that its record is made from. Decoding the rest, and collecting
// it again, would be the largest item in the profile of a start-up.
func NewSkimmingClient(config *rest.Config, httpClient *http.Client) (kubernetes.Interface, error) {
	client, err := kubernetes.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath, config.GroupVersion = "/api", &corev1.SchemeGroupVersion
	config.NegotiatedSerializer = skimmingCodecs{scheme.Codecs.WithoutConversion()}
	core, err := rest.RESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return skimmingClient{client, typedcorev1.New(core)}, nil
}

type skimmingClient struct {
	kubernetes.Interface
	core typedcorev1.CoreV1Interface
}

func (c skimmingClient) CoreV1() typedcorev1.CoreV1Interface { return c.core }

type skimmingCodecs struct{ runtime.NegotiatedSerializer }

func (c skimmingCodecs) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return skimmer{c.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

type skimmer struct{ whole runtime.Decoder }

var podKind = corev1.SchemeGroupVersion.WithKind("Pod")

// Decode leaves to client-go all that it does not skim: JSON, other kinds, our
// own pods, and whatever is malformed. Only a watch passes no object to fill.
func (s skimmer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if into == nil {
		if pod, err := skimPod(data); err == nil && !state.MayBeOurs(pod) {
			return pod, &podKind, nil
		}
	}
	return s.whole.Decode(data, defaults, into)
}

// Field numbers are part of Kubernetes' API. They are in its generated.proto files.
const (
	envelopeType, envelopeObject  protowire.Number = 1, 2
	podMetadata, podStatus        protowire.Number = 1, 3
	metadataManagedFields         protowire.Number = 17
	statusPhase, statusConditions protowire.Number = 1, 2
)

var errNoPod = errors.New("not a pod in protobuf")

// skimPod returns a pod's metadata less the managed fields, its phase and its conditions.
func skimPod(data []byte) (*corev1.Pod, error) {
	envelope, ok := bytes.CutPrefix(data, []byte("k8s\x00"))
	if !ok {
		return nil, errNoPod
	}
	var kind runtime.TypeMeta
	if err := kind.Unmarshal(submessage(envelope, envelopeType)); err != nil || kind.GroupVersionKind() != podKind {
		return nil, errNoPod
	}
	object, pod := submessage(envelope, envelopeObject), &corev1.Pod{}
	metadata, status := submessage(object, podMetadata), submessage(object, podStatus)
	if metadata == nil || status == nil {
		return nil, errNoPod
	}
	return pod, errors.Join(
		unmarshalOnly(metadata, pod.ObjectMeta.Unmarshal, func(n protowire.Number) bool { return n != metadataManagedFields }),
		unmarshalOnly(status, pod.Status.Unmarshal, func(n protowire.Number) bool { return n == statusPhase || n == statusConditions }))
}

// submessage returns nil if the field is absent, or the message is malformed before its end.
func submessage(message []byte, wanted protowire.Number) []byte {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		}
		if _, wireType, tag := protowire.ConsumeTag(message); number == wanted && wireType == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[tag:])
			return value
		}
		message = message[size:]
	}
	return nil
}

// unmarshalOnly passes the wanted fields one by one to a generated Unmarshal,
// which adds each to what it has.
func unmarshalOnly(message []byte, unmarshal func([]byte) error, wanted func(protowire.Number) bool) error {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return fmt.Errorf("reading a field: %w", protowire.ParseError(size))
		}
		if wanted(number) {
			if err := unmarshal(message[:size]); err != nil {
				return err
			}
		}
		message = message[size:]
	}
	return nil
}
