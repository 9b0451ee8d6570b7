package diagnosis

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Diagnosis is why a Service does not answer. It has no Reason if the Service is
// Serving, or if no fault that we know of explains it.
type Diagnosis struct {
	Serving bool
	Reason  Reason
	// Message names other people's pods, workloads, labels and images. If the Service
	// is Serving, it is empty or says which of its ports is not.
	Message string
	Subject Subject

	// DoubtedUntil is set if this would end a crash loop that may only have paused.
	// The stored condition stands until then.
	DoubtedUntil time.Time
	// IfItLasts is the diagnosis once this one has held for a while, or nil.
	IfItLasts *Diagnosis
}

// Subject is the object to look at next. Its Kind is empty if there is none.
type Subject struct {
	Kind            state.Kind
	Name, Container string
}

// mendOrder lists the faults of pods and workloads, from the one to mend first. It is the order
// in which a pod meets them, so in a rollout the new pods' fault comes before the old ones'.
var mendOrder = []Reason{PodsRefused, Unschedulable, ImagePullFailed, CrashLooping, ConfigError, PortMismatch, Starting}

// compareUrgency puts the fault to mend first before the others.
func compareUrgency(a, b Reason) int {
	rank := func(r Reason) int {
		if i := slices.Index(mendOrder, r); i >= 0 {
			return i
		}
		return len(mendOrder)
	}
	return cmp.Compare(rank(a), rank(b))
}

// Endpoints says what, other than a placeholder, is a ready endpoint of a Service.
type Endpoints int

// The kinds of ready endpoint.
const (
	NoEndpoint Endpoints = iota
	PodEndpoint
	ExternalEndpoint
)

// examination is one Service, and the condition that it has. The diagnosis keeps
// to that wherever it is still true, so that retries and replicas do not rewrite it.
type examination struct {
	ix      *state.Index
	service *state.Service
	stored  metav1.Condition
}

// Of diagnoses a Service, which may be a proposed version of one in ix.
func Of(ix *state.Index, service *state.Service, ready Endpoints) Diagnosis {
	e := examination{ix, service, ptr.Deref(service.Serving, metav1.Condition{})}
	switch {
	case ready == ExternalEndpoint:
		return Diagnosis{Serving: true}
	case service.Selector == "":
		return Diagnosis{}
	}
	if ready == PodEndpoint {
		if d := e.serving(); d.Serving {
			return d
		}
	}
	d := e.fault()
	if e.storedReason() == CrashLooping && compareUrgency(d.Reason, CrashLooping) >= 0 {
		d.DoubtedUntil = e.endOfCrashLoop()
	}
	return d
}

func (e examination) storedReason() Reason { return Reason(e.stored.Reason) }

func (e examination) fault() Diagnosis {
	workloads := e.ownWorkloads()
	if d := refusal(workloads); d.Reason != "" {
		return d
	}
	if d := e.ofLivePods(); d.Reason != "" {
		return d
	}
	if d := e.ofWorkloads(workloads); d.Reason != "" {
		return d
	}
	if d := e.ofFinishedPods(); d.Reason != "" {
		return d
	}
	// What these lack is not a pod that matches, and the Backed condition says what it is.
	if len(workloads) > 0 || e.service.Global || e.service.Source.Kind() != marks.Placeholder || e.hasExternalAddress() {
		return Diagnosis{}
	}
	return cmp.Or(e.nearMiss(), Diagnosis{Reason: NoPods, Message: "no pod or workload matches the selector"})
}

func (e examination) hasExternalAddress() bool {
	for slice := range e.ix.Slices(e.service.Name) {
		if slice.External && len(slice.Endpoints) > 0 {
			return true
		}
	}
	return false
}
