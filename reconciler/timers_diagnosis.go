package reconciler

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// diagnosisTimer times a diagnosis that changes if it lasts, and holds back the
// annotation that tells the placeholder of it.
type diagnosisTimer struct {
	// worse is the diagnosis that takes over if it lasts.
	worse suspicion

	// replaced is the version of the placeholder that our last annotation replaced.
	replaced string
	retry    backoff
	repair   repair[notice]
}

// notice is the diagnosis that one placeholder is to show.
type notice struct {
	pod    types.UID
	reason diagnosis.Reason
}

func (d *diagnosisTimer) start(p plan.Plan, now time.Time) {
	suspected := ""
	if later := p.Diagnosis.IfItLasts; later != nil {
		suspected = later.Message
	}
	d.worse.note(suspected, now)
}

// toTell returns the placeholder if it shows another reason than this, and otherwise nil.
func (d *diagnosisTimer) toTell(p plan.Plan, reason diagnosis.Reason) *state.Pod {
	pod := p.Standing
	if pod == nil || reason == "" || pod.Diagnosis() == string(reason) || pod.ResourceVersion == d.replaced {
		return nil
	}
	return pod
}

// noteNeeded is told of the reason that the placeholder should show.
func (d *diagnosisTimer) noteNeeded(p plan.Plan, reason diagnosis.Reason, now time.Time) {
	if pod := d.toTell(p, reason); pod != nil {
		d.repair.noteNeeded(notice{pod.UID, reason}, now)
	}
}

func (d *diagnosisTimer) due(p plan.Plan, due writes, now time.Time) writes {
	d.worse.await(&due.requeue)
	if p.Doubts(now) {
		due.requeue.noLaterThan(p.Diagnosis.DoubtedUntil)
	}
	pod := d.toTell(p, due.diagnosis)
	if pod == nil {
		return due
	}
	at := d.repair.notBefore(notice{pod.UID, due.diagnosis})
	if d.retry.until.After(at) {
		at = d.retry.until
	}
	if now.Before(at) {
		due.requeue.noLaterThan(at)
	} else {
		due.tell = pod
	}
	return due
}

func (d *diagnosisTimer) record(due writes, done result, now time.Time) {
	switch done.telling {
	case told:
		d.replaced, d.retry = due.tell.ResourceVersion, backoff{}
		d.repair.noteWritten(notice{due.tell.UID, due.diagnosis}, now)
	case tellingRefused:
		d.retry.extend(creationRetries, now)
	case notTold, podChanged:
	}
}
