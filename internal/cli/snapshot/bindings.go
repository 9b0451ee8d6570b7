package snapshot

import (
	"strings"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// inferBindings is for a user who may not read RoleBindings, as under the view and edit roles,
// or the settings that name ours. A namespace is taken to have ours unless a Service's condition
// says that it does not. To assume the opposite would be to promise that no pod is deleted.
func (s *Snapshot) inferBindings() {
	var name string
	var bound []string
	s.Cluster.Each(func(namespace string, ix *state.Index) {
		for service := range ix.Services() {
			if _, rest, lacks := strings.Cut(plan.Stored(service.Backed).Text, plan.LacksBinding); lacks {
				name, _, _ = strings.Cut(rest, ";")
				return
			}
		}
		bound = append(bound, namespace)
	})
	if name == "" {
		s.planner.Settings.Binding = settings.Binding{}
		return
	}
	const anyAccount = "unknown"
	s.planner.Settings.Binding = settings.Binding{Name: name, Account: anyAccount}
	for _, namespace := range bound {
		s.Cluster.Put(&state.Binding{Namespace: namespace, Name: name, ClusterRole: name, Accounts: []string{anyAccount}})
	}
}
