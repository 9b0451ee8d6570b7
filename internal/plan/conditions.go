package plan

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Conditions is the content of our conditions on a Service.
type Conditions struct {
	Backed Backing
	// Swept and Yielded are the messages of the conditions of those names, or empty for none.
	Swept, Yielded string
}

// Refusals is what the reconciler knows, and no record shows, of the writes that
// the API server refuses.
type Refusals struct {
	// Create and Delete describe the last refusal of a pod write.
	Create, Delete string
	// Advance is the old selector, if its pods are dealt with and the marks could not say so.
	Advance string
	// Workload means that SuspectedBlock has lasted long enough to be believed.
	Workload bool
}

// Conditions returns what the Service should show, and whether that needs a write.
// A terminating Service is written only to say what holds it.
func (p Plan) Conditions(refused Refusals) (desired Conditions, write bool) {
	service := p.Service
	desired.Backed = p.backedWith(refused)
	original := service.Marks.Original
	if p.Step != Leave && service.AwaitsCleanup() && (original == refused.Advance || original == service.Swept) {
		desired.Swept = original
	}
	desired.Yielded = p.Yielding.Text
	if refused.Workload {
		// Once this is stored, the next plan withdraws the placeholder.
		desired.Yielded = p.SuspectedBlock.Text
	}

	var stored Backing
	if c := service.Backed; c != nil {
		stored = Backing{c.Status == metav1.ConditionTrue, Why{Reason(c.Reason), c.Message}}
	}
	outdated := desired != Conditions{stored, service.Swept, service.Yielded}
	return desired, outdated && (!service.Terminating() || refused.Delete != "" && desired.Backed != Backing{})
}

func (p Plan) backedWith(refused Refusals) Backing {
	backed := p.Backed
	switch {
	case backed == Backing{}:
		return backed
	case !p.Create || refused.Create == "":
	case backed.Ready:
		backed.Text += "; " + refused.Create
	default:
		backed.Why = Why{CreateFailed, refused.Create}
	}
	if refused.Delete != "" {
		backed.Text += "; " + refused.Delete
	}
	return backed
}
