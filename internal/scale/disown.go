package scale

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Disown leaves spec.replicas, or a CronJob's spec.suspend, with no field manager of ours. Whoever changes a field
// comes to own it, and a server-side apply of another count would then be refused
// as a conflict. No request can change a field and give it up, so this is a second one.
func Disown(ctx context.Context, client Client, workload *state.Workload) error {
	live, err := get(ctx, client, workload)
	if err != nil {
		return err
	}
	entries := live.GetManagedFields()
	for i, entry := range entries {
		if entry.Manager != marks.FieldManager || entry.FieldsV1 == nil {
			continue
		}
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields); err != nil {
			return fmt.Errorf("reading the managedFields of %s: %w", workload, err)
		}
		delete(fields, "f:spec")
		rest, err := json.Marshal(fields)
		if err != nil {
			return err
		}
		entries[i].FieldsV1 = metav1.NewFieldsV1(string(rest))
	}
	return send(ctx, client, workload, patch{Metadata: metadata{ResourceVersion: live.GetResourceVersion(), ManagedFields: entries}})
}
