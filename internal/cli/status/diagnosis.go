package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// State is how a Service stands, in a word: one of these, the reason of its diagnosis,
// or the outcome of probes that all failed.
type State string

// The states that are not a diagnosis.
const (
	Serving State = "Serving"
	// Asleep is no fault: a connection wakes the Service.
	Asleep State = "Asleep"
	// NotServing is for a fault that has no diagnosis.
	NotServing   State = "NotServing"
	LeftOut      State = "LeftOut"
	BeingDeleted State = "Terminating"
)

// Diagnosis says why a Service is not serving, and what to run next.
type Diagnosis struct {
	Reason  plan.Reason `json:"reason"`
	Message string      `json:"message"`
	Next    string      `json:"next"`
	// Event is the last warning about the pod or workload that Message names.
	Event *Warning `json:"event,omitempty"`

	subject diagnosis.Subject
	// podUID is set if the subject is a pod.
	podUID types.UID
}

const onlyPlaceholder = "only a placeholder answers"

// diagnose fills in what the Serving condition says, and the state and cause that follow from it.
func (s *Service) diagnose(ix *state.Index, p plan.Plan) {
	d := p.Diagnosis
	serving := plan.Serving(d, p.Backed, plan.WithNames)
	if serving != (plan.Backing{}) {
		s.Serving = &serving.Ready
	}
	if s.Serving != nil && !serving.Ready {
		s.Diagnosis = &Diagnosis{Reason: serving.Reason, Message: printable.Line(serving.Text, 2*textLimit), Next: d.NextCommand(p.Service), subject: d.Subject}
		if pod := ix.Pod(d.Subject.Name); pod != nil && d.Subject.Kind == state.KindPod {
			s.Diagnosis.podUID = pod.UID
		}
	}
	if d.Remarks != "" && (serving.Ready || !strings.HasSuffix(d.Message, d.Remarks)) {
		s.Problems = append(s.Problems, printable.Line(d.Remarks, textLimit))
	}
	if d.WakeObstacle != "" {
		s.Problems = append(s.Problems, printable.Line(plan.OnceAtZero+d.WakeObstacle, textLimit))
	}

	// The slices show this even to a user who may not read that OnDemand is the default.
	held := slices.ContainsFunc(slices.Collect(ix.Slices(s.Name)), func(slice *state.Slice) bool { return slice.Join != nil })
	switch {
	case p.Service.Terminating():
		s.State, s.Cause = BeingDeleted, "the Service is being deleted"
	case s.Serving == nil:
		s.State, s.Cause = LeftOut, s.Message
	case serving.Ready:
		s.State, s.Cause = Serving, cmp.Or(countReady(ix, p.Service), s.Message)
	case p.Asleep(), held && d.Reason == diagnosis.ScaledToZero:
		s.State, s.Cause = Asleep, s.Diagnosis.Message
	case d.Reason == "" && s.Reason == plan.Placeholder:
		s.State, s.Cause = NotServing, onlyPlaceholder
	case s.Reason == plan.Placeholder && !held:
		s.State, s.Cause = State(d.Reason), s.Diagnosis.Message+"; "+onlyPlaceholder
	default:
		s.State, s.Cause = cmp.Or(State(d.Reason), NotServing), s.Diagnosis.Message
	}
}

// countReady is empty if no pod is, as when the endpoints are another controller's.
func countReady(ix *state.Index, service *state.Service) string {
	var ready, all int
	for pod := range ix.RealPods(service.Selector) {
		if pod.Ready {
			ready++
		}
		if !pod.Terminating && !pod.Finished {
			all++
		}
	}
	switch {
	case ready == 0:
		return ""
	case all == 1:
		return "1 pod is ready"
	case ready == all:
		return fmt.Sprintf("%d pods are ready", all)
	case ready == 1:
		return fmt.Sprintf("1 of %d pods is ready", all)
	}
	return fmt.Sprintf("%d of %d pods are ready", ready, all)
}
