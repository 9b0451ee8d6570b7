package reconciler_test

import (
	"context"
	"fmt"
	"maps"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/guard"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

type user string

const (
	admin        user = "admin"
	servicesOnly user = "services-only"
)

// request is a user's create or update of a Service.
type request struct {
	by user
	// old is nil on a create.
	old *service
	new service
	// status means that it goes to services/status, which no mutation covers.
	status bool
	// ordinary means that it asks for nothing that needs a right over pods.
	ordinary bool
}

func (r *request) oldAnnotations() pairs {
	if r.old == nil {
		return nil
	}
	return r.old.annotations
}

// oldSelector is the request's own if the Service is new or had opted out.
func (r *request) oldSelector() pairs {
	if r.old == nil || r.old.enabled == "false" {
		return r.new.selects()
	}
	return r.old.selects()
}

func (r *request) setsSelector() bool {
	return r.old == nil || !maps.Equal(r.old.selects(), r.new.selects())
}

func (r *request) optsIn() bool {
	return r.old != nil && r.old.enabled == "false" && r.new.enabled != "false"
}

func (r *request) tiesPods() bool {
	return r.new.enabled != "false" && (len(r.new.selects()) > 0 || r.new.annotations[keyOriginal] != "") && (r.setsSelector() || r.optsIn())
}

// track does what the API server's field manager does, before admission.
func (r *request) track(now int) {
	v, old := &r.new, ptr.Deref(r.old, service{})
	v.selectorSet, v.typeSet = old.selectorSet, old.typeSet
	if !maps.Equal(v.selector, old.selector) {
		v.selectorSet = now
	}
	if r.old == nil || v.externalName != old.externalName {
		v.typeSet = now
	}
	v.copiedOriginal = v.annotations.has(keyOriginal) &&
		(old.copiedOriginal || !old.annotations.has(keyOriginal) || old.annotations[keyOriginal] != v.annotations[keyOriginal])
}

// submit takes a request through admission, and stores what is admitted.
func (h *history) submit(r request) {
	saysDone := !r.setsSelector() && r.new.annotations.has(keyOriginal) && r.new.annotations[keyOriginal] == r.new.selects().String()
	r.track(h.second())
	mutable := !r.status && !h.excluded && !h.namespaceOut()
	if mutable && h.mutatingPolicy && r.by == servicesOnly && r.tiesPods() {
		r.new.annotations = r.new.annotations.with(keyRestricted, "true")
	}
	hooked := mutable && !h.outage
	if hooked {
		h.callWebhook(&r)
	}
	if refusal := h.guard(&r); refusal != "" {
		h.logf("  refused: %s", refusal)
		if hooked && r.ordinary && !h.needsRightToWake(&r) {
			h.fail(wrongAdmission, "with the webhook up, an ordinary write was refused: %s", refusal)
		}
		return
	}

	enrolls := hooked && r.new.enabled != "false" && (r.new.deleted == 0 || r.old.finalizer)
	if enrolls && r.new.deleted == 0 && len(r.new.selects()) > 0 && !r.new.finalizer {
		h.fail(wrongAdmission, "the webhook did not enroll %s", r.new.name)
	}
	if r.new.deleted != 0 && r.new.finalizer && !r.old.finalizer {
		h.fail(wrongAdmission, "the webhook gave terminating %s the finalizer back", r.new.name)
	}
	r.remember(saysDone, enrolls)
	// Where the namespace has opted out, an edited export is admitted with its stale
	// annotation. It is neverSelected that keeps that from counting.
	if written := r.new.annotations[keyOriginal]; h.namespaceOut() && written != "" && written != r.oldAnnotations()[keyOriginal] {
		r.new.actedOn = parsePairs(written)
	}
	h.noteSelector(&r.new)
	h.putService(r.new)
}

// noteSelector remembers when a Service was first given each of its selectors.
func (h *history) noteSelector(v *service) {
	key := v.uid + " " + v.selects().String()
	if _, known := h.selectedSince[key]; !known {
		h.selectedSince[key] = h.now
	}
}

// remember updates the oracle's memory of an admitted Service.
func (r *request) remember(saysDone, enrolls bool) {
	switch v := &r.new; {
	case !enrolls && !v.annotations.has(keyOriginal):
		// Nothing was there to put a dropped annotation back.
		v.actedOn = nil
	case saysDone, !r.oldAnnotations().has(keyOriginal):
		v.actedOn = r.oldSelector()
	}

	lifts := isSet(r.oldAnnotations(), keyRestricted) && !isSet(r.new.annotations, keyRestricted)
	switch {
	case r.by == admin && (lifts || r.optsIn()), len(r.new.selects())+len(r.new.actedOn) == 0:
		r.new.untrusted = false
	case r.by == servicesOnly && (r.setsSelector() || r.optsIn()):
		r.new.untrusted = true
	}
}

func (h *history) callWebhook(r *request) {
	var stored *state.Service
	if r.old != nil {
		stored = state.NewService(r.old.object())
	}
	requested := state.NewService(r.new.object())
	marks := plan.Admit(stored, requested, plan.Requester{MayDeletePods: r.by == admin})

	r.new.finalizer = r.new.finalizer || marks.Finalizer
	if marks.Restricted && !requested.Marks.Restricted {
		r.new.annotations = r.new.annotations.with(keyRestricted, "true")
	}
	if marks.HasOriginal {
		r.new.annotations = r.new.annotations.with(keyOriginal, marks.Original)
	} else {
		r.new.annotations = r.new.annotations.without(keyOriginal)
	}
}

// guard returns the refusal of the chart's ValidatingAdmissionPolicy, if any.
func (h *history) guard(r *request) string {
	var stored *corev1.Service
	if r.old != nil {
		stored = r.old.object()
	}
	may := func(context.Context, authorizationv1.ResourceAttributes) (bool, error) { return r.by == admin, nil }
	refusals, _ := guardFor(&h.planner.Settings).Service(context.Background(), stored, r.new.object(), h.namespace.object(), may) // Only may can fail.
	if h.excluded || len(refusals) == 0 {
		return ""
	}
	return refusals[0].Text
}

// guards holds one for each choice of the settings that it reads, since each takes a while to compile.
var guards sync.Map

func guardFor(s *settings.Settings) *guard.Guard {
	compiled, _ := guards.LoadOrStore(fmt.Sprint(s.DeletionDelay, s.OptIn, s.CreationPolicy, s.DeletionPolicy), sync.OnceValue(func() *guard.Guard {
		g, err := guard.New(s)
		if err != nil {
			panic(err)
		}
		return g
	}))
	return compiled.(func() *guard.Guard)()
}
