package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// diagnose is given a plan that has its Pod, its withdrawals and Backed.
func (p *Planner) diagnose(ix *state.Index, plan Plan) diagnosis.Diagnosis {
	ready := diagnosis.NoEndpoint
	switch {
	case hasExternalEndpoint(ix, plan.Service, func(e state.Endpoint) bool { return e.Ready }):
		ready = diagnosis.ExternalEndpoint
	case plan.Backed.byRealPod():
		ready = diagnosis.PodEndpoint
	}
	plan.Diagnosis = diagnosis.Of(ix, plan.Service, ready)
	if h := plan.Holding.held; ready != diagnosis.ExternalEndpoint && h.isAtZero() {
		plan.Diagnosis = diagnosis.AtZero(h.servers[0])
	}
	if plan.Asleep() {
		return p.diagnoseSleep(ix, plan)
	}
	return plan.Diagnosis
}

// Serving returns the content of the Serving condition, which a Service has
// whenever it has Backed. That also gives the reason where there is no diagnosis.
func Serving(d diagnosis.Diagnosis, backed Backing, audience Audience) Backing {
	switch {
	case backed == Backing{}:
		return Backing{}
	case d.Serving && d.Message != "" && audience == WithNames:
		return Backing{true, Why{backed.Reason, backed.Text + "; " + d.Message}}
	case d.Serving:
		return Backing{true, backed.Why}
	case d.Reason == "":
		return Backing{false, backed.Why}
	}
	return Backing{false, Why{Reason(d.Reason), describe(d, audience)}}
}

// describe keeps a selector from being a way to read other people's pods.
func describe(d diagnosis.Diagnosis, audience Audience) string {
	if audience == WithoutNames {
		return d.Reason.Sentence()
	}
	return printable.Line(d.Message, 3*state.MessageLimit)
}

// Warning returns the diagnosis if it is a mistake in the manifests, which no wait
// will mend, and otherwise "".
func (p Plan) Warning(audience Audience) string {
	switch reason := p.Diagnosis.Reason; reason {
	case diagnosis.SelectorMismatch, diagnosis.WakeBlocked:
		return string(reason) + ": " + describe(p.Diagnosis, audience)
	default:
		return ""
	}
}

// nearMissers returns the Services whose near miss may change with a record. Most
// events leave a provider's labels as they are, and cost no search.
func nearMissers(ix *state.Index, old, updated state.Record) []string {
	before, after := state.ProviderOf(old), state.ProviderOf(updated)
	if before == after {
		return nil
	}
	var names []string
	for _, provider := range []state.Provider{before, after} {
		// One of many alike changes nothing, unless a Service names it or has its name.
		hasTwin := ix.HasTwin(provider)
		for service := range ix.UnservedNear(provider) {
			concerned := !hasTwin || service.Name == provider.Name || diagnosis.Names(service.Serving.Message, provider)
			if concerned && slices.Contains(lookingReasons, diagnosis.Reason(service.Serving.Reason)) {
				names = append(names, service.Name)
			}
		}
	}
	return names
}

// lookingReasons are those of a Service for which a near miss was looked for.
var lookingReasons = []diagnosis.Reason{diagnosis.NoPods, diagnosis.SelectorMismatch}

// withoutNames rewords the reasons that name a workload which a selector has matched.
func (w Why) withoutNames() Why {
	switch w.Reason {
	case WorkloadExists:
		w.Text = "a workload provides the Service's pods, or would count a placeholder as its own"
	case WorkloadBlocked:
		w.Text = "a workload could not get a pod, and a placeholder would take room"
	case DisruptionBudget:
		w.Text = "a pod with these labels would count in a PodDisruptionBudget and could block drains"
	}
	return w
}
