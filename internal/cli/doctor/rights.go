package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/settings"
)

// rights asks the API server, since any role or authorizer may grant a right.
func (e *checker) rights(ctx context.Context) installation.Result {
	var essential, other []string
	needs, binding := needsOf(e.installed.Name), e.settings.Binding.Name
	if binding != "" {
		needs = append(needs, need{toRead, "list watch", rbacv1.GroupName, "rolebindings", binding})
	}
	for _, n := range needs {
		if !e.requires(n.purpose) {
			continue
		}
		lacking, err := e.lacking(ctx, n)
		switch {
		case apierrors.IsForbidden(err):
			return installation.Skipped.Because("you may not create SubjectAccessReviews, to ask about the controller's rights")
		case err != nil:
			return installation.CheckError(err)
		case lacking == "":
		case n.purpose.essential():
			essential = append(essential, lacking)
		default:
			other = append(other, lacking)
		}
	}

	account := e.installed.Namespace + "/" + e.serviceAccount()
	if len(essential)+len(other) == 0 {
		return installation.OK.Because("ServiceAccount %s has every right that the controller needs", account)
	}
	// Needs can read the same: those for the guard differ in a name, and two are for TokenReviews.
	lacking := slices.Concat(essential, sets.List(sets.New(other...).Delete(essential...)))
	roles := "the ClusterRole and the Role " + e.installed.Name
	if e.requires(toScale) {
		roles += ", the ClusterRole " + e.installed.Name + "-workloads"
	}
	if binding != "" {
		roles += ", the ClusterRole " + binding
	}
	status, effect := installation.Failed, ""
	if len(essential) == 0 {
		status, effect = installation.Warning, ", so events or metrics are lost"
	}
	return status.Because("ServiceAccount %s may not %s%s", account, strings.Join(lacking, "; "), effect).WithFix(
		"%s They grant these through %s, and their bindings.", installation.Reapply, roles)
}

func (e *checker) requires(p purpose) bool {
	switch p {
	case toWrite, toReport:
		return !e.settings.DryRun
	case toLead, toReportLeader:
		return !e.settings.DryRun && e.installed.ElectsLeader()
	case toScale, toWake:
		return !e.settings.DryRun && e.settings.Workloads.Scale
	case toPlanHolders:
		return e.settings.Workloads.Scale
	case toServeMetrics:
		return e.installed.SecuresMetrics()
	case toWatchGuard:
		return !e.settings.DryRun && e.installed.ExpectsGuard()
	}
	return true
}

// lacking describes what the controller lacks of a need, or returns "". Of the
// namespaces in which it lacks something, it names the first.
func (e *checker) lacking(ctx context.Context, n need) (string, error) {
	denied, err := e.deniedVerbs(ctx, n, "")
	if err != nil || len(denied) == 0 {
		return "", err
	}
	for _, namespace := range e.namespacesFor(n) {
		place := ""
		if namespace != "" {
			place = " in namespace " + namespace
			denied, err = e.deniedVerbs(ctx, n, namespace)
		}
		if err != nil {
			return "", err
		}
		if len(denied) > 0 {
			return strings.Join(denied, ", ") + " " + n.qualifiedResource() + place, nil
		}
	}
	return "", nil
}

// namespacesFor returns where a right is used, with "" for the whole cluster.
func (e *checker) namespacesFor(n need) []string {
	// A pattern or a label stands for the namespaces that it takes in today.
	open := e.only != "" || e.settings.OptIn || slices.ContainsFunc(e.settings.Namespaces, settings.IsPattern)
	switch p := n.purpose; {
	case n.comesFromBinding() && e.settings.Binding.Name != "":
		// Their RoleBindings all refer to one role, so a few stand for the rest.
		return tallyOf(e.bindings.bound).names
	case p == toLead, p == toReportLeader:
		return []string{e.installed.Namespace}
	case p != toWrite && p != toReport && p != toScale:
	case open && e.coverage.covered.Len() > 0:
		return sets.List(e.coverage.covered)
	case !open && len(e.settings.Namespaces) > 0:
		return slices.DeleteFunc(slices.Clone(e.settings.Namespaces), func(name string) bool { return !e.settings.Covers(name) })
	}
	return []string{""}
}

func (e *checker) deniedVerbs(ctx context.Context, n need, namespace string) ([]string, error) {
	resource, subresource, _ := strings.Cut(n.resource, "/")
	var denied []string
	for verb := range strings.FieldsSeq(n.verbs) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:   e.userName(),
			Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + e.installed.Namespace, "system:authenticated"},
			ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: verb, Group: n.group, Resource: resource, Subresource: subresource, Namespace: namespace, Name: n.name,
			},
		}}
		if err := e.client.Create(ctx, review); err != nil {
			return nil, fmt.Errorf("asking whether the controller may %s %s: %w", verb, n.qualifiedResource(), err)
		}
		if !review.Status.Allowed {
			denied = append(denied, verb)
		}
	}
	return denied, nil
}

func (e *checker) userName() string {
	return "system:serviceaccount:" + e.installed.Namespace + ":" + e.serviceAccount()
}

func (e *checker) serviceAccount() string {
	return cmp.Or(e.installed.Spec.Template.Spec.ServiceAccountName, "default")
}
