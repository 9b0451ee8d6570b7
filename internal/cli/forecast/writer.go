package forecast

import (
	"context"
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/cli/manifest"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/guard"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// imaginedMembers bounds the pods imagined for one StatefulSet.
const imaginedMembers = 1000

// writer makes a change to a world, as the API server and Kubernetes' own
// controllers would.
type writer struct {
	*world
	reader *snapshot.Reader
	// named holds the Services that the change itself writes.
	named sets.Set[string]
	guard *guard.Guard
	// home is the Namespace, once it has been read or written.
	home *corev1.Namespace
	// rights holds whether the user was found to have each.
	rights map[authorizationv1.ResourceAttributes]bool
}

func (w *writer) apply(ctx context.Context, documents []manifest.Document) error {
	for _, d := range documents {
		stored, err := w.stored(ctx, d)
		if err != nil {
			return err
		}
		object, err := d.Apply(stored)
		if err != nil {
			return err
		}
		if err := w.put(ctx, d, stored, object); err != nil {
			return fmt.Errorf("%s: %w", d.Origin, err)
		}
	}
	if len(documents) > 0 && w.seen.Absent.Has(w.namespace) && w.ix.Namespace() == nil {
		w.reader.Warn("namespace %s does not exist, and no document creates it", w.namespace)
	}
	return nil
}

// stored reads the whole object that a document would be merged with, or nil.
func (w *writer) stored(ctx context.Context, d manifest.Document) (manifest.Object, error) {
	stored := d.Empty()
	err := w.reader.Client.Get(ctx, client.ObjectKeyFromObject(d.Object), stored)
	switch {
	case err == nil:
		return stored, nil
	case apierrors.IsNotFound(err):
		return nil, nil
	case apierrors.IsForbidden(err) && d.Kind != string(state.KindService) && d.Kind != string(state.KindPod):
		w.reader.Warn("%s: you may not read it, so it is taken to be new", d.Origin)
		return nil, nil
	}
	return nil, fmt.Errorf("%s: %w", d.Origin, err)
}

func (w *writer) put(ctx context.Context, d manifest.Document, stored, object manifest.Object) error {
	switch o := object.(type) {
	case *corev1.Service:
		return w.admitService(ctx, d, stored, o)
	case *corev1.Namespace:
		return w.admitNamespace(ctx, d, stored, o)
	case *corev1.Pod:
		pod := state.NewPod(o)
		pod.Ready = pod.Ready || stored == nil
		w.ix.Put(pod)
		return nil
	}
	record := state.NewRecord(object)
	workload, _ := record.(*state.Workload)
	switch o := object.(type) {
	case *appsv1.Deployment:
		if !o.Spec.Paused {
			w.ix.Put(nextReplicaSet(o))
			w.imagine(workload, "", o.Spec.Replicas, o.Spec.Template.Labels)
		}
	case *corev1.ReplicationController:
		w.imagine(workload, "", o.Spec.Replicas, ptr.Deref(o.Spec.Template, corev1.PodTemplateSpec{}).Labels)
	case *batchv1.Job:
		w.imagineJob(workload, o)
	case *appsv1.ReplicaSet:
		w.imagine(workload, "", o.Spec.Replicas, o.Spec.Template.Labels)
	case *appsv1.DaemonSet:
		w.imagine(workload, "", nil, o.Spec.Template.Labels)
	case *appsv1.StatefulSet:
		first := ptr.Deref(o.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start
		for i := range min(ptr.Deref(o.Spec.Replicas, 1), imaginedMembers) {
			index := strconv.Itoa(int(first + i))
			labels := map[string]string{appsv1.StatefulSetPodNameLabel: o.Name + "-" + index, appsv1.PodIndexLabel: index}
			maps.Copy(labels, o.Spec.Template.Labels)
			w.imagine(workload, index, nil, labels)
		}
	}
	w.ix.Put(record)
	return nil
}

// nextReplicaSet stands for the one that a Deployment is about to get: a pod from
// an image makes way for that, and not for the Deployment. No real one has its
// name. It has no selector, since the real one's hash matches no pod of ours.
func nextReplicaSet(d *appsv1.Deployment) state.Record {
	return state.NewRecord(&appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: d.Namespace, Name: d.Name + "-<hash>",
			OwnerReferences: []metav1.OwnerReference{{Kind: string(state.KindDeployment), Name: d.Name, Controller: new(true)}},
		},
		Spec:   appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Template: d.Spec.Template},
		Status: appsv1.ReplicaSetStatus{Replicas: d.Status.Replicas, ReadyReplicas: d.Status.ReadyReplicas},
	})
}

func (w *writer) imagineJob(workload *state.Workload, job *batchv1.Job) {
	if !workload.WantsPods {
		return
	}
	labels := map[string]string{}
	if !ptr.Deref(job.Spec.ManualSelector, false) {
		labels[batchv1.JobNameLabel], labels["job-name"] = job.Name, job.Name
	}
	maps.Copy(labels, job.Spec.Template.Labels)
	w.imagine(workload, "", nil, labels)
}

// imagine adds a ready pod for a workload, unless it is scaled to zero or has
// such pods already. Two of the creation policies go by pods, not workloads.
func (w *writer) imagine(workload *state.Workload, member string, replicas *int32, labels map[string]string) {
	pod := &state.Pod{
		Namespace: w.namespace,
		Name:      string(workload.Kind) + "/" + workload.Name + "/" + member,
		Labels:    labelset.From(labels),
		Owner:     state.NewOwner(workload.Kind, workload.Name, ""),
		Ready:     true,
	}
	for existing := range w.ix.ForeignPods("", pod.Labels) {
		if existing.Owner.Exists() && !existing.Finished {
			return
		}
	}
	if ptr.Deref(replicas, 1) > 0 {
		pod = pod.WithPortsOf(workload)
		w.ix.Put(pod)
		w.imagined.Insert(pod)
	}
}

func (w *writer) delete(ctx context.Context, names []string, orphan bool) error {
	for _, name := range names {
		service := w.ix.Service(name)
		if service == nil {
			return fmt.Errorf("there is no Service %s in namespace %s", name, w.namespace)
		}
		w.named.Insert(name)
		if err := w.admitDeletion(ctx, w.seen.AsEnrolled(w.ix, service).AsDeleted(orphan)); err != nil {
			return err
		}
	}
	return nil
}
