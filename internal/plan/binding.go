package plan

import (
	"slices"

	"servicepods.io/servicepods/internal/state"
)

// Under the chart's rbac.scope namespaces, the controller may write pods, workloads and slices
// only where a RoleBinding lets it. Elsewhere its plans keep to a Service's marks and conditions.

// LacksBinding comes before the name of a missing RoleBinding, in a condition or a warning.
// It is how the command line learns of that for a user who may not read RoleBindings.
const LacksBinding = "the namespace does not give servicepods the RoleBinding "

// Binding returns the namespace's RoleBinding of the name in the settings, or nil.
func (p *Planner) Binding(ix *state.Index) *state.Binding {
	binding, _ := ix.Get(state.Key{Kind: state.KindBinding, Name: p.Settings.Binding.Name}).(*state.Binding)
	return binding
}

// IsBound reports whether the controller may write the namespace's pods, workloads and slices.
func (p *Planner) IsBound(ix *state.Index) bool {
	return p.Settings.Binding.Name == "" || p.Binding(ix).Grants(p.Settings.Binding.Account)
}

// unbound gives the missing RoleBinding as the cause of a Reason, and is zero if none is missing.
func (p *Planner) unbound(ix *state.Index, reason Reason) Why {
	if p.IsBound(ix) {
		return Why{}
	}
	return Why{reason, LacksBinding + p.Settings.Binding.Name}
}

func (a Action) needsBinding() bool { return a.IsWrite() && a.Verb != Mark && a.Verb != SetConditions }

// dropUnbound leaves out the writes that would be refused, so that none is retried or holds up
// the marks. What a removed RoleBinding has left among a Service's endpoints shows in Backed.
func (p *Planner) dropUnbound(ix *state.Index, plan *Plan) {
	if p.IsBound(ix) {
		return
	}
	if plan.Backed.Ready && plan.Actions.Has(Delete, Unjoin) {
		plan.Backed.Text += "; a pod of servicepods cannot be taken out of the Service, since " + LacksBinding + p.Settings.Binding.Name
	}
	plan.Actions = slices.DeleteFunc(plan.Actions, Action.needsBinding)
}
