// Package gitops applies the shipped manifests and users' Services with Flux's
// own library, and looks for drift. It is a package apart so that no other suite
// links Flux.
package gitops

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"servicepods.io/servicepods/test/cluster"
)

const fluxManager = "kustomize-controller"

// kustomization does what Flux's kustomize-controller does for one Kustomization
// with the default settings. Left out are the options that act only on objects
// with Flux's own annotations, which none of ours has.
type kustomization struct {
	// source is what Git holds.
	source  string
	manager *ssa.ResourceManager
}

func newKustomization(as *cluster.User, source string) *kustomization {
	poller := polling.NewStatusPoller(as.Client, as.Client.RESTMapper(), polling.Options{})
	owner := ssa.Owner{Field: fluxManager, Group: "kustomize.toolkit.fluxcd.io"}
	return &kustomization{source: source, manager: ssa.NewResourceManager(as.Client, poller, owner)}
}

func (k *kustomization) objects(t *testing.T) []*unstructured.Unstructured {
	t.Helper()
	objects, err := ssautils.ReadObjects(strings.NewReader(k.source))
	must(t, err)
	if len(objects) == 0 {
		t.Fatal("the source holds no object")
	}
	k.manager.SetOwnerLabels(objects, "test", "flux-system")
	must(t, normalize.UnstructuredList(objects))
	return objects
}

// commit changes the source.
func (k *kustomization) commit(t *testing.T, from, to string) {
	t.Helper()
	if !strings.Contains(k.source, from) {
		t.Fatalf("the source has no %q", from)
	}
	k.source = strings.ReplaceAll(k.source, from, to)
}

// changes are keyed by kind/name, or by kind/namespace/name.
type changes map[string]ssa.Action

// reconcile applies the source, and returns what Flux had to write.
func (k *kustomization) reconcile(t *testing.T) changes {
	t.Helper()
	options := ssa.DefaultApplyOptions()
	// Flux takes over the fields of these managers, and then drops those that Git lacks.
	options.Cleanup = ssa.ApplyCleanupOptions{
		Annotations: []string{corev1.LastAppliedConfigAnnotation},
		FieldManagers: []ssa.FieldManager{
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationApply},
			{Name: "kubectl", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: "before-first-apply", OperationType: metav1.ManagedFieldsOperationUpdate},
			{Name: fluxManager, OperationType: metav1.ManagedFieldsOperationUpdate},
		},
	}
	set, err := k.manager.ApplyAllStaged(t.Context(), k.objects(t), options)
	must(t, err)
	all := changes(set.ToMap())
	maps.DeleteFunc(all, func(_ string, action ssa.Action) bool { return action == ssa.UnchangedAction })
	return all
}

func (k *kustomization) wantChanges(t *testing.T, want changes) {
	t.Helper()
	if diff := cmp.Diff(want, k.reconcile(t), cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("what Flux wrote (-want +got):\n%s", diff)
	}
}

func (k *kustomization) wantNoDrift(t *testing.T) {
	t.Helper()
	k.wantChanges(t, nil)
}

// awaitHealthy is the health check of spec.wait.
func (k *kustomization) awaitHealthy(t *testing.T) {
	t.Helper()
	must(t, k.manager.Wait(k.objects(t), ssa.WaitOptions{Interval: 200 * time.Millisecond, Timeout: cluster.Patience}))
}

// prune deletes the objects, as Flux does when they leave Git.
func (k *kustomization) prune(t *testing.T) {
	t.Helper()
	options := ssa.DeleteOptions{
		PropagationPolicy: metav1.DeletePropagationBackground,
		Inclusions:        k.manager.GetOwnerLabels("test", "flux-system"),
	}
	_, err := k.manager.DeleteAll(t.Context(), k.objects(t), options)
	must(t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
