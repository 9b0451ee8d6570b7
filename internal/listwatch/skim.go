package listwatch

import (
	"errors"
	"net/http"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// NewSkimmingClient returns a client for Follow, whose watches decode only the parts
// of a pod, a Deployment or a ReplicaSet that its record is made from. Decoding the
// rest, and collecting it again, would be the largest item in the profile of a start-up.
func NewSkimmingClient(config *rest.Config, httpClient *http.Client) (kubernetes.Interface, error) {
	skimming := func(path string, version schema.GroupVersion) (*rest.RESTClient, error) {
		config := rest.CopyConfig(config)
		config.APIPath, config.GroupVersion = path, &version
		config.NegotiatedSerializer = skimmingCodecs{scheme.Codecs.WithoutConversion()}
		return rest.RESTClientForConfigAndClient(config, httpClient)
	}
	client, err := kubernetes.NewForConfigAndClient(config, httpClient)
	core, coreErr := skimming("/api", corev1.SchemeGroupVersion)
	apps, appsErr := skimming("/apis", appsv1.SchemeGroupVersion)
	if err := errors.Join(err, coreErr, appsErr); err != nil {
		return nil, err
	}
	return skimmingClient{client, corev1client.New(core), appsv1client.New(apps)}, nil
}

type skimmingClient struct {
	kubernetes.Interface
	core corev1client.CoreV1Interface
	apps appsv1client.AppsV1Interface
}

func (c skimmingClient) CoreV1() corev1client.CoreV1Interface { return c.core }
func (c skimmingClient) AppsV1() appsv1client.AppsV1Interface { return c.apps }

type skimmingCodecs struct{ runtime.NegotiatedSerializer }

func (c skimmingCodecs) DecoderToVersion(decoder runtime.Decoder, version runtime.GroupVersioner) runtime.Decoder {
	return skimmer{c.NegotiatedSerializer.DecoderToVersion(decoder, version)}
}

func (c skimmingCodecs) SupportedMediaTypes() []runtime.SerializerInfo {
	all := slices.Clone(c.NegotiatedSerializer.SupportedMediaTypes())
	for i, info := range all {
		if info.MediaType == runtime.ContentTypeProtobuf {
			stream := *info.StreamSerializer
			stream.Serializer = eventOpener{stream.Serializer}
			all[i].StreamSerializer = &stream
		}
	}
	return all
}

// eventOpener points a watch event at its object's bytes, where client-go would copy
// them. The watch decodes the object before it reads into the same buffer again.
type eventOpener struct{ runtime.Serializer }

const eventType, eventObject, objectBytes protowire.Number = 1, 2, 1

func (o eventOpener) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	event, ok := into.(*metav1.WatchEvent)
	object := submessage(submessage(data, eventObject), objectBytes)
	if !ok || object == nil {
		return o.Serializer.Decode(data, defaults, into)
	}
	event.Type, event.Object.Raw = string(submessage(data, eventType)), object
	return event, defaults, nil
}

type skimmer struct{ whole runtime.Decoder }

// Decode leaves to client-go all that it does not skim: JSON, other kinds, our own pods,
// pods that await their volumes, and whatever is malformed. Only a watch passes no object to fill.
func (s skimmer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	if into == nil {
		if object, kind, err := skim(data); err == nil {
			return object, &kind, nil
		}
	}
	return s.whole.Decode(data, defaults, into)
}
