package guard

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

func bringsInvalid[T any](key string, parse func(string) (T, error)) func(Write) string {
	return func(w Write) string {
		_, err := parse(w.New.Annotations[key])
		if err == nil || !w.brings(key) {
			return ""
		}
		return fmt.Sprintf("%s: %v", key, err)
	}
}

// bringsInvalidSource judges one annotation, whatever the other one holds.
func bringsInvalidSource(key string) func(Write) string {
	return func(w Write) string {
		_, err := marks.ReadSource(map[string]string{key: w.New.Annotations[key]})
		if err == nil || !w.brings(key) {
			return ""
		}
		return err.Error()
	}
}

func bringsSecondSource(w Write) string {
	hasBoth := func(o Object) bool { return o.has(marks.Image) && o.has(marks.PodTemplate) }
	if !hasBoth(w.New) || hasBoth(w.Old) {
		return ""
	}
	return marks.Image + " and " + marks.PodTemplate + " are both set"
}

// changesDeletionPolicy counts a removal too: the policy that is inherited in
// its place may reach further.
func changesDeletionPolicy(w Write) string {
	const key = marks.DeletionPolicyKey
	after := w.New.Annotations[key]
	same := w.Old.has(key) == w.New.has(key) && marks.SameValue(w.Old.Annotations[key], after)
	if same || marks.SameValue(after, string(marks.Created)) {
		return ""
	}
	return "changing " + key
}

// shortensDeletionDelay counts a removal too, whatever is inherited in its place.
// An invalid delay deletes nothing, so it is longer than any other.
func shortensDeletionDelay(w Write) string {
	const key = marks.DeletionDelayKey
	if w.Old.has(key) && !w.New.has(key) {
		return "removing " + key
	}
	before, after := w.Old.Delay, w.New.Delay
	if !before.Set {
		before = w.InheritedDelay
	}
	if !w.brings(key) || after.Invalid || !before.Invalid && after.Duration >= before.Duration {
		return ""
	}
	return "shortening " + key
}

// choosesPod counts a new selector too, since the selector is the pod's labels.
func choosesPod(w Write) string {
	chooses := func(key string) bool { return w.brings(key) || w.New.has(key) && w.changesSelector() }
	if !chooses(marks.Image) && !chooses(marks.PodTemplate) {
		return ""
	}
	return "choosing the pod of a Service with " + marks.Image + " or " + marks.PodTemplate
}

// liftsRestriction lets `kubectl replace` drop the marks in a namespace that has
// opted out. Nothing there puts them back, and anyone may create an unrestricted Service.
func liftsRestriction(w Write) string {
	replacedWhileOut := w.NamespaceOptedOut && !w.New.Marks.HasOriginal
	if !w.Old.Marks.Restricted || w.New.Marks.Restricted || replacedWhileOut {
		return ""
	}
	return "removing " + marks.Restricted
}

// tiesPodsUnrestricted objects only where mutating admission did not restrict
// the Service: in an outage, or in a write to the status.
func tiesPodsUnrestricted(w Write) string {
	reachesPods := !w.NamespaceOptedOut && !w.New.OptedOut && (w.New.Selector != "" || w.New.Marks.Original != "")
	choosesPods := w.Create || w.optsIn() || w.changesSelector()
	if !reachesPods || !choosesPods || w.New.Marks.Restricted {
		return ""
	}
	return "setting the selector of a Service or opting it in, without " + marks.Restricted + ","
}

func forgesOriginalSelector(w Write) string {
	if w.NamespaceOptedOut || hasTrueOriginal(w) {
		return ""
	}
	return marks.OriginalSelector + " is not the selector that servicepods last acted on"
}

// copiesOriginalSelector is for an edited export in a namespace that has opted
// out, where no webhook corrects it. The reconciler removes the annotation, but
// would believe it if the namespace opted in first.
func copiesOriginalSelector(w Write) string {
	if !w.NamespaceOptedOut || w.New.Marks.Restricted || hasTrueOriginal(w) {
		return ""
	}
	return "writing a " + marks.OriginalSelector + " that is not the Service's selector"
}

// hasTrueOriginal lets the annotation be removed: the reconciler then starts
// from the current selector.
func hasTrueOriginal(w Write) bool {
	before, after := w.Old.Marks, w.New.Marks
	if !after.HasOriginal || before.HasOriginal && before.Original == after.Original {
		return true
	}
	actedOn := w.Old.Selector
	if w.Create || w.Old.OptedOut {
		actedOn = w.New.Selector
	}
	// A new selector leaves a stored value as it is, because its pods may still be there.
	overwritesPending := before.HasOriginal && w.changesSelector()
	return !overwritesPending && spellsSelector(after.Original, actedOn)
}

// shortSelector is the most pairs that the CEL can afford to compare each with each.
const shortSelector = 100

// spellsSelector is not labelset.Parse: the CEL allows empty pairs, and no spaces.
// In a long selector it misses a pair that is repeated in place of another. Parse
// refuses such a value, so it selects nothing.
func spellsSelector(text string, selector labelset.Set) bool {
	pairs := strings.FieldsFunc(text, func(r rune) bool { return r == ',' })
	wanted := sets.New(slices.Collect(selector.Pairs())...)
	if len(pairs) != wanted.Len() || !wanted.HasAll(pairs...) {
		return false
	}
	return len(pairs) > shortSelector || sets.New(pairs...).Len() == len(pairs)
}

// orphansRestricted guards against adoption. Orphaning strips the owner from our
// pod, and a controller that then adopts it deletes a real pod to keep its count.
func orphansRestricted(w Write) string {
	if !w.New.Marks.Restricted || !w.New.OrphanFinalizer || w.NamespaceOptedOut {
		return ""
	}
	return "orphaning a restricted Service"
}

// preparesOrphaning is for the garbage collector, which honours the finalizer when
// it deletes a Service whose owner has gone, and does so with its own rights.
func preparesOrphaning(w Write) string {
	storedAlready := w.Old.OrphanFinalizer && w.Old.Marks.Restricted && !w.changesSelector()
	if orphansRestricted(w) == "" || storedAlready || w.Old.Terminating {
		return ""
	}
	return "giving a restricted Service the orphan finalizer, or setting the selector of a Service that has it,"
}

// dropsOrphanFinalizer is for the garbage collector, which would remove the only
// trace of --cascade=orphan before the reconciler has seen it.
func dropsOrphanFinalizer(w Write) string {
	drops := w.Old.Terminating && w.Old.OrphanFinalizer && !w.New.OrphanFinalizer
	if !drops || !w.New.Marks.Finalizer {
		return ""
	}
	return "the orphan finalizer stays until servicepods has removed " + marks.Finalizer
}

// optsNamespaceIn has no exemption like a Service's restriction: it opts in every
// Service at once, and none of them passes through admission.
func optsNamespaceIn(w Write) string {
	if !w.optsIn() {
		return ""
	}
	return "opting the namespace in"
}

// joinsNamespace is the same under --opt-in. A new Namespace has no Service yet.
func joinsNamespace(w Write) string {
	if !w.Joins {
		return ""
	}
	return "labelling an existing namespace " + marks.Enabled + "=true"
}
