package reconciler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// servicePatch is a strategic merge patch, which touches only our own entry in
// the lists of finalizers and conditions.
type servicePatch struct {
	Metadata struct {
		// ResourceVersion is the optimistic lock. Without it, a selector that arrived
		// after the plan was made could be marked as acted on.
		ResourceVersion string `json:"resourceVersion"`
		marks.Patch
	} `json:"metadata"`
	Status struct {
		Conditions []conditionPatch `json:"conditions"`
	} `json:"status,omitzero"`
}

type conditionPatch struct {
	*metav1.Condition
	Type      string `json:"type"`
	Directive string `json:"$patch,omitempty"`
}

func (r *reconciler) patchMarks(ctx context.Context, service *state.Service, desired marks.Marks) (*state.Service, error) {
	var patch servicePatch
	patch.Metadata.Patch = service.Marks.PatchTo(desired)
	written, err := r.patch(ctx, service, patch)
	// The version alone does not tell: it also stays when the last finalizer goes.
	if err == nil && written.ResourceVersion == service.ResourceVersion && written.Marks == service.Marks {
		err = errors.New("updating the Service: admission undid the change")
	}
	return written, err
}

func (r *reconciler) patchConditions(ctx context.Context, service *state.Service, desired plan.Conditions) (*state.Service, error) {
	now := metav1.NewTime(r.clock.Now())
	var patch servicePatch
	patch.Status.Conditions = []conditionPatch{
		backingPatch(marks.Backed, service.Backed, desired.Backed, now), backingPatch(marks.Serving, service.Serving, desired.Serving, now),
	}
	if desired.Swept != service.Swept {
		patch.Status.Conditions = append(patch.Status.Conditions, conditionPatch{Type: marks.Swept, Directive: "delete"})
	}
	if desired.Yielded != service.Yielded {
		var yielded plan.Backing // it is either True or absent
		if desired.Yielded != "" {
			yielded = plan.Backing{Ready: true, Why: plan.Why{Reason: plan.WorkloadBlocked, Text: desired.Yielded}}
		}
		patch.Status.Conditions = append(patch.Status.Conditions, backingPatch(marks.Yielded, nil, yielded, now))
	}
	written, err := r.patch(ctx, service, patch, "status")
	if err == nil && written.ResourceVersion == service.ResourceVersion {
		err = errIgnored
	}
	return written, err
}

func backingPatch(conditionType string, stored *metav1.Condition, desired plan.Backing, now metav1.Time) conditionPatch {
	if desired == (plan.Backing{}) {
		return conditionPatch{Type: conditionType, Directive: "delete"}
	}
	condition := &metav1.Condition{Status: desired.Status(), Reason: string(desired.Reason), Message: desired.Text, LastTransitionTime: now}
	if stored != nil && stored.Status == condition.Status {
		condition.LastTransitionTime = stored.LastTransitionTime
	}
	return conditionPatch{Type: conditionType, Condition: condition}
}

// patch writes to one version of a Service, and returns the next.
func (r *reconciler) patch(ctx context.Context, service *state.Service, patch servicePatch, subresource ...string) (*state.Service, error) {
	patch.Metadata.ResourceVersion = service.ResourceVersion
	body, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	written, err := r.client.CoreV1().Services(service.Namespace).
		Patch(ctx, service.Name, types.StrategicMergePatchType, body, metav1.PatchOptions{FieldManager: marks.FieldManager}, subresource...)
	switch {
	case apierrors.IsNotFound(err), apierrors.IsConflict(err):
		return nil, errSuperseded
	case err != nil:
		return nil, fmt.Errorf("updating the Service: %w", err)
	}
	return state.NewService(written), nil
}
