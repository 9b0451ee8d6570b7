package doctor

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// bindings says which covered namespaces have the controller's RoleBinding. It is zero
// unless the installation has the chart's rbac.scope namespaces.
type bindings struct {
	bound sets.Set[string]
	// hookless holds those of them whose RoleBinding leaves out the uninstall hook's account.
	hookless sets.Set[string]
	err      error
}

func (e *checker) readBindings(ctx context.Context) bindings {
	wanted := e.settings.Binding
	if wanted.Name == "" || e.coverage.err != nil {
		return bindings{err: e.coverage.err}
	}
	b := bindings{bound: sets.New[string](), hookless: sets.New[string]()}
	_, b.err = listwatch.Bindings(e.clientset, e.only, wanted.Name).List(ctx, "", func(record state.Record) {
		binding, _ := record.(*state.Binding)
		if !binding.Grants(wanted.Account) || !e.coverage.covered.Has(binding.Namespace) {
			return
		}
		b.bound.Insert(binding.Namespace)
		if !binding.Grants(hookOf(wanted.Account)) {
			b.hookless.Insert(binding.Namespace)
		}
	})
	return b
}

func hookOf(account string) string { return account + "-uninstall" }

// confinement checks what rbac.scope namespaces promises, and gives one result for each thing
// that is amiss. A probe that was told of a missing RoleBinding stands in for a list of them.
func (e *checker) confinement(ctx context.Context, services census, probed probeResult) []installation.Result {
	name := e.settings.Binding.Name
	if name == "" {
		return probed.bindingResults()
	}
	var found []installation.Result
	if missing, err := e.missing(ctx, installation.OwnFieldsObjects(e.installed.Name)); err != nil {
		found = append(found, installation.CheckError(err))
	} else if len(missing) > 0 {
		found = append(found, installation.Failed.Because("the controller may change any field of any Service, for lack of %s", strings.Join(missing, ", ")).WithFix(installation.Reapply))
	}
	// An error here shows in the check of its rights.
	if excess, _ := e.excess(ctx); len(excess) > 0 {
		found = append(found, installation.Warning.Because("in spite of rbac.scope, the controller may %s in every namespace", strings.Join(excess, "; ")).WithFix(
			"Delete what else grants that. kubectl get clusterrolebindings -o wide shows the subjects."))
	}
	if e.bindings.err != nil {
		return append(append(found, installation.CheckError(e.bindings.err)), probed.bindingResults()...)
	}

	if services.stranded.count > 0 {
		found = append(found, installation.Warning.Because("Services with a pod of ours that cannot be taken out without the RoleBinding: %s", services.stranded).WithFix(
			"Bind the namespace again. To unbind it cleanly, first label it %s=false, and wait for our pods to go.", marks.Enabled))
	}
	if e.bindings.hookless.Len() > 0 {
		found = append(found, installation.Warning.Because("helm uninstall could not clean up in %s", tallyOf(e.bindings.hookless)).WithFix(
			"Add ServiceAccount %s to the subjects of RoleBinding %s there.", hookOf(e.settings.Binding.Account), name))
	}
	switch unbound := e.coverage.covered.Difference(e.bindings.bound); {
	case unbound.Len() > 0 && e.settings.CreationPolicy == marks.Never && e.settings.DeletionPolicy == marks.Created:
		found = append(found, installation.OK.Because("only the diagnosis is asked for, and no RoleBinding %s allows more in %s", name, tallyOf(unbound)))
	case unbound.Len() > 0:
		found = append(found, installation.Warning.Because(onlyDiagnosis, name, tallyOf(unbound)).WithFix("If it is to do more there: %s", e.bindCommand(unbound)))
	case len(found) == 0:
		found = append(found, installation.OK.Because("each covered namespace has RoleBinding %s", name))
	}
	return found
}

const onlyDiagnosis = "no RoleBinding %s names the controller in %s, so it gives only the diagnosis there"

func (e *checker) bindCommand(namespaces sets.Set[string]) string {
	namespace, b := "NAMESPACE", e.settings.Binding
	if namespaces.Len() == 1 {
		namespace = namespaces.UnsortedList()[0]
	}
	return fmt.Sprintf("kubectl create rolebinding %[1]s -n %[2]s --clusterrole=%[1]s --serviceaccount=%[3]s --serviceaccount=%[4]s",
		b.Name, namespace, b.Account, hookOf(b.Account))
}

// excess describes the rights that should come from a RoleBinding, and that hold across the cluster.
func (e *checker) excess(ctx context.Context) (found []string, err error) {
	for _, n := range commonNeeds {
		if !n.comesFromBinding() {
			continue
		}
		denied, err := e.deniedVerbs(ctx, n, "")
		if err != nil {
			return nil, err
		}
		// A read does no harm.
		if allowed := sets.New(strings.Fields(n.verbs)...).Delete(denied...).Delete("get"); allowed.Len() > 0 {
			found = append(found, strings.Join(sets.List(allowed), ", ")+" "+n.qualifiedResource())
		}
	}
	return found, nil
}
