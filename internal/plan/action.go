package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Verb says what an Action does.
type Verb string

// The verbs for a Target.
const (
	// Delete deletes a pod.
	Delete Verb = "Delete"
	// ScaleDown scales a workload to zero, and stores the count that it had.
	ScaleDown Verb = "ScaleDown"
	// Schedule annotates someone else's pod or workload with the time of its Delete or
	// ScaleDown. Cancel removes that annotation.
	Schedule Verb = "Schedule"
	Cancel   Verb = "Cancel"
	// Restore brings a workload's stored count back, and ForgetReplicas only removes it.
	Restore        Verb = "Restore"
	ForgetReplicas Verb = "ForgetReplicas"
	// DisownReplicas takes spec.replicas, or a CronJob's spec.suspend, out of our entry in a workload's managedFields.
	DisownReplicas Verb = "DisownReplicas"
	// ShowDiagnosis annotates a placeholder with the reason that its page gives.
	ShowDiagnosis Verb = "ShowDiagnosis"

	// RememberReplicas annotates a workload with the count from which someone else has scaled it to zero.
	RememberReplicas Verb = "RememberReplicas"
	// Retire annotates a holder that another has replaced, which then ends with its last connection.
	Retire Verb = "Retire"

	// PutToSleep scales a workload to zero or suspends it, and WakeUp undoes that. EndSleep removes
	// its mark once all are up, and CancelSleep a request for a sleep that is not to be.
	PutToSleep  Verb = "Sleep"
	WakeUp      Verb = "Wake"
	EndSleep    Verb = "EndSleep"
	CancelSleep Verb = "CancelSleep"
	// RememberSleep puts back the mark of a sleep that someone else's write has dropped.
	RememberSleep Verb = "RememberSleep"

	// Keep says why a pod or a workload is spared. It writes nothing.
	Keep Verb = "Keep"
	// Stop says that a pod ends with a workload that is scaled down. It writes nothing.
	Stop Verb = "Stop"
)

// The verbs for a Service.
const (
	// Mark writes its marks. It waits for every action that HoldsUpMark.
	Mark Verb = "Mark"
	// Create creates its pod. With no Service, it creates a holder.
	Create Verb = "Create"
	// SetConditions writes its conditions.
	SetConditions Verb = "SetConditions"
	// Join creates or updates the slice that makes the holder its endpoint, and Unjoin deletes that.
	Join   Verb = "Join"
	Unjoin Verb = "Unjoin"
)

// Action is one decision. Whatever times, confirms, writes, previews or reports works on these.
type Action struct {
	Verb Verb
	Why
	// Target is the pod or the workload, at the version that was judged. It is zero
	// for the verbs of a Service.
	Target
	// For names the Service that the action is for, which may be gone. Service is its
	// record, or nil if the action belongs to the Target alone.
	For     string
	Service *state.Service
	// NotBefore is when the action is due.
	NotBefore time.Time
	// Confirm means that the action cannot be undone, so the cache is not evidence enough for it.
	Confirm bool
	// Ours means that the Target is a pod that we created for this Service, or a holder.
	Ours bool

	// What is written. Each is set only for the verbs that its comment names.

	// Delay and NewSchedule are for Schedule. Stop has the Delay of its workload.
	Delay       time.Duration
	NewSchedule *marks.Schedule
	// Step and Marks are for Mark.
	Step  Step
	Marks marks.Marks
	// NewPod is for Create.
	NewPod *NewPod
	// Diagnosis is for ShowDiagnosis and Create.
	Diagnosis diagnosis.Reason
	// Conditions is for SetConditions.
	Conditions *Conditions
	// Replicas is for RememberReplicas and WakeUp.
	Replicas int32
	// Sleep is the mark that PutToSleep, WakeUp, EndSleep and RememberSleep store. It is nil for
	// the WakeUp of a workload that someone else has stopped.
	Sleep *marks.Sleep
	// Slice is the version that a Join or an Unjoin judged, and nil if it is yet to be created.
	// NewSlice is for Join.
	Slice    *state.Slice
	NewSlice *discoveryv1.EndpointSlice
	// These two are for what is created. MissingSince tells one absence of it from the next,
	// and NameTaken means that someone else's object has its name.
	MissingSince time.Time
	NameTaken    bool
}

