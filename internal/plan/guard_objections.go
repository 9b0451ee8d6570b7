package plan

import (
	"fmt"
	"slices"
	"strings"

	"servicepods.io/servicepods/internal/marks"
)

func bringsInvalid[T any](key string, parse func(string) (T, error)) func(GuardedWrite) string {
	return func(w GuardedWrite) string {
		_, err := parse(w.New.Annotations[key])
		if err == nil || !w.brings(key) {
			return ""
		}
		return fmt.Sprintf("%s: %v", key, err)
	}
}

// bringsInvalidSource judges one annotation, whatever the other one holds.
func bringsInvalidSource(key string) func(GuardedWrite) string {
	return func(w GuardedWrite) string {
		_, err := marks.ReadSource(map[string]string{key: w.New.Annotations[key]})
		if err == nil || !w.brings(key) {
			return ""
		}
		return err.Error()
	}
}

func bringsSecondSource(w GuardedWrite) string {
	hasBoth := func(o GuardedObject) bool { return o.has(marks.Image) && o.has(marks.PodTemplate) }
	if !hasBoth(w.New) || hasBoth(w.Old) {
		return ""
	}
	return marks.Image + " and " + marks.PodTemplate + " are both set"
}

// changesDeletionPolicy counts a removal too: the policy that is inherited in
// its place may reach further.
func changesDeletionPolicy(w GuardedWrite) string {
	const key = marks.DeletionPolicyKey
	after := w.New.Annotations[key]
	same := w.Old.has(key) == w.New.has(key) && marks.SameValue(w.Old.Annotations[key], after)
	if same || marks.SameValue(after, string(marks.Created)) {
		return ""
	}
	return "changing " + key
}

// choosesPod counts a new selector too, since the selector is the pod's labels.
func choosesPod(w GuardedWrite) string {
	chooses := func(key string) bool { return w.brings(key) || w.New.has(key) && w.changesSelector() }
	if !chooses(marks.Image) && !chooses(marks.PodTemplate) {
		return ""
	}
	return "choosing the pod of a Service with " + marks.Image + " or " + marks.PodTemplate
}

func liftsRestriction(w GuardedWrite) string {
	if !w.Old.Marks.Restricted || w.New.Marks.Restricted {
		return ""
	}
	return "removing " + marks.Restricted
}

// tiesPodsUnrestricted objects only where mutating admission did not restrict
// the Service: in an outage, or in a write to the status.
func tiesPodsUnrestricted(w GuardedWrite) string {
	reachesPods := !w.NamespaceOptedOut && !w.New.OptedOut && (w.New.Selector != "" || w.New.Marks.Original != "")
	choosesPods := w.Create || w.optsIn() || w.changesSelector()
	if !reachesPods || !choosesPods || w.New.Marks.Restricted {
		return ""
	}
	return "setting the selector of a Service or opting it in, without " + marks.Restricted + ","
}

// forgesOriginalSelector lets the annotation be removed: the reconciler then
// starts from the current selector.
func forgesOriginalSelector(w GuardedWrite) string {
	before, after := w.Old.Marks, w.New.Marks
	if !after.HasOriginal || before.HasOriginal && before.Original == after.Original {
		return ""
	}
	actedOn := w.Old.Selector
	if w.Create || w.Old.OptedOut {
		actedOn = w.New.Selector
	}
	// Not labelset.Parse: the CEL allows empty pairs, and no spaces.
	pairs := strings.FieldsFunc(after.Original, func(r rune) bool { return r == ',' })
	spellsIt := slices.Equal(slices.Sorted(slices.Values(pairs)), slices.Sorted(actedOn.Pairs()))
	// A new selector leaves a stored value as it is, because its pods may still be there.
	overwritesPending := before.HasOriginal && w.changesSelector()
	if spellsIt && !overwritesPending {
		return ""
	}
	return marks.OriginalSelector + " is not the selector that servicepods last acted on"
}

// dropsOrphanFinalizer is for the garbage collector, which would remove the only
// trace of --cascade=orphan before the reconciler has seen it.
func dropsOrphanFinalizer(w GuardedWrite) string {
	drops := w.Old.Terminating && w.Old.OrphanFinalizer && !w.New.OrphanFinalizer
	if !drops || !w.New.Marks.Finalizer {
		return ""
	}
	return "the orphan finalizer stays until servicepods has removed " + marks.Finalizer
}

// optsNamespaceIn has no exemption like a Service's restriction: it opts in every
// Service at once, and none of them passes through admission.
func optsNamespaceIn(w GuardedWrite) string {
	if !w.optsIn() {
		return ""
	}
	return "opting the namespace in"
}
