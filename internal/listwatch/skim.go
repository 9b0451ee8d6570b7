package listwatch

import (
	"net/http"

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
