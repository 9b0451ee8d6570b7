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
	// is Serving or ScaledToZero, it ends with the Remarks.
	Message string
	Subject Subject
	// Remarks says what looks wrong in the manifests, whether or not the Service answers.
	// It has names in it too.
	Remarks string
	// WakeObstacle says, of an application that is awake under OnDemand, why a connection
	// could not wake it. It has names in it too.
	WakeObstacle string

	// DoubtedUntil is set if this would end a crash loop that may only have paused.
	// The stored condition stands until then, by a node's clock, or for DoubtedFor by ours.
	DoubtedUntil time.Time
	DoubtedFor   time.Duration
	// IfItLasts is the diagnosis once this one has held for a while, or nil. Where a pod
	// tells when its wait began, that is at WorsensAt by the node's clock, or after WorsensAfter by ours.
	IfItLasts    *Diagnosis
	WorsensAt    time.Time
	WorsensAfter time.Duration
}

// At returns the diagnosis at a time, for someone who has not watched the Service.
func (d Diagnosis) At(now time.Time) Diagnosis {
	if worse := d.IfItLasts; !d.WorsensAt.IsZero() && !now.Before(d.WorsensAt) {
		d.Reason, d.Message, d.Subject = worse.Reason, worse.Message, worse.Subject
	}
	return d
}

// Subject is the object to look at next. Its Kind is empty if there is none.
type Subject struct {
	Kind            state.Kind
	Name, Container string
	// Controller is that of a workload at zero, which would undo a change to its count.
	Controller state.Owner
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
		last := e.lastToRecover()
		d.DoubtedUntil, d.DoubtedFor = last.RecoversAt, last.Probation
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
	if len(workloads) > 0 || e.service.Global || e.service.Source.Kind() != marks.Placeholder || e.ix.HasExternalEndpoint(e.service.Name) {
		return Diagnosis{}
	}
	return cmp.Or(e.nearMiss(), Diagnosis{Reason: NoPods, Message: "no pod or workload matches the selector"})
}
