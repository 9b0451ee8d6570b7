// Package scale starts and stops workloads, for the reconciler, the wake listener and the command line.
package scale

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Client is the part of a clientset that has the workloads.
type Client interface {
	AppsV1() appsv1client.AppsV1Interface
	BatchV1() batchv1client.BatchV1Interface
}

// Change is one write to a workload.
type Change struct {
	// Replicas is nil to leave the count as it is.
	Replicas *int32
	// Suspend is the same for a CronJob.
	Suspend *bool
	// Annotations holds nil for a key to remove.
	Annotations map[string]*string
}

// Run returns the change that starts or stops a workload. Only a CronJob needs no count.
func Run(workload *state.Workload, running bool, replicas int32) Change {
	if workload.Kind == state.KindCronJob {
		return Change{Suspend: new(!running)}
	}
	return Change{Replicas: &replicas}
}

// Annotation returns the change that sets one, or removes it for nil. Its MergePatch suits a pod too.
func Annotation(key string, value *string) Change {
	return Change{Annotations: map[string]*string{key: value}}
}

// MergePatch returns the change as a patch of one version of the object, or for "" of any.
func (c Change) MergePatch(version string) []byte {
	body, _ := json.Marshal(c.patch(version)) // It always encodes.
	return body
}

func (c Change) patch(version string) patch {
	p := patch{Metadata: metadata{ResourceVersion: version, Annotations: c.Annotations}}
	p.Spec.Replicas, p.Spec.Suspend = c.Replicas, c.Suspend
	return p
}

// Write changes the very version of the workload that was judged, so whoever has
// scaled it since wins.
func Write(ctx context.Context, client Client, workload *state.Workload, change Change) error {
	_, version := workload.Version()
	return send(ctx, client, workload, change.patch(version))
}

// Annotate sets an annotation, or removes it for nil, whatever the workload's version.
func Annotate(ctx context.Context, client Client, workload *state.Workload, key string, value *string) error {
	return send(ctx, client, workload, Annotation(key, value).patch(""))
}

// patch is a merge patch.
type patch struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Replicas *int32 `json:"replicas,omitempty"`
		Suspend  *bool  `json:"suspend,omitempty"`
	} `json:"spec,omitzero"`
}

type metadata struct {
	ResourceVersion string                      `json:"resourceVersion,omitempty"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

func send(ctx context.Context, client Client, workload *state.Workload, p patch) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: marks.FieldManager}
	switch workload.Kind {
	case state.KindStatefulSet:
		_, err = client.AppsV1().StatefulSets(workload.Namespace).Patch(ctx, workload.Name, types.MergePatchType, body, options)
	case state.KindCronJob:
		_, err = client.BatchV1().CronJobs(workload.Namespace).Patch(ctx, workload.Name, types.MergePatchType, body, options)
	default:
		_, err = client.AppsV1().Deployments(workload.Namespace).Patch(ctx, workload.Name, types.MergePatchType, body, options)
	}
	if err != nil {
		return fmt.Errorf("updating %s: %w", workload, err)
	}
	return nil
}

func get(ctx context.Context, client Client, workload *state.Workload) (live metav1.Object, err error) {
	switch workload.Kind {
	case state.KindStatefulSet:
		live, err = client.AppsV1().StatefulSets(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	case state.KindCronJob:
		live, err = client.BatchV1().CronJobs(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	default:
		live, err = client.AppsV1().Deployments(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", workload, err)
	}
	return live, nil
}
