package plan

import (
	"fmt"

	discoveryv1 "k8s.io/api/discovery/v1"

	"servicepods.io/servicepods/internal/state"
)

// FrozenEndpoints returns a warning if the plan deletes pods of a Service whose
// selector was removed, and otherwise "". Kubernetes stops updating the endpoints
// of such a Service, so the dead pods' addresses stay in them, and stay ready.
func (p Plan) FrozenEndpoints() string {
	s := p.Service
	if p.Step != Advance || s.Selector != "" || s.ExternalName || !p.DeletesPods() {
		return ""
	}
	// The Endpoints go first, or they would be mirrored into a new slice.
	return fmt.Sprintf("with no selector, Kubernetes keeps the deleted pods' addresses as ready endpoints. Clear them with: "+
		"kubectl -n %[1]s delete endpoints %[2]s --ignore-not-found; kubectl -n %[1]s delete endpointslices -l '%[3]s=%[2]s,%[4]s=%[5]s'",
		s.Namespace, s.Name, discoveryv1.LabelServiceName, discoveryv1.LabelManagedBy, state.SliceController)
}
