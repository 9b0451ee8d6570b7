package listwatch

import (
	"encoding/json"
	"os"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/internal/state"
)

// storedPod is the pod of make bench, with what a ReplicaSet and the API server add to it.
func storedPod(b *testing.B) *corev1.Pod {
	check := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	text, err := os.ReadFile("../../test/bench/pod.yaml")
	check(err)
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}
	check(yaml.UnmarshalStrict(text, pod))
	check(yaml.UnmarshalStrict([]byte(addedToPod), pod))
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		c.ImagePullPolicy, c.TerminationMessagePath, c.TerminationMessagePolicy = corev1.PullIfNotPresent, "/dev/termination-log", corev1.TerminationMessageReadFile
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "kube-api-access-x7k2p", ReadOnly: true, MountPath: "/var/run/secrets/kubernetes.io/serviceaccount"})
	}
	var token corev1.Volume
	check(yaml.UnmarshalStrict([]byte(tokenVolume), &token))
	pod.Spec.Volumes = append(pod.Spec.Volumes, token)

	fields := managedfieldstest.NewFakeFieldManager(applyconfigurations.NewTypeConverter(scheme.Scheme), pod.GroupVersionKind())
	stored, err := fields.Update(&corev1.Pod{TypeMeta: pod.TypeMeta}, pod, "kube-controller-manager")
	check(err)
	return stored.(*corev1.Pod)
}

const (
	addedToPod = `
metadata:
  namespace: shop
  uid: 0b6f3c1e-8a4d-4f2b-9c7e-5d1a2b3c4d5e
  resourceVersion: "12345678"
  creationTimestamp: "2026-01-12T09:30:02Z"
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: checkout-7d9c5b6f8, uid: 5e4d3c2b-1a0f-4e9d-8c7b-6a5f4e3d2c1b, controller: true, blockOwnerDeletion: true}
spec:
  nodeName: node-1
  dnsPolicy: ClusterFirst
  restartPolicy: Always
  schedulerName: default-scheduler
  serviceAccountName: default
  terminationGracePeriodSeconds: 30
  tolerations:
    - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
    - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}`

	tokenVolume = `
name: kube-api-access-x7k2p
projected:
  defaultMode: 420
  sources:
    - serviceAccountToken: {expirationSeconds: 3607, path: token}
    - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
    - downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}`
)

// BenchmarkPodToRecord sets skimming against client-go's own decoder, for what a
// watch does with each pod: from protobuf to the record.
func BenchmarkPodToRecord(b *testing.B) {
	pod := storedPod(b)
	codecs := scheme.Codecs.WithoutConversion()
	protobuf, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), runtime.ContentTypeProtobuf)
	data, err := runtime.Encode(protobuf.Serializer, pod)
	if err != nil {
		b.Fatal(err)
	}
	asJSON, err := json.Marshal(pod)
	if err != nil {
		b.Fatal(err)
	}
	plain := codecs.DecoderToVersion(protobuf.Serializer, nil)

	run := func(name string, decoder runtime.Decoder) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				object, err := runtime.Decode(decoder, data)
				if err != nil {
					b.Fatal(err)
				}
				if record := state.NewPod(object.(*corev1.Pod)); !record.Ready {
					b.Fatalf("the record is %+v", record)
				}
			}
			b.ReportMetric(float64(len(asJSON)), "JSON-bytes")
		})
	}
	run("plain", plain)
	run("skimmed", skimmer{plain})
}
