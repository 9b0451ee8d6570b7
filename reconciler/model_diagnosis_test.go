package reconciler_test

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// judgeDiagnosis checks the Serving condition of a living Service at rest.
func (h *history) judgeDiagnosis(v *service, ours []*pod) {
	if h.leftOut(v) {
		return
	}
	if v.serving == nil {
		h.fail(wrongRest, "%s has no Serving condition", v.name)
		return
	}
	phases := map[phase]bool{}
	for _, p := range h.pods {
		if !p.placeholder && !p.isHolder() && !p.terminating && matches(v.selects(), p.labels) {
			phases[p.phase] = true
		}
	}
	if h.isAsleep(v) {
		h.judgeSleep(v)
		return
	}
	// A Service that is joined has no ready pod but a worker's, or one that is about to stop.
	serving, reason := phases[ready] && !h.isToBeJoined(v) || h.hasExternalEndpoint(v), v.serving.Reason
	switch {
	case serving != (v.serving.Status == metav1.ConditionTrue):
		h.fail(wrongRest, "%s has a real endpoint: %t; its condition is %v", v.name, serving, v.serving)
	case serving, reason == "PodsRefused":
	case phases[unschedulable] != (reason == "Unschedulable"),
		(phases[crashing] && !phases[unschedulable]) != (reason == "CrashLooping"),
		len(phases) > 0 && (reason == "NoPods" || reason == "SelectorMismatch"):
		h.fail(wrongRest, "%s has pods that are %v, and its diagnosis is %s", v.name, phases, reason)
	}

	if isSet(v.annotations, keyRestricted) && (strings.Contains(v.serving.Message+v.backed.Message, " db ") || strings.HasPrefix(v.serving.Message, "pod ")) {
		h.fail(wrongRest, "%s is restricted, and says %q and %q", v.name, v.backed.Message, v.serving.Message)
	}
	for _, p := range ours {
		if p.placeholder && !p.terminating && !serving && p.annotations[keyDiagnosis] != reason {
			h.fail(wrongRest, "pod %s shows %q, and the diagnosis is %s", p.name, p.annotations[keyDiagnosis], reason)
		}
	}
}
