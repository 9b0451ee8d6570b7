package doctor

import (
	"context"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// coverage compares the controller's namespaces with the webhook's.
type coverage struct {
	// covered holds the namespaces in which the controller acts.
	covered sets.Set[string]
	// unselected holds those of them that the webhook's live selector leaves out.
	unselected sets.Set[string]
	// overreached holds the namespaces that the selector takes in before they have joined.
	overreached sets.Set[string]
	// inVain holds the namespaces that are labelled to join, and that the lists leave out.
	inVain sets.Set[string]
	// scaling holds the covered namespaces that are annotated ScaleDown or OnDemand.
	scaling sets.Set[string]
	// leftOut is for a check of one namespace, and says why that is not covered.
	leftOut plan.Why
	// err means that the namespaces could not be listed.
	err error
}

func (e *checker) readCoverage(ctx context.Context) coverage {
	c := coverage{
		covered: sets.New[string](), unselected: sets.New[string](), overreached: sets.New[string](),
		inVain: sets.New[string](), scaling: sets.New[string](),
	}
	// An unread configuration has no entries, and so differs in nothing. The probe reports a missing one.
	config := &admissionv1.MutatingWebhookConfiguration{}
	if e.installed != nil {
		config, _ = e.installed.Webhook(ctx, e.client)
	}
	planner := plan.Planner{Settings: e.settings}
	c.err = e.eachNamespace(ctx, func(item *corev1.Namespace) {
		n, selecting := state.NewNamespace(item), entriesSelecting(config, item.Labels)
		switch c.leftOut = planner.NamespaceLeftOut(n.Name, n); {
		case n.Terminating:
			c.leftOut = plan.Why{Reason: plan.NamespaceTerminating, Text: "it is being deleted"}
		case c.leftOut == plan.Why{}:
			c.covered.Insert(n.Name)
			if scales(n.Choices.Creation, n.Choices.Deletion) {
				c.scaling.Insert(n.Name)
			}
			if selecting < len(config.Webhooks) {
				c.unselected.Insert(n.Name)
			}
		case !e.settings.OptIn:
		case n.Joined:
			c.inVain.Insert(n.Name)
		case selecting > 0:
			c.overreached.Insert(n.Name)
		}
	})
	return c
}

func (e *checker) eachNamespace(ctx context.Context, visit func(*corev1.Namespace)) error {
	if e.only == "" {
		return installation.Each(ctx, e.client, &corev1.NamespaceList{}, visit)
	}
	namespace := &corev1.Namespace{}
	switch err := e.client.Get(ctx, client.ObjectKey{Name: e.only}, namespace); {
	case apierrors.IsForbidden(err):
		// It is taken to have joined. The probe shows whether it has.
		namespace.Name, namespace.Labels = e.only, map[string]string{corev1.LabelMetadataName: e.only, marks.Enabled: "true"}
	case err != nil:
		return err
	}
	visit(namespace)
	return nil
}

func entriesSelecting(config *admissionv1.MutatingWebhookConfiguration, namespace labels.Set) int {
	count := 0
	for _, entry := range config.Webhooks {
		if selector, err := metav1.LabelSelectorAsSelector(entry.NamespaceSelector); err == nil && selector.Matches(namespace) {
			count++
		}
	}
	return count
}

// namespaces says where servicepods acts, or gives one result for each thing
// that is amiss with that.
func (e *checker) namespaces(refusals map[string]error) []installation.Result {
	c := e.coverage
	if c.err != nil {
		return []installation.Result{installation.CheckError(c.err)}
	}
	var found []installation.Result
	if len(refusals) > 0 {
		first := slices.Min(slices.Collect(maps.Keys(refusals)))
		found = append(found, installation.Warning.Because("the controller's writes are refused in %s: %v", tallyOf(sets.KeySet(refusals)), refusals[first]).WithFix(
			"If the platform manages such a namespace, add it to the chart's excludeNamespaces. Otherwise let ServiceAccount %s/%s write there.",
			e.installed.Namespace, e.serviceAccount()))
	}
	if c.unselected.Len() > 0 {
		found = append(found, installation.Warning.Because("the webhook's namespaceSelector leaves out %s, which the controller covers", tallyOf(c.unselected)).WithFix(
			"If the platform edits the selector, as AKS does, add them to the chart's excludeNamespaces (Helm 4 needs --force-conflicts for that). "+
				"Otherwise make the selector agree with the controller's flags."))
	}
	if c.overreached.Len() > 0 {
		found = append(found, installation.Failed.Because("the controller has --opt-in, yet the webhook is called in namespaces that have not joined: %s", tallyOf(c.overreached)).WithFix(optInFix))
	}
	if c.inVain.Len() > 0 {
		found = append(found, installation.Warning.Because("the label %s=true has no effect on %s, which the controller's lists leave out", marks.Enabled, tallyOf(c.inVain)).WithFix(listsFix))
	}
	switch {
	case len(found) > 0:
		return found
	case c.covered.Len() == 0 && e.only != "":
		return []installation.Result{e.leftAlone()}
	case c.covered.Len() == 0:
		return []installation.Result{installation.Skipped.Because("none is covered")}
	}
	return []installation.Result{installation.OK.Because("servicepods acts in %s", tallyOf(c.covered))}
}

func (e *checker) leftAlone() installation.Result {
	switch result := installation.Warning.Because("servicepods does not act in %s: %s", e.only, e.coverage.leftOut.Text); {
	case e.coverage.leftOut.Reason == plan.NamespaceTerminating:
		return result
	case !e.settings.Covers(e.only):
		return result.WithFix(listsFix)
	default:
		return result.WithFix("If it is to: kubectl label namespace %s --overwrite %s=true", e.only, marks.Enabled)
	}
}

const (
	listsFix = "Check the chart's namespaces and excludeNamespaces."
	optInFix = "Use the chart's optIn, which sets the flag and the admission objects together. docs/kustomize.md has the patch for kustomize."
)

func tallyOf(names sets.Set[string]) tally {
	return tally{count: names.Len(), names: sets.List(names)[:min(names.Len(), namesShown)]}
}