// NewPod is a pod to create.
type NewPod struct {
	// Pod lacks any resources that we choose: see Action.PodAttempts.
	*corev1.Pod
	// Awaited means that a Service has no endpoint without this holder. Refusals from
	// before that, as of a quota that the application had filled, no longer slow it down.
	Awaited bool
}

// Object returns the key of what the action writes, and the version that was judged.
// An object that does not exist has no version, so its absence stands for one.
func (a Action) Object() (key state.Key, version string) {
	switch {
	case a.Pod != nil:
		return a.Pod.Key(), a.Pod.ResourceVersion
	case a.Workload != nil:
		_, version = a.Workload.Version()
		return a.Workload.Key(), version
	case a.Verb == Create:
		return state.Key{Kind: state.KindPod, Namespace: a.NewPod.Namespace, Name: a.NewPod.Name}, a.MissingSince.String()
	case a.Slice != nil:
		return a.Slice.Key(), a.Slice.Join.ResourceVersion
	case a.Verb == Join:
		return state.Key{Kind: state.KindSlice, Namespace: a.NewSlice.Namespace, Name: a.NewSlice.Name}, a.MissingSince.String()
	}
	return a.Service.Key(), a.Service.ResourceVersion
}

// IsWrite is false of the actions that only explain.
func (a Action) IsWrite() bool { return a.Verb != Keep && a.Verb != Stop }

// IsAboutSlices reports whether it changes where a Service's traffic goes, which no other write may hold up.
func (a Action) IsAboutSlices() bool { return a.Verb == Join || a.Verb == Unjoin }

// IsAboutOthers reports whether the Target is a workload, or someone else's pod.
func (a Action) IsAboutOthers() bool { return a.Target != Target{} && !a.Ours }

// HoldsUpMark reports whether the Service's marks must stay as they are until this write
// is accepted. They are all that says, after a crash, that it is still to be made.
func (a Action) HoldsUpMark() bool {
	replaced := a.Reason == OutOfDate || a.Reason == Finished
	return a.IsWrite() && a.Target != Target{} && a.Verb != ShowDiagnosis && a.Verb != RememberReplicas && !replaced
}

// Outcome is the Verb as users see it: a Schedule with no delay is the Delete or the
// ScaleDown that follows it at once.
func (a Action) Outcome() Verb {
	if a.Verb == Schedule && a.Delay == 0 {
		return a.removal()
	}
	return a.Verb
}

// WorkloadVerb is the Outcome of an action on a workload, as the log and `servicepods plan` spell it.
func (a Action) WorkloadVerb() string {
	verb := a.Outcome()
	if verb == Schedule || verb == Cancel {
		return string(verb + ScaleDown)
	}
	return string(verb)
}

// Actions is a list of decisions. One Service's are carried out in its order.
type Actions []Action

// Where returns those that pass a test.
func (all Actions) Where(test func(Action) bool) Actions {
	var found Actions
	for _, a := range all {
		if test(a) {
			found = append(found, a)
		}
	}
	return found
}

// With returns those whose Outcome is one of the verbs.
func (all Actions) With(verbs ...Verb) Actions {
	return all.Where(func(a Action) bool { return slices.Contains(verbs, a.Outcome()) })
}

// Has reports whether any action's Outcome is one of the verbs.
func (all Actions) Has(verbs ...Verb) bool {
	return slices.ContainsFunc(all, func(a Action) bool { return slices.Contains(verbs, a.Outcome()) })
}

// OnPods returns those whose Target is a pod.
func (all Actions) OnPods() Actions { return all.Where(func(a Action) bool { return a.Pod != nil }) }

// OnWorkloads returns those whose Target is a workload.
func (all Actions) OnWorkloads() Actions {
	return all.Where(func(a Action) bool { return a.Workload != nil })
}

// Sorted sorts them in place by the name of their Target.
func (all Actions) Sorted() Actions {
	slices.SortStableFunc(all, func(a, b Action) int { return cmp.Compare(a.Name(), b.Name()) })
	return all
}
