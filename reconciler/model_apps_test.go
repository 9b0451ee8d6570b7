package reconciler_test

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// The simulated API server's Deployments and StatefulSets.

type appsClient struct {
	appsv1client.AppsV1Interface
	*history
}

type deploymentClient struct {
	appsv1client.DeploymentInterface
	*history
}

type statefulSetClient struct {
	appsv1client.StatefulSetInterface
	*history
}

func (c client) CoreV1() corev1client.CoreV1Interface { return c }
func (c client) AppsV1() appsv1client.AppsV1Interface { return appsClient{history: c.history} }

func (c appsClient) Deployments(string) appsv1client.DeploymentInterface {
	return deploymentClient{history: c.history}
}

func (c appsClient) StatefulSets(string) appsv1client.StatefulSetInterface {
	return statefulSetClient{history: c.history}
}

func (c deploymentClient) Get(context.Context, string, metav1.GetOptions) (*appsv1.Deployment, error) {
	return getWorkload[appsv1.Deployment](c.history, "Deployment")
}

func (c statefulSetClient) Get(context.Context, string, metav1.GetOptions) (*appsv1.StatefulSet, error) {
	return getWorkload[appsv1.StatefulSet](c.history, "StatefulSet")
}

func (c deploymentClient) List(context.Context, metav1.ListOptions) (*appsv1.DeploymentList, error) {
	items, err := listWorkloads[appsv1.Deployment](c.history, "Deployment")
	c.running.read.noteListed("Deployment")
	return &appsv1.DeploymentList{Items: items}, err
}

func (c statefulSetClient) List(context.Context, metav1.ListOptions) (*appsv1.StatefulSetList, error) {
	items, err := listWorkloads[appsv1.StatefulSet](c.history, "StatefulSet")
	c.running.read.noteListed("StatefulSet")
	return &appsv1.StatefulSetList{Items: items}, err
}

func (c deploymentClient) Patch(ctx context.Context, _ string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*appsv1.Deployment, error) {
	return nil, c.patchWorkload(ctx, "Deployment", func(stored runtime.Object) (metav1.ObjectMeta, int32) {
		patched := applyPatch(stored.(*appsv1.Deployment), patch)
		return patched.ObjectMeta, *patched.Spec.Replicas
	})
}

func (c statefulSetClient) Patch(ctx context.Context, _ string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*appsv1.StatefulSet, error) {
	return nil, c.patchWorkload(ctx, "StatefulSet", func(stored runtime.Object) (metav1.ObjectMeta, int32) {
		patched := applyPatch(stored.(*appsv1.StatefulSet), patch)
		return patched.ObjectMeta, *patched.Spec.Replicas
	})
}

func listWorkloads[T appsv1.Deployment | appsv1.StatefulSet | batchv1.CronJob](h *history, kind string) ([]T, error) {
	if !h.running.pause() {
		return nil, errDead
	}
	w := h.workloads[kind]
	h.running.read.workloads[kind] = w
	if w == nil {
		return nil, nil
	}
	return []T{*any(w.object()).(*T)}, nil
}

func getWorkload[T appsv1.Deployment | appsv1.StatefulSet | batchv1.CronJob](h *history, kind string) (*T, error) {
	switch items, err := listWorkloads[T](h, kind); {
	case err != nil:
		return nil, err
	case len(items) == 0:
		return nil, notFound(kind, "db")
	default:
		return &items[0], nil
	}
}

func (h *history) patchWorkload(ctx context.Context, kind string, apply func(runtime.Object) (metav1.ObjectMeta, int32)) error {
	return h.write(ctx, func() error {
		stored := h.workloads[kind]
		if stored == nil {
			return notFound(kind, "db")
		}
		meta, replicas := apply(stored.object())
		if meta.ResourceVersion != strconv.Itoa(stored.version) {
			return conflict(kind, "db")
		}
		w := stored.scaledTo(replicas)
		w.annotations = meta.Annotations
		// As in the API server, whoever changes a field comes to own it.
		w.weOwnReplicas = replicas != stored.replicas ||
			len(meta.ManagedFields) > 0 && strings.Contains(meta.ManagedFields[0].FieldsV1.GetRawString(), "f:spec")
		if w.annotations[keyDeleteAfter] != stored.annotations[keyDeleteAfter] {
			w.weOwnSchedule = w.annotations.has(keyDeleteAfter)
		}
		h.logf("  %s: writes %v", h.running.service, &w)
		h.judgeWorkloadWrite(stored, &w)
		h.putWorkload(w)
		return nil
	})
}

func (s *server) putWorkload(w workload) {
	w.version = s.nextVersion()
	switch old := s.workloads[w.kind]; {
	case old == nil || old.uid != w.uid:
	case old.sleeps() && w.replicas > 0:
		w.wokenAt = w.version
	case old.isStirred() && w.replicas == 0:
		// With its mark still on, it cannot be told from one that has yet to wake.
		w.wokenAt, w.sleptAt = 0, w.version
	case w.replicas == 0:
		w.wokenAt = 0
	}
	s.workloads[w.kind] = &w
	s.publish(w.object())
}

func (w *workload) scaledTo(replicas int32) workload {
	scaled := *w
	scaled.replicas = replicas
	switch {
	case w.kind == "CronJob":
		scaled.replicas = min(replicas, 1)
	case replicas == 0:
		scaled.stage, scaled.zeroedFrom = idle, cmp.Or(w.replicas, w.zeroedFrom)
	case w.stage == idle:
		scaled.stage = hasUnreadyPods
	}
	return scaled
}

// metadata is that of a Deployment, a StatefulSet or a CronJob.
func (w *workload) metadata() metav1.ObjectMeta {
	meta := named(w.name)
	meta.UID, meta.ResourceVersion, meta.CreationTimestamp = types.UID(w.uid), strconv.Itoa(w.version), at(w.created)
	meta.Annotations, meta.OwnerReferences = w.annotations, w.owner.references()
	count := `"f:replicas"`
	if w.kind == "CronJob" {
		count = `"f:suspend"`
	}
	fields := `{"f:metadata":{"f:annotations":{` + when(w.weOwnSchedule, `"f:`+keyDeleteAfter+`":{}`) + `}}` + when(w.weOwnReplicas, `,"f:spec":{`+count+`:{}}`) + `}`
	meta.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "servicepods", FieldsV1: metav1.NewFieldsV1(fields)}}
	return meta
}

func (w *workload) addClaims(spec *appsv1.StatefulSetSpec) {
	if w.losesClaims {
		spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{}}
		spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
	}
}
