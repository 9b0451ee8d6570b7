package plan

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/state"
)

// withdraw deletes a pod of ours. A user's program must outlive an orphaning that the cache
// has not seen, and even a terminating Service can be deleted again with another cascade.
func withdraw(pod *state.Pod, why Why) Action {
	return Action{Verb: Delete, Why: why, Target: Target{Pod: pod}, Ours: true, Confirm: !pod.Placeholder}
}

// unfitPods returns our pods that are not the one wanted. If none is, lack says why.
func (p *Planner) unfitPods(ix *state.Index, service *state.Service, wanted *corev1.Pod, lack Why) Actions {
	var all Actions
	for pod := range ix.CreatedFor(service.Name) {
		if why := p.unfit(ix, service, pod, wanted, lack); why != (Why{}) && !pod.Terminating {
			all = append(all, withdraw(pod, why))
		}
	}
	return all.Sorted()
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
		harm = cmp.Or(harm, intrusion(ix, service, pod.Labels, p.wantsPlaceholder))
	}
	switch {
	case !current && harm != Why{}:
		return harm
	case !current:
		return outOfDate
	case harm != Why{}:
		return Why{Relabelled, "its labels were changed, and " + harm.Text}
	case !labels.Selects(pod.Labels):
		return Why{Relabelled, "its labels were changed"}
	case pod.Finished:
		return hasFinished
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
func withdrawAll(ix *state.Index, service *state.Service, why Why) Actions {
	var all Actions
	for pod := range ix.CreatedFor(service.Name) {
		switch {
		case pod.Terminating:
		case !pod.Placeholder && (service.Orphaning || !pod.Owner.Exists()):
			all = append(all, Action{Verb: Keep, Why: orphaned, Target: Target{Pod: pod}, Ours: true})
		default:
			all = append(all, withdraw(pod, why))
		}
	}
	return all.Sorted()
}

// strays deletes the placeholders of a Service that no longer exists. They have lost
// their owner reference, so the garbage collector will not take them.
func strays(ix *state.Index, service string) Actions {
	var all Actions
	for pod := range ix.CreatedFor(service) {
		if pod.Placeholder && pod.Owner.Kind() != state.KindService && !pod.Terminating {
			stray := withdraw(pod, serviceDeleted)
			stray.For = service
			all = append(all, stray)
		}
	}
	return all.Sorted()
}
