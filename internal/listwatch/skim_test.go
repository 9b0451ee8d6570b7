package listwatch

import (
	"reflect"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// codec returns client-go's own encoder and decoder for a media type.
func codec(t *testing.T, mediaType string) (runtime.Encoder, runtime.Decoder) {
	codecs := scheme.Codecs.WithoutConversion()
	info, ok := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaType)
	if !ok {
		t.Fatalf("client-go has no serializer for %s", mediaType)
	}
	return codecs.EncoderForVersion(info.Serializer, schema.GroupVersions{corev1.SchemeGroupVersion, appsv1.SchemeGroupVersion}), codecs.DecoderToVersion(info.Serializer, nil)
}

func encode(t *testing.T, encoder runtime.Encoder, object runtime.Object) []byte {
	data, err := runtime.Encode(encoder, object)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t *testing.T, decoder runtime.Decoder, data []byte) runtime.Object {
	object, err := runtime.Decode(decoder, data)
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func oneOf[T comparable](c randfill.Continue, values ...T) T { return values[c.Intn(len(values))] }

// randomPods fills every field, so that a record which comes to read one that is
// skimmed over fails the test. Those that it reads today get values with a meaning.
func randomPods(seed int64) func() *corev1.Pod {
	filler := randfill.NewWithSeed(seed).NilChance(0.2).NumElements(1, 2).Funcs(
		func(phase *corev1.PodPhase, c randfill.Continue) {
			*phase = oneOf(c, corev1.PodPending, corev1.PodRunning, corev1.PodSucceeded, corev1.PodFailed)
		},
		func(condition *corev1.PodCondition, c randfill.Continue) {
			condition.Type, condition.Reason = oneOf(c, corev1.PodReady, corev1.PodScheduled, corev1.PodReadyToStartContainers), corev1.PodReasonUnschedulable
			condition.LastTransitionTime = metav1.Unix(int64(c.Intn(1000)), 0)
			condition.Status, condition.Message = oneOf(c, corev1.ConditionTrue, corev1.ConditionFalse), c.String(0)
		},
		func(waiting *corev1.ContainerStateWaiting, c randfill.Continue) {
			waiting.Reason, waiting.Message = oneOf(c, "ErrImagePull", "CrashLoopBackOff", "CreateContainerConfigError", "PodInitializing"), c.String(0)
		},
		func(state *corev1.ContainerState, c randfill.Continue) {
			c.FillNoCustom(state)
			*state = oneOf(c, corev1.ContainerState{Waiting: state.Waiting}, corev1.ContainerState{Running: state.Running}, corev1.ContainerState{Terminated: state.Terminated})
		},
		func(policy *corev1.ContainerRestartPolicy, _ randfill.Continue) {
			*policy = corev1.ContainerRestartPolicyAlways
		},
		func(pod *corev1.Pod, c randfill.Continue) {
			c.FillNoCustom(pod)
			pod.TypeMeta, pod.DeletionTimestamp = metav1.TypeMeta{}, oneOf(c, nil, nil, pod.DeletionTimestamp)
			key := oneOf(c, marks.Keep, marks.CreatedFor, corev1.MirrorPodAnnotationKey)
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "web")
			if key == marks.CreatedFor {
				pod.OwnerReferences = []metav1.OwnerReference{{Kind: "Service", Name: "web"}}
				pod.Spec.Containers = []corev1.Container{{Name: state.PlaceholderContainer, Args: []string{state.PlaceholderContainer}}}
			}
		})
	return func() *corev1.Pod {
		pod := &corev1.Pod{}
		filler.Fill(pod)
		return pod
	}
}

