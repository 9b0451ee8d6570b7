package listwatch

import (
	"bytes"
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"servicepods.io/servicepods/internal/state"
)

const envelopeType, envelopeObject protowire.Number = 1, 2

var (
	// name, namespace, uid, resourceVersion, the two timestamps, labels, annotations and ownerReferences.
	metadataFields = fields{1: nil, 3: nil, 5: nil, 6: nil, 8: nil, 9: nil, 11: nil, 12: nil, 13: nil}
	// name, the name, number and protocol of each port, and restartPolicy.
	containerFields = fields{1: nil, 6: {1: nil, 3: nil, 4: nil}, 24: nil}
	// Those, resources, and whether it has a readinessProbe or a startupProbe.
	sizedContainerFields = fields{1: nil, 6: containerFields[6], 8: nil, 11: {}, 22: {}, 24: nil}
	// containers, hostNetwork and initContainers.
	podSpecFields = fields{2: containerFields, 11: nil, 20: containerFields}
	// whether each volume is an emptyDir or a claim, containers and initContainers.
	templateSpecFields = fields{1: {2: {2: {}, 10: {}}}, 2: sizedContainerFields, 20: sizedContainerFields}
	// name, state, lastState, ready and image.
	containerStatusFields = fields{1: nil, 2: nil, 3: nil, 4: nil, 6: nil}
	// type, status, reason and message.
	conditionFields = fields{1: nil, 2: nil, 5: nil, 6: nil}

	podKind        = corev1.SchemeGroupVersion.WithKind("Pod")
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
	replicaSetKind = appsv1.SchemeGroupVersion.WithKind("ReplicaSet")

	// fieldsOf has the metadata, spec and status of the large kinds that a cluster has most of.
	fieldsOf = map[schema.GroupVersionKind]fields{
		podKind: {
			1: metadataFields,
			2: podSpecFields,
			// phase, conditions, containerStatuses, initContainerStatuses and podIPs.
			3: {1: nil, 2: conditionFields, 8: containerStatusFields, 10: containerStatusFields, 12: nil},
		},
		// The spec has replicas, selector and template.
		deploymentKind: {1: nil, 2: {1: nil, 2: nil, 3: {1: nil, 2: templateSpecFields}}, 3: nil},
		replicaSetKind: {1: metadataFields, 2: {1: nil, 2: nil, 3: {1: nil}}, 3: nil},
	}
)

var errNeededWhole = errors.New("not an object to skim")

// skim decodes the fieldsOf an object in protobuf.
func skim(data []byte) (runtime.Object, schema.GroupVersionKind, error) {
	envelope, ok := bytes.CutPrefix(data, []byte("k8s\x00"))
	var meta runtime.TypeMeta
	if !ok || meta.Unmarshal(submessage(envelope, envelopeType)) != nil {
		return nil, schema.GroupVersionKind{}, errNeededWhole
	}
	kind, message := meta.GroupVersionKind(), submessage(envelope, envelopeObject)
	if fieldsOf[kind] == nil || message == nil {
		return nil, kind, errNeededWhole
	}
	// With no interface between it and Unmarshal, this stays on the stack.
	const usual = 4096
	message, err := appendFields(make([]byte, 0, usual), message, fieldsOf[kind])
	if err != nil {
		return nil, kind, err
	}
	switch kind {
	case deploymentKind:
		deployment := &appsv1.Deployment{}
		return deployment, kind, deployment.Unmarshal(message)
	case replicaSetKind:
		set := &appsv1.ReplicaSet{}
		return set, kind, set.Unmarshal(message)
	}
	// Unmarshal would grow these lists from one element, and leave each step as garbage.
	pod := &corev1.Pod{}
	pod.Spec.Containers, pod.Status.Conditions = make([]corev1.Container, 0, 2), make([]corev1.PodCondition, 0, 5)
	if err = pod.Unmarshal(message); err == nil && (state.MayBeOurs(pod) || state.AwaitsSandbox(pod)) {
		err = errNeededWhole
	}
	return pod, kind, err
}
