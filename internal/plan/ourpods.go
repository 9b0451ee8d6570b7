package plan

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/state"
)

// progress says whether the wanted pod is yet to be created, and how far it is
// from serving. One that is still terminating holds the name, and is waited for.
func progress(ix *state.Index, service *state.Service, name string) (create bool, lack Why) {
	pod := ix.Pod(name)
	missing := pod == nil || pod.CreatedFor != service.Name
	if !missing && pod.Trouble() != "" {
		return false, Why{PodFailing, "pod " + name + " is not running: " + pod.Trouble()}
	}
	return missing, Why{PodStarting, "pod " + name + " is on its way"}
}

// standing returns the pod that has the wanted one's name, unless it is not ours or is going.
func standing(pod *state.Pod, p Plan) *state.Pod {
	if p.Create || pod.Terminating || slices.ContainsFunc(p.Withdraw, func(v Verdict) bool { return v.Pod == pod }) {
		return nil
	}
	return pod
}

// unfitPods returns our pods that are not the one wanted. If none is, lack says why.
func (p *Planner) unfitPods(ix *state.Index, service *state.Service, wanted *corev1.Pod, lack Why) []Verdict {
	var withdraw []Verdict
	for pod := range ix.CreatedFor(service.Name) {
		if why := p.unfit(ix, service, pod, wanted, lack); why != (Why{}) && !pod.Terminating {
			withdraw = append(withdraw, Verdict{pod, why})
		}
	}
	return byName(withdraw)
}

// unfit says why a pod of ours must go, or nothing if it is the one wanted.
func (p *Planner) unfit(ix *state.Index, service *state.Service, pod *state.Pod, wanted *corev1.Pod, lack Why) Why {
	current := wanted != nil && pod.Name == wanted.Name
	switch {
	case pod.LeftBehind() && service.Marks.Restricted:
		// Someone orphaned it in order to keep it, and anyone can take a Service's name.
		return Why{}
	case !current && !service.Selector.Selects(pod.Labels):
		return selectorChanged
	case wanted == nil:
		return withdrawal(lack)
	case pod.Owner.UID() != service.UID:
		return Why{Ownerless, "the Service does not own it"}
	}

	// People and admission webhooks relabel pods, so the labels that it has can
	// do harm where the ones that we asked for do not.
	labels, harm := p.podLabels(ix, service), Why{}
	if pod.Labels != labels {
		harm = p.harm(ix, service, pod.Labels)
	}
	if pod.Labels != labels && pod.Placeholder {
		harm = cmp.Or(harm, p.placeholderIntrusion(ix, service, pod.Labels))
	}
	switch {
	case !current && harm != Why{}:
		return harm
	case !current:
		return Why{OutOfDate, "it is out of date"}
	case harm != Why{}:
		return Why{Relabelled, "its labels were changed, and " + harm.Text}
	case !labels.Selects(pod.Labels):
		return Why{Relabelled, "its labels were changed"}
	case pod.Finished:
		return Why{Finished, "it has finished"}
	}
	return Why{}
}

// withdrawal rewords a reason for having no pod as one for deleting it. The
// policy's reasons are named for a Service that has no endpoint, which would
// mislead where a pod leaves because real ones have come.
func withdrawal(lack Why) Why {
	switch lack.Reason {
	case SelectedByOtherService, DisruptionBudget, NamespaceTerminating, TemplateNotFound, Restricted, SharedPlaceholder, WorkloadBlocked, RemoteBackends:
		return lack
	default:
		return Why{NotNeeded, lack.Text}
	}
}

// withdrawAll deletes our pods for a Service that is going or left out. An
// orphaning keeps the ones that run a user's program.
func withdrawAll(ix *state.Index, service *state.Service, why Why) (withdraw, spared []Verdict) {
	for pod := range ix.CreatedFor(service.Name) {
		switch {
		case pod.Terminating:
		case !pod.Placeholder && (service.Orphaning || !pod.Owner.Exists()):
			spared = append(spared, Verdict{pod, orphaned})
		default:
			withdraw = append(withdraw, Verdict{pod, why})
		}
	}
	return byName(withdraw), byName(spared)
}
