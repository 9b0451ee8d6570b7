package listwatch

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/streaming"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	restwatch "k8s.io/client-go/rest/watch"

	"servicepods.io/servicepods/internal/state"
)

// Every event is read into one buffer, so an object that pointed into it would change.
func TestTheEventsOfAWatchOutliveItsBuffer(t *testing.T) {
	encoder, whole := codec(t, runtime.ContentTypeProtobuf)
	next := randomPods(2)
	var sent []watch.Event
	for range 20 {
		for _, eventType := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
			sent = append(sent, watch.Event{Type: eventType, Object: decode(t, whole, encode(t, encoder, next()))})
		}
	}
	info, _ := runtime.SerializerInfoForMediaType(scheme.Codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
		stream := restwatch.NewEncoder(streaming.NewEncoder(info.StreamSerializer.NewFrameWriter(w), info.StreamSerializer), encoder)
		for _, event := range sent {
			if err := stream.Encode(&event); err != nil {
				t.Error(err)
			}
		}
	}))
	defer server.Close()

	client, err := NewSkimmingClient(&rest.Config{Host: server.URL}, server.Client())
	if err != nil {
		t.Fatal(err)
	}
	opened, err := client.CoreV1().Pods("").Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var received []watch.Event
	for event := range opened.ResultChan() {
		received = append(received, event)
	}
	if len(received) != len(sent) {
		t.Fatalf("%d events were sent, and %d received", len(sent), len(received))
	}
	for i, got := range received {
		if _, isPod := got.Object.(*corev1.Pod); !isPod || got.Type != sent[i].Type || !reflect.DeepEqual(state.NewRecord(got.Object), state.NewRecord(sent[i].Object)) {
			t.Errorf("event %d is %s %+v, want %s %+v", i, got.Type, state.NewRecord(got.Object), sent[i].Type, state.NewRecord(sent[i].Object))
		}
	}
}
