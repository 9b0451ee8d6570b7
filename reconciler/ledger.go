package reconciler

import (
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

const (
	// cacheLag is how long a write is given to show in the cache. Trying again sooner
	// would do no harm: a pod's name is taken, and any other version is stale.
	cacheLag = 3 * time.Second
	// shortly is the first pause before a retry that has no reason to wait.
	shortly = 50 * time.Millisecond
	// repairHolds is how long a write must last for its undoing to count as the first again.
	repairHolds = time.Minute
)

// doubling is a delay that doubles from first up to limit.
type doubling struct{ first, limit time.Duration }

var (
	creationRetries = doubling{time.Second, 2 * time.Minute}
	targetRetries   = doubling{500 * time.Millisecond, time.Minute}
	serviceRetries  = doubling{shortly, 30 * time.Second}
	// repetitions is for a write that keeps being undone, and for a pod that keeps finishing.
	repetitions = doubling{time.Second, 5 * time.Minute}
)

// ledger remembers what became of a namespace's writes. It only ever holds an action back:
// until the cache shows its last attempt, after a failure, or because it keeps being undone.
type ledger struct {
	entries      map[write]*entry
	lastCreation time.Time
	prunedAt     time.Time
}

type write struct {
	object state.Key
	verb   plan.Verb
}

type entry struct {
	// content tells a repeat of the write from a new one, which starts with no back-off.
	content uint64
	// version is the one that the last attempt named, and result what came of that at time answered.
	version  string
	result   result
	answered time.Time
	// refusal describes the last attempt, if that was refused.
	refusal string
	// stands means that the write was accepted, and has not been needed since.
	// undoings counts the times in a row that it was.
	stands   bool
	undoings int
	delay    time.Duration
	until    time.Time
}

// outcome is what became of one action.
type outcome struct {
	action  plan.Action
	result  result
	refusal string
}

type result int

const (
	failed result = iota
	accepted
	// ignored means accepted, but admission left the object as it was. No event will come.
	ignored
	// superseded means that the object is no longer as it was judged.
	superseded
)

// contentOf is all that makes one write to an object differ from another of the same verb.
type contentOf struct {
	owner      types.UID
	marks      marks.Marks
	conditions plan.Conditions
	diagnosis  diagnosis.Reason
	awaited    bool
}

var contentSeed = maphash.MakeSeed()

func (c contentOf) digest() uint64 { return maphash.Comparable(contentSeed, c) }

func identify(a plan.Action) (w write, version string, content uint64) {
	w.object, version = a.Object()
	w.verb = a.Verb
	what := contentOf{marks: a.Marks}
	switch {
	case a.Pod != nil:
		what.owner, what.diagnosis = a.Pod.UID, a.Diagnosis
	case a.Workload != nil:
		what.owner, _ = a.Workload.Version()
	case a.Verb == plan.Unjoin:
		what.owner = a.Slice.Join.UID
	case a.Verb == plan.Join:
		what.owner = a.NewSlice.OwnerReferences[0].UID
	case a.Service == nil:
		what.awaited = a.NewPod.Awaited
	default:
		what.owner = a.Service.UID
	}
	if a.Conditions != nil {
		what.conditions = *a.Conditions
	}
	return w, version, what.digest()
}

// find returns nil unless this very write has an entry.
func (l *ledger) find(a plan.Action) *entry {
	if len(l.entries) == 0 || !a.IsWrite() {
		return nil
	}
	w, _, content := identify(a)
	if e := l.entries[w]; e != nil && e.content == content {
		return e
	}
	return nil
}

// open returns the entry of a write, and makes one if need be.
func (l *ledger) open(w write, content uint64) *entry {
	if e := l.entries[w]; e == nil || e.content != content {
		l.entries[w] = &entry{content: content}
	}
	return l.entries[w]
}

// backOff doubles the wait. One that follows a long calm starts over.
func (e *entry) backOff(s doubling, now time.Time) {
	if now.Sub(e.until) > 2*s.limit {
		e.delay = 0
	}
	e.delay = min(max(2*e.delay, s.first), s.limit)
	e.until = now.Add(e.delay)
}

// awaitsCache reports whether an action names the version that its last attempt showed to be old.
func (e *entry) awaitsCache(a plan.Action, now time.Time) bool {
	_, version := a.Object()
	return (e.result == accepted || e.result == superseded) && e.version == version && now.Sub(e.answered) < cacheLag
}

// hasReplaced reports whether the cache shows a version of a Service that we have written over.
func (l *ledger) hasReplaced(service *state.Service) bool {
	for _, verb := range []plan.Verb{plan.Mark, plan.SetConditions} {
		if e := l.entries[write{service.Key(), verb}]; e != nil && e.result == accepted && e.version == service.ResourceVersion {
			return true
		}
	}
	return false
}

func (l *ledger) refusal(a plan.Action) string {
	if e := l.find(a); e != nil {
		return e.refusal
	}
	return ""
}

// isRetry reports whether an action has been refused, or keeps being undone.
func (l *ledger) isRetry(a plan.Action) bool {
	e := l.find(a)
	return e != nil && (e.refusal != "" || e.undoings > 1)
}

// noteNeeded is told of each plan, and slows down what has to be done again and again. The
// first repair is immediate. It returns the actions that have just been undone a second time.
func (l *ledger) noteNeeded(actions plan.Actions, now time.Time) (contested plan.Actions) {
	for _, a := range actions {
		e := l.find(a)
		switch {
		case a.Reason == plan.Finished && e == nil:
			// A finished pod holds its name. Keeping it delays the next attempt, and leaves its logs to be read.
			w, _, content := identify(a)
			next := &entry{content: content}
			if last := l.entries[w]; last != nil {
				next.delay, next.until = last.delay, last.until
			}
			next.backOff(repetitions, now)
			l.entries[w] = next
		case e != nil && e.stands && !e.awaitsCache(a, now):
			if now.Sub(e.answered) > repairHolds {
				e.undoings, e.delay = 0, 0
			}
			e.stands = false
			if e.undoings++; e.undoings > 1 {
				e.backOff(repetitions, now)
			}
			if e.undoings == 2 {
				contested = append(contested, a)
			}
		}
	}
	return contested
}

// due returns the actions that may be carried out now, and when to look at the others again.
func (l *ledger) due(actions plan.Actions, now time.Time) (due plan.Actions, next time.Time) {
	var traffic, fresh, retries, forService plan.Actions
	markHeld := false
	for _, a := range actions {
		switch at := l.notBefore(a, now); {
		case now.Before(at):
			markHeld, next = markHeld || a.HoldsUpMark(), earliest(next, at)
		case a.Verb == plan.Mark && markHeld:
		case a.IsAboutSlices():
			traffic = append(traffic, a)
		case a.Target == plan.Target{}:
			forService = append(forService, a)
		case l.isRetry(a):
			// It may be slow to fail, and must not use up the time of every pass.
			retries = append(retries, a)
		default:
			fresh = append(fresh, a)
		}
	}
	return slices.Concat(traffic, fresh, retries, forService), next
}

func (l *ledger) notBefore(a plan.Action, now time.Time) time.Time {
	e := l.find(a)
	switch {
	case e == nil:
	case e.awaitsCache(a, now):
		// A change that no plan can tell apart brings no event, so look again, less and less often.
		return now.Add(max(shortly, now.Sub(e.answered)))
	case e.until.After(a.NotBefore):
		return e.until
	}
	return a.NotBefore
}

// record notes what became of some writes.
func (l *ledger) record(outcomes []outcome, now time.Time) {
	for _, o := range outcomes {
		a := o.action
		w, version, content := identify(a)
		e := l.open(w, content)
		e.version, e.result, e.answered = version, o.result, now
		if o.result != failed || o.refusal != "" {
			e.refusal = o.refusal // a failed read says nothing of it
		}
		switch {
		case o.result == failed:
			e.backOff(retriesOf(o), now)
		case o.result == superseded:
		case a.Verb == plan.Delete && a.Ours:
			l.recordWithdrawal(a, now)
		case a.Verb == plan.Unjoin:
			delete(l.entries, write{w.object, plan.Join})
		case a.Slice != nil:
			// A slice follows its Service's ports, so another update need not be a repair.
		case !a.IsAboutOthers():
			// What we write for a Service is meant to last. What we write to others' objects is not.
			e.stands = true
		}
		if a.Verb == plan.Create && o.result == accepted {
			l.lastCreation = now
		}
	}
	l.prune(now)
}

func retriesOf(o outcome) doubling {
	switch verb := o.action.Verb; {
	case o.action.IsAboutSlices():
		return serviceRetries
	case verb == plan.Create, verb == plan.ShowDiagnosis:
		return creationRetries
	case o.refusal != "":
		return targetRetries
	}
	return serviceRetries
}

// recordWithdrawal says what deleting our own pod means for the next creation of that name.
func (l *ledger) recordWithdrawal(a plan.Action, now time.Time) {
	switch creation := (write{a.Pod.Key(), plan.Create}); a.Reason {
	case plan.Ownerless:
		// Someone stripped its owner, and so it is they who have undone the creation.
	case plan.Relabelled:
		// If a webhook did it, it will do it to the next pod too.
		e := l.open(creation, contentOf{owner: a.Service.UID}.digest())
		e.refusal, e.answered = "pod "+a.Pod.Name+" was deleted because "+a.Text, now
		e.backOff(creationRetries, now)
	default:
		delete(l.entries, creation)
	}
}

// prune drops, once in a while, the entries that can hold nothing back any more.
func (l *ledger) prune(now time.Time) {
	if now.Sub(l.prunedAt) < repairHolds {
		return
	}
	l.prunedAt = now
	maps.DeleteFunc(l.entries, func(_ write, e *entry) bool {
		return now.Sub(e.answered) > repairHolds && now.Sub(e.until) > 2*repetitions.limit
	})
}

func writeOf(a plan.Action) write {
	object, _ := a.Object()
	return write{object, a.Verb}
}
