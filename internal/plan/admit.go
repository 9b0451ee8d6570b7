package plan

import (
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Requester is what admission knows of whoever writes a Service.
type Requester struct {
	MayDeletePods bool
}

// Admit returns the marks that a Service is stored with. They depend on the
// request alone. Stored is nil on a create.
func Admit(stored, requested *state.Service, by Requester) marks.Marks {
	var before marks.Marks
	original := string(requested.Selector)
	if stored != nil {
		before, original = stored.Marks, lastActedOn(stored, requested)
	}

	// `kubectl replace` drops every mark at once. Lifting the restriction takes a
	// request that leaves the other annotation in place.
	after := requested.Marks
	replaced := !after.HasOriginal && (before.HasOriginal || !by.MayDeletePods)
	after.Restricted = after.Restricted || replaced && before.Restricted

	// A Service that we have released deletes no more pods, but the guard demands
	// the restriction of it too.
	leftOut := requested.Choices.OptedOut || requested.Selector == "" && original == ""
	after.Restricted = after.Restricted || !leftOut && !by.MayDeletePods && TiesPods(stored, requested)

	released := requested.Terminating() && !before.Finalizer
	if released || leftOut {
		// The reconciler removes the marks that the Service has. An original-selector
		// that the request brings in is dropped here, or a later enrollment would believe it.
		if after.Original != original {
			after.Original, after.HasOriginal = "", false
		}
		return after
	}

	after.Original, after.HasOriginal = original, true
	// The API server refuses a new finalizer on a terminating object.
	after.Finalizer = after.Finalizer || !requested.Terminating()
	return after
}

// TiesPods reports whether a request chooses which pods the Service's deletion
// or next selector change will reach.
func TiesPods(stored, requested *state.Service) bool {
	return stored == nil || stored.Selector != requested.Selector || stored.Choices.OptedOut
}

// lastActedOn is the value of original-selector after an update.
func lastActedOn(stored, requested *state.Service) string {
	// Setting the annotation to the current selector says that the change is done.
	// It needs no special right: the only pods that then go are those which the change
	// had scheduled already, on the authority of whoever made it.
	done := requested.Selector == stored.Selector && requested.Marks.HasOriginal && requested.Marks.Original == string(requested.Selector)
	switch {
	case stored.Marks.HasOriginal && !done:
		return stored.Marks.Original
	case stored.Choices.OptedOut:
		// Anyone may have chosen the selector that it had while opted out, and
		// whoever replaces it on opting in has not asked for those pods' deletion.
		return string(requested.Selector)
	}
	return string(stored.Selector)
}
