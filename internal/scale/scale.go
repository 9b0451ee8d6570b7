// Package scale writes a workload's replicas, for the reconciler and the wake listener.
package scale

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Change is one write to a workload.
type Change struct {
	// Replicas is nil to leave the count as it is.
	Replicas *int32
	// Annotations holds nil for a key to remove.
	Annotations map[string]*string
}

// Write changes the very version of the workload that was judged, so whoever has
// scaled it since wins. The workload must have a Scale.
func Write(ctx context.Context, client appsv1client.AppsV1Interface, workload *state.Workload, change Change) error {
	p := patch{Metadata: metadata{ResourceVersion: workload.Scale.ResourceVersion, Annotations: change.Annotations}}
	p.Spec.Replicas = change.Replicas
	return send(ctx, client, workload, p)
}

// Read returns the live version of a Deployment or a StatefulSet.
func Read(ctx context.Context, client appsv1client.AppsV1Interface, workload *state.Workload) (*state.Workload, error) {
	live, err := get(ctx, client, workload)
	if err != nil {
		return nil, err
	}
	record, _ := state.NewRecord(live).(*state.Workload)
	return record, nil
}

// patch is a merge patch.
type patch struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Replicas *int32 `json:"replicas"`
	} `json:"spec,omitzero"`
}

type metadata struct {
	ResourceVersion string                      `json:"resourceVersion"`
	Annotations     map[string]*string          `json:"annotations,omitempty"`
	ManagedFields   []metav1.ManagedFieldsEntry `json:"managedFields,omitempty"`
}

func send(ctx context.Context, client appsv1client.AppsV1Interface, workload *state.Workload, p patch) error {
	body, err := json.Marshal(p)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: marks.FieldManager}
	if workload.Kind == state.KindStatefulSet {
		_, err = client.StatefulSets(workload.Namespace).Patch(ctx, workload.Name, types.MergePatchType, body, options)
	} else {
		_, err = client.Deployments(workload.Namespace).Patch(ctx, workload.Name, types.MergePatchType, body, options)
	}
	if err != nil {
		return fmt.Errorf("updating %s: %w", workload, err)
	}
	return nil
}

type object interface {
	metav1.Object
	runtime.Object
}

func get(ctx context.Context, client appsv1client.AppsV1Interface, workload *state.Workload) (live object, err error) {
	if workload.Kind == state.KindStatefulSet {
		live, err = client.StatefulSets(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	} else {
		live, err = client.Deployments(workload.Namespace).Get(ctx, workload.Name, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", workload, err)
	}
	return live, nil
}