func TestASkimmedPodGivesTheSameRecord(t *testing.T) {
	encoder, whole := codec(t, runtime.ContentTypeProtobuf)
	next := randomPods(1)
	for i := range 500 {
		data := encode(t, encoder, next())
		skimmed, _ := decode(t, skimmer{whole}, data).(*corev1.Pod)
		got, want := state.NewPod(skimmed), state.NewRecord(decode(t, whole, data))
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("pod %d: skimmed, its record is\n%+v\nand whole\n%+v", i, got, want)
		}
		if got.CreatedFor == "" && !state.AwaitsSandbox(skimmed) && len(skimmed.Spec.Volumes)+len(skimmed.ManagedFields)+len(skimmed.Status.HostIPs) > 0 {
			t.Fatalf("pod %d is someone else's, and was decoded whole", i)
		}
	}
}

func TestASkimmedWorkloadGivesTheSameRecord(t *testing.T) {
	encoder, whole := codec(t, runtime.ContentTypeProtobuf)
	filler := randfill.NewWithSeed(1).NilChance(0.2).NumElements(1, 2).Funcs(
		func(*metav1.TypeMeta, randfill.Continue) {},
		func(selector *metav1.LabelSelector, c randfill.Continue) {
			selector.MatchLabels = map[string]string{"app": oneOf(c, "web", "api")}
		},
		func(meta *metav1.ObjectMeta, c randfill.Continue) {
			c.FillNoCustom(meta)
			meta.DeletionTimestamp = oneOf(c, nil, nil, meta.DeletionTimestamp)
			metav1.SetMetaDataAnnotation(meta, oneOf(c, marks.Keep, marks.Replicas, marks.WakeReplicas), oneOf(c, "true", "3"))
		},
		func(entry *metav1.ManagedFieldsEntry, c randfill.Continue) {
			entry.Manager, entry.FieldsV1 = oneOf(c, marks.FieldManager, "helm"), metav1.NewFieldsV1(`{"f:spec":{"f:replicas":{}}}`)
		},
		func(status *corev1.ConditionStatus, _ randfill.Continue) { *status = corev1.ConditionTrue },
		func(kind *appsv1.DeploymentConditionType, _ randfill.Continue) {
			*kind = appsv1.DeploymentReplicaFailure
		},
		func(kind *appsv1.ReplicaSetConditionType, _ randfill.Continue) {
			*kind = appsv1.ReplicaSetReplicaFailure
		})
	for i := range 200 {
		for _, object := range []runtime.Object{&appsv1.Deployment{}, &appsv1.ReplicaSet{}} {
			filler.Fill(object)
			data := encode(t, encoder, object)
			skimmed, _, err := skim(data)
			if err != nil {
				t.Fatalf("%T %d: %v", object, i, err)
			}
			if got, want := state.NewRecord(skimmed), state.NewRecord(decode(t, whole, data)); !reflect.DeepEqual(got, want) {
				t.Fatalf("%T %d: skimmed, its record is\n%+v\nand whole\n%+v", object, i, got, want)
			}
		}
	}
}

func TestOtherKindsAndJSONAreDecodedWhole(t *testing.T) {
	for _, tc := range []struct {
		mediaType string
		object    runtime.Object
	}{
		{runtime.ContentTypeJSON, &corev1.Pod{Spec: corev1.PodSpec{NodeName: "a"}}},
		{runtime.ContentTypeProtobuf, &corev1.Service{Spec: corev1.ServiceSpec{ClusterIP: "None"}}},
		{runtime.ContentTypeProtobuf, &metav1.Status{Code: 410}},
	} {
		encoder, whole := codec(t, tc.mediaType)
		if got := decode(t, skimmer{whole}, encode(t, encoder, tc.object)); !reflect.DeepEqual(got, tc.object) {
			t.Errorf("a %T in %s was decoded as %+v", tc.object, tc.mediaType, got)
		}
	}
}

func TestATruncatedPodIsAnError(t *testing.T) {
	encoder, whole := codec(t, runtime.ContentTypeProtobuf)
	data := encode(t, encoder, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", Annotations: map[string]string{marks.Keep: "true"}}})
	if pod, err := runtime.Decode(skimmer{whole}, data[:len(data)/2]); err == nil {
		t.Errorf("half of a pod was decoded as %+v", pod)
	}
}
