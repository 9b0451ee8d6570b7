package state

import (
	"runtime"
	"strings"
	"testing"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// replica has strings of its own, as an object that was just decoded does.
func replica(name, version string) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
		Namespace: strings.Clone("shop"), Name: name, ResourceVersion: version, Labels: map[string]string{"app": "web"},
		OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: strings.Clone("web-7d9"), Controller: new(true)}},
	}}
}

func sameCopy[S ~string](a, b S) bool {
	return a != "" && unsafe.StringData(string(a)) == unsafe.StringData(string(b))
}

func TestRecordsShareTextAcrossCollections(t *testing.T) {
	onNode := func() Endpoint {
		return NewSlice(&discoveryv1.EndpointSlice{Endpoints: []discoveryv1.Endpoint{
			{Addresses: []string{"10.0.0.1"}, NodeName: new(strings.Clone("worker-1"))},
		}}).Endpoints[0]
	}
	first, firstEndpoint := NewPod(replica("web-1", "1")), onNode()
	runtime.GC()
	second := NewPod(replica("web-2", "2"))
	if !sameCopy(first.Namespace, second.Namespace) || !sameCopy(first.Labels, second.Labels) || !sameCopy(first.Owner.Name(), second.Owner.Name()) {
		t.Error("replicas that arrive apart each keep their own namespace, labels or owner")
	}
	if !sameCopy(onNode().Node(), firstEndpoint.Node()) {
		t.Error("endpoints that arrive apart each keep their own node name")
	}
}

func TestOnlyAnEqualRecordIsReused(t *testing.T) {
	var cluster Cluster
	stored := NewPod(replica("web-1", "1"))
	cluster.Put(stored)
	if cluster.Reuse(NewPod(replica("web-1", "1"))) != Record(stored) {
		t.Error("a pod that was read again got a second record")
	}
	// A deletion's precondition needs the version, though no plan reads it.
	for _, changed := range []*Pod{NewPod(replica("web-1", "2")), NewPod(replica("web-2", "1"))} {
		if cluster.Reuse(changed) != Record(changed) {
			t.Errorf("%s at version %s was swapped for the stored record", changed.Name, changed.ResourceVersion)
		}
	}
}
