// Package scale writes a workload's replicas, for the reconciler and the wake listener.
package scale

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	appsv1client "k8s.io/client-go/kubernetes/typed/apps/v1"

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
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Annotations     map[string]*string `json:"annotations,omitempty"`
		} `json:"metadata"`
		Spec struct {
			Replicas *int32 `json:"replicas"`
		} `json:"spec,omitzero"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Annotations, patch.Spec.Replicas = workload.Scale.ResourceVersion, change.Annotations, change.Replicas
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: "servicepods"}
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
