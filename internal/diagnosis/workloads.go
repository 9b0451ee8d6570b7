package diagnosis

import (
	"cmp"
	"slices"

	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// ownWorkloads returns those whose template the Service selects, with the ones that
// people write before the ones that controllers make. A Deployment's old ReplicaSet
// does not count: it has the labels that the Deployment no longer gives.
func (e examination) ownWorkloads() []*state.Workload {
	own := slices.DeleteFunc(slices.Collect(e.ix.Workloads(e.service.Selector)), func(w *state.Workload) bool {
		return w.IsGenerated() && !w.WantsPods
	})
	generated := func(w *state.Workload) int {
		if w.IsGenerated() {
			return 1
		}
		return 0
	}
	slices.SortFunc(own, func(a, b *state.Workload) int {
		return cmp.Or(cmp.Compare(generated(a), generated(b)), state.CompareWorkloads(a, b))
	})
	return own
}

func refusal(workloads []*state.Workload) Diagnosis {
	for _, w := range workloads {
		if w.WantsPods && w.Refused {
			return about(w, PodsRefused, printable.Clauses("cannot create a pod", w.Refusal))
		}
	}
	return Diagnosis{}
}

// ofWorkloads is for a Service that has no live pod.
func (e examination) ofWorkloads(workloads []*state.Workload) Diagnosis {
	for _, w := range workloads {
		switch {
		case !w.WantsPods:
		case w.HasReadyPods:
			// It is up, and has no pod for this Service: the member does not exist, say.
			return Diagnosis{}
		case w.Kind == state.KindJob && w.HasPods:
			// It is backing off from a pod that failed.
			return cmp.Or(e.ofFinishedPods(), e.awaitingPods(w))
		default:
			return e.awaitingPods(w)
		}
	}
	// An Argo Rollout can borrow the template of a Deployment, which is then meant to stay at zero.
	isRollouts := func(w *state.Workload) bool { return w.Kind == state.KindReplicaSet && w.Owner.Exists() }
	for _, counts := range []func(*state.Workload) bool{isRollouts, (*state.Workload).IsScalable} {
		if i := slices.IndexFunc(workloads, counts); i >= 0 {
			return AtZero(workloads[i])
		}
	}
	for _, w := range workloads {
		if w.Finished {
			return cmp.Or(e.ofFinishedPods(), about(w, Finished, "has finished"))
		}
	}
	return Diagnosis{}
}

// awaitingPods is for a workload that wants a pod. Some kinds report a refusal only
// in an event, so with them it is the wait that tells.
func (e examination) awaitingPods(w *state.Workload) Diagnosis {
	starting := about(w, Starting, "has no pod yet")
	if w.ReportsRefusals || w.HasPods {
		return starting
	}
	refused := about(w, PodsRefused, "gets no pod; its events say why")
	if e.storedReason() == PodsRefused {
		return refused
	}
	starting.IfItLasts = &refused
	return starting
}

// AtZero is the diagnosis of a Service whose workload is scaled to zero.
func AtZero(w *state.Workload) Diagnosis {
	d := about(w, ScaledToZero, "is scaled to zero")
	if w.Owner.Exists() {
		d.Message, d.Subject.Controller = d.Message+" by its controller, "+w.Owner.String(), w.Owner
	}
	return d
}

func about(w *state.Workload, reason Reason, text string) Diagnosis {
	return Diagnosis{Reason: reason, Message: w.String() + " " + text, Subject: Subject{Kind: w.Kind, Name: w.Name}}
}
