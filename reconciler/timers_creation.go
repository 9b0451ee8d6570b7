package reconciler

import (
	"slices"
	"time"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/plan"
)

// nameRest keeps a deleted pod's name free for a moment. kubectl delete looks up
// the name twice, and some releases wait for ever if it finds a successor the second time.
const nameRest = 500 * time.Millisecond

// creationTimer holds back the creation of a Service's pod.
type creationTimer struct {
	// inherited means that the need predates this leader, and has yet to be met.
	inherited bool
	// selector is the one for which the create delay runs, until delayEnds.
	selector  labelset.Set
	delayEnds time.Time

	// block is a workload that reports no refusals, and has none of the pods that it wants.
	block suspicion

	attempts
	// repair outlasts the need, which ends for a moment if the pod loses our annotation.
	repair repair[string]
}

// attempts is about one pod, and starts afresh when the desired spec changes.
type attempts struct {
	pod string
	// cachedBy is when the cache should have the pod that was last sent.
	cachedBy time.Time
	// existed means that the last plan found the pod. Once it is gone, its name rests until nameFreeAt.
	existed    bool
	nameFreeAt time.Time
	retry      backoff
	refusal    string
}

func (c *creationTimer) start(p plan.Plan, delay time.Duration, now time.Time) {
	if p.Pod == nil {
		*c = creationTimer{repair: c.repair}
		return
	}
	if c.selector != p.Service.Selector {
		c.selector, c.delayEnds = p.Service.Selector, now.Add(delay)
	}
	if p.Asleep() {
		// The delay is for a workload that is yet to be created. Until the holder is up, connections are lost.
		c.delayEnds = time.Time{}
	}
	if c.pod != p.Pod.Name {
		c.attempts = attempts{pod: p.Pod.Name}
		if p.NameIsProvisional() {
			c.nameFreeAt = now.Add(cacheLag)
		}
	}
	c.block.note(p.SuspectedBlock.Text, now)
	if c.existed && p.Create {
		c.nameFreeAt = now.Add(nameRest)
	}
	c.existed = !p.Create
	c.inherited = c.inherited && p.Create && !p.Service.AwaitsCleanup()
	switch {
	case !p.Create:
		c.cachedBy = time.Time{}
	case !now.Before(c.cachedBy):
		c.repair.noteNeeded(c.pod, now)
	}
}

func (c *creationTimer) notBefore() time.Time {
	return slices.MaxFunc([]time.Time{c.delayEnds, c.cachedBy, c.nameFreeAt, c.retry.until, c.repair.notBefore(c.pod)}, time.Time.Compare)
}

// priority lets a new Service go ahead of a start's backlog, and of retries.
func (c *creationTimer) priority() priority {
	if c.inherited || c.refusal != "" || c.repair.isContested() {
		return backlog
	}
	return fresh
}

func (c *creationTimer) record(done result, now time.Time) {
	for _, verdict := range done.pods.accepted {
		switch verdict.Reason {
		case plan.Relabelled:
			// If a webhook did it, it will do it to the next pod too.
			c.noteRefusal("pod "+verdict.Pod.Name+" was deleted because "+verdict.Text, now)
		case plan.Ownerless:
		default:
			if verdict.Pod.Name == c.repair.written {
				c.repair = repair[string]{} // nobody else undid it
			}
		}
	}
	switch done.creation {
	case notAttempted:
	case creationRefused:
		c.noteRefusal(done.creationRefusal, now)
	case created:
		c.repair.noteWritten(c.pod, now)
		fallthrough
	case awaitsCache:
		c.inherited, c.cachedBy, c.refusal = false, now.Add(cacheLag), ""
	}
}

func (c *creationTimer) noteRefusal(text string, now time.Time) {
	c.refusal = text
	c.retry.extend(creationRetries, now)
}
