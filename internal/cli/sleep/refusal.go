package sleep

import (
	"fmt"
	"slices"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

func refuse(seen *snapshot.Snapshot, namespace string, ix *state.Index, e plan.Environment) Refusal {
	r := Refusal{namespace, e.Refusal(), "See why: servicepods status -n " + namespace}
	switch leftOut := seen.NamespaceLeftOut(namespace, ix); {
	case !seen.InForce().Workloads.Scale:
		r.Message, r.Fix = "servicepods is not set up to scale workloads", "Install or upgrade its chart with: --set workloads.enabled=true"
	case leftOut.Reason == plan.OptedOut, ix.Namespace() != nil && ix.Namespace().IsOutByLabel(seen.InForce().OptIn):
		r.Message, r.Fix = leftOut.Text, fmt.Sprintf("Run: kubectl label namespace %s --overwrite %s=true", namespace, marks.Enabled)
	case leftOut != plan.Why{}:
		r.Message, r.Fix = leftOut.Text, "Change the chart's namespaces or excludeNamespaces"
	case !seen.Planner().IsBound(ix):
		r.Message = plan.LacksBinding + seen.InForce().Binding.Name
		r.Fix = fmt.Sprintf("Have an administrator adjust the sample and run: kubectl -n %s apply -f config/samples/pipeline/role-binding.yaml", namespace)
	case len(snapshot.Services(ix)) == 0:
		r.Message, r.Fix = "it has no Service", fmt.Sprintf("Give it one: kubectl -n %s expose deployment NAME --port=PORT", namespace)
	case !e.HasHolder() && !slices.ContainsFunc(snapshot.Services(ix), followsNamespace):
		r.blameService(snapshot.Services(ix))
	case !e.HasHolder():
		r.Fix = fmt.Sprintf("Run: kubectl annotate namespace %s --overwrite %s=%s", namespace, marks.CreationPolicyKey, marks.OnDemand)
	case e.Obstacle().Reason == plan.WakeBlocked && len(slices.Collect(ix.NetworkPolicies())) > 0:
		r.Fix = fmt.Sprintf("For a NetworkPolicy, adjust the sample and run: kubectl -n %s apply -f config/samples/holder-network-policy.yaml", namespace)
	}
	return r
}

// followsNamespace reports whether OnDemand on the Namespace would give a Service the holder.
func followsNamespace(s *state.Service) bool {
	return couldHaveHolder(s) && !s.Choices.OptedOut && !s.Marks.Restricted && s.Choices.Creation == ""
}

func couldHaveHolder(s *state.Service) bool {
	return s.Selector != "" && !s.Terminating() && s.Source.Kind() == marks.Placeholder
}

// blameService is for a namespace in which each Service has a reason of its own to be without the holder.
func (r *Refusal) blameService(services []*state.Service) {
	i := slices.IndexFunc(services, couldHaveHolder)
	if i < 0 {
		r.Message = "no Service has a selector and is without image and pod-template, as OnDemand needs"
		return
	}
	s := services[i]
	kubectl := func(verb, change string) string {
		return fmt.Sprintf("kubectl -n %s %s service %s --overwrite %s", r.Namespace, verb, s.Name, change)
	}
	switch {
	case s.Choices.OptedOut:
		r.Message, r.Fix = "Service "+s.Name+" has opted out", "Run: "+kubectl("label", marks.Enabled+"=true")
	case s.Marks.Restricted:
		r.Message, r.Fix = "Service "+s.Name+" is restricted", "Check its selector, and run: "+kubectl("annotate", marks.Restricted+"-")
	default:
		r.Message = fmt.Sprintf("Service %s has the creation policy %s", s.Name, s.Choices.Creation)
		r.Fix = "Run: " + kubectl("annotate", marks.CreationPolicyKey+"="+string(marks.OnDemand))
	}
}
