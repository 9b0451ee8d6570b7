package reconciler

import (
	"reflect"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

const (
	// cacheLag is how long a write is given to show in the cache. Trying again sooner
	// would do no harm: a pod's name is taken, and a Service's version is stale.
	cacheLag = 3 * time.Second
	// shortly is the pause before a reconcile that has no reason to wait.
	shortly = 50 * time.Millisecond
)

// timers say when each of a Service's writes may be made. They do no I/O, and
// only ever hold a write back.
type timers struct {
	// replaced holds the versions of the Service that our last writes replaced.
	replaced []string

	// inherited means that the Service predates this leader, and has yet to be reconciled.
	inherited bool

	// podTimers is there from start to rest, and beyond if one of them holds anything.
	*podTimers
	marks     repair[marks.Marks]
	condition conditionTimer

	// schedules is used in place of all the others for plan.ScheduledPods.
	schedules scheduleTimer
	// marked is the same for plan.MarkedWorkloads.
	marked markedTimer
}

// podTimers are most of a Service's timers, and the usual Service, which has a
// workload behind it, has no use for them.
type podTimers struct {
	creation  creationTimer
	deletion  deletionTimer
	diagnosis diagnosisTimer
}

// rest ends a reconcile that has called start.
func (t *timers) rest() {
	if reflect.ValueOf(t.podTimers).Elem().IsZero() {
		t.podTimers = nil
	}
}

// hasReplaced keeps a reconcile from repeating a write that the cache has not seen.
func (t *timers) hasReplaced(service *state.Service) bool {
	return slices.Contains(t.replaced, service.ResourceVersion)
}

func (t *timers) refusals() plan.Refusals {
	return plan.Refusals{
		Create: t.creation.refusal, Delete: t.deletion.refusal, Advance: t.deletion.swept, Workload: t.creation.block.lasted, Pods: t.diagnosis.worse.lasted,
	}
}

// start starts the timers that a plan calls for, and stops the others. It returns the
// conditions that the Service should show, which depend on what has lasted or been refused.
func (t *timers) start(p plan.Plan, in settings.Settings, now time.Time) (conditions plan.Conditions, outdated bool) {
	if t.podTimers == nil {
		t.podTimers, t.inherited = &podTimers{creation: creationTimer{inherited: t.inherited}}, false
	}
	t.deletion.start(p, now)
	t.creation.start(p, in.CreateDelay, now)
	t.diagnosis.start(p, now)
	switch {
	case p.Marks != t.marks.written:
		t.marks = repair[marks.Marks]{} // what we wrote is no longer desired, so nobody undid it
	case p.Step != plan.Stay:
		t.marks.noteNeeded(p.Marks, now)
	}
	conditions, outdated = p.Conditions(t.refusals(), now)
	t.condition.start(p, conditions, outdated, now)
	t.diagnosis.noteNeeded(p, conditions.Diagnosis(), now)
	return conditions, outdated
}

// contested names, for a Warning event, the writes that someone keeps undoing.
func (t *timers) contested() []string {
	var names []string
	if t.creation.repair.isContested() {
		names = append(names, "pod "+t.creation.repair.written)
	}
	if t.marks.isContested() {
		names = append(names, "the Service's finalizer or annotations")
	}
	if t.condition.isContested() {
		names = append(names, "the condition "+marks.Backed+" or "+marks.Serving)
	}
	if t.diagnosis.repair.isContested() {
		names = append(names, "the placeholder's annotation "+marks.Diagnosis)
	}
	return names
}

// claim says whether the Service is ready to create its pod, and how urgently.
func (t *timers) claim(p plan.Plan, now time.Time) claim {
	return claim{wanted: p.Create && !now.Before(t.creation.notBefore()), priority: t.creation.priority()}
}

// due returns the part of a plan that may be carried out now. hasTurn is the
// pacer's answer to the Service's claim.
func (t *timers) due(seen observation, hasTurn bool, now time.Time) writes {
	p, conditions := seen.Plan, seen.conditions
	due := writes{target: seen.target(), backed: conditions.Backed, diagnosis: conditions.Diagnosis()}

	switch at := t.creation.notBefore(); {
	case !p.Create:
	case now.Before(at):
		due.requeue.noLaterThan(at)
	case hasTurn:
		due.create, due.nameTaken = p.PodAttempts(due.diagnosis), p.NameTaken
	}
	t.creation.block.await(&due.requeue)

	due = t.deletion.due(p, due, now)
	due = t.diagnosis.due(p, due, now)

	switch at := t.marks.notBefore(p.Marks); {
	case p.Step == plan.Stay:
	case now.Before(at):
		due.requeue.noLaterThan(at)
	default:
		due.step, due.marks = p.Step, p.Marks
	}

	switch at := t.condition.dueAt(conditions, seen.creating, now); {
	case !seen.outdated:
	case now.Before(at):
		due.requeue.noLaterThan(at)
	default:
		due.conditions = &conditions
	}
	return due
}

// record notes what became of the writes, and returns when to reconcile again.
func (t *timers) record(due writes, done result, now time.Time) (reconcile.Result, error) {
	refusedBefore := t.refusals()
	t.replaced = done.replaced
	t.deletion.record(due, done, now)
	t.creation.record(done, now)
	t.diagnosis.record(due, done, now)
	if done.marked {
		t.marks.noteWritten(due.marks, now)
	}
	if due.checkpointed {
		t.condition = conditionTimer{} // it is we who overwrote it
	}
	if done.conditionSent {
		t.condition.noteWritten(*due.conditions, now)
	}

	next := due.requeue
	if done.creation == created || done.creation == awaitsCache {
		next.noLaterThan(t.creation.cachedBy)
	}
	return next.after(done.err, done.unfinished() || t.refusals() != refusedBefore, now)
}
