package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/state"
)

// nameRest keeps a deleted pod's name free for a moment. kubectl delete looks up
// the name twice, and some releases wait for ever if it finds a successor the second time.
const nameRest = 500 * time.Millisecond

// create adds the creation of the wanted pod, if that does not exist.
func (p *Planner) create(ix *state.Index, plan *Plan) {
	if plan.Pod == nil {
		return
	}
	name := plan.Pod.Name
	needed, wanted := plan.since(selectorNeedsPod, string(plan.Service.Selector)), plan.since(podWanted, name)
	if ourPod(ix, plan.Service, name) != nil {
		return
	}
	missing := plan.since(podMissing, name)
	waits := []time.Time{needed.Add(p.Settings.CreateDelay)}
	if missing.After(wanted) {
		waits = append(waits, missing.Add(nameRest))
	}
	plan.add(Action{
		Verb: Create, NotBefore: slices.MaxFunc(waits, time.Time.Compare),
		NewPod: &NewPod{Pod: plan.Pod}, NameTaken: ix.Pod(name) != nil, MissingSince: missing,
	})
}

// ourPod returns nil unless the pod of that name is one that we created for the Service.
// One that is terminating still holds its name, and counts.
func ourPod(ix *state.Index, service *state.Service, name string) *state.Pod {
	if pod := ix.Pod(name); pod != nil && pod.CreatedFor == service.Name {
		return pod
	}
	return nil
}

// progress says how far the wanted pod is from serving.
func progress(ix *state.Index, service *state.Service, name string) Why {
	if pod := ourPod(ix, service, name); pod != nil && pod.Trouble() != "" {
		return Why{PodFailing, "pod " + name + " is not running: " + pod.Trouble()}
	}
	return Why{PodStarting, "pod " + name + " is on its way"}
}

// currentPlaceholder returns the placeholder that exists and stays, or nil.
func (p Plan) currentPlaceholder(ix *state.Index) *state.Pod {
	if p.Pod == nil || p.Service.Source.Kind() != marks.Placeholder {
		return nil
	}
	pod := ourPod(ix, p.Service, p.Pod.Name)
	if pod == nil || pod.Terminating || slices.ContainsFunc(p.Actions, func(a Action) bool { return a.Verb == Delete && a.Pod == pod }) {
		return nil
	}
	return pod
}

// Source says what the pod of a Create runs. A holder counts as a placeholder.
func (a Action) Source() marks.SourceKind {
	if a.Service == nil {
		return marks.Placeholder
	}
	return a.Service.Source.Kind()
}

// PodAttempts returns the pods to send for a Create, until one is not refused. We watch
// no LimitRange or quota, so if the resources that we chose are refused, none are tried.
// A placeholder starts with the diagnosis that it is to show.
func (a Action) PodAttempts() []*corev1.Pod {
	pod, source := a.NewPod.DeepCopy(), a.Source()
	if source == marks.Placeholder && a.Diagnosis != "" {
		pod.Annotations[marks.Diagnosis] = string(a.Diagnosis)
	}
	if sized, ok := podspec.WithOurResources(pod, source); ok {
		return []*corev1.Pod{sized, pod}
	}
	return []*corev1.Pod{pod}
}
