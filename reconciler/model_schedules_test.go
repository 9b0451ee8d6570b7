package reconciler_test

import (
	"cmp"
	"encoding/json"
	"time"
)

// The oracle's rules for a deletion delay.

// delay returns false if the delay in force cannot be read.
func (w *world) delay(s *service) (time.Duration, bool) {
	value, ok := s.annotations[keyDelay]
	if !ok {
		value, ok = w.namespace.annotations[keyDelay]
	}
	if !ok {
		return w.delayFlag, true
	}
	delay, err := time.ParseDuration(value)
	return delay, err == nil
}

func (w *world) namespacePolicy() string {
	return w.policy(&service{}, keyDeletion, w.deletionFlag, "Created", "Unowned", "ScaleDown", "All")
}

type schedule struct {
	Time                                                     time.Time
	Selector, PodUID, WorkloadUID, OwnerUID, NamespacePolicy string
}

// schedule returns nil unless the pod has an annotation that was written for it.
func (p *pod) schedule() *schedule {
	var s schedule
	if json.Unmarshal([]byte(p.annotations[keyDeleteAfter]), &s) != nil || s.PodUID != p.uid {
		return nil
	}
	return &s
}

// reprieve says why a scheduled pod must not be deleted.
func (w *world) reprieve(p *pod) string {
	s := p.schedule()
	policy := w.namespacePolicy()
	switch {
	case w.excluded || w.namespaceOut():
		return "whose namespace has left"
	case policy != s.NamespacePolicy && (policy == "Created" || policy != "All" && p.isAWorkloads()):
		return "whose namespace has turned to a milder policy"
	case !matches(parsePairs(s.Selector), p.labels), p.kept(), p.owner.uid != s.OwnerUID:
		return "which has changed"
	}
	for _, v := range w.services {
		if v.deleted == 0 && matches(v.selects(), p.labels) {
			return "which a Service selects"
		}
	}
	return ""
}

func (h *history) judgeScheduledDeletion(p *pod) {
	h.counts.scheduledDeletions++
	switch s := p.schedule(); {
	case s == nil || h.now.Before(s.Time):
		h.fail(wrongDeletion, "pod %s was deleted before its time", p.name)
	case h.reprieve(p) != "" && h.confirmed().reprieve(p) != "":
		h.fail(wrongDeletion, "pod %s was deleted, %s", p.name, h.reprieve(p))
	}
}

// judgeAnnotation judges the controller's write of delete-after.
func (h *history) judgeAnnotation(before, after *pod) {
	name, confirmed := h.running.service, h.confirmed()
	if !after.annotations.has(keyDeleteAfter) {
		h.counts.cancellations++
		// A Service that was read by itself may have gone since.
		claimed := world{services: h.running.read.got, deletionFlag: confirmed.deletionFlag, optIn: h.optIn, namespace: confirmed.namespace}
		if before.schedule() == nil || cmp.Or(h.reprieve(before), confirmed.reprieve(before), claimed.reprieve(before)) == "" {
			h.fail(survivor, "the deletion of pod %s was cancelled for no reason", before.name)
		}
		return
	}
	// After a checkpoint, the cache may be newer still.
	if why := confirmed.forbids(name, before); why != "" && h.forbids(name, before) != "" {
		h.fail(wrongDeletion, "%s scheduled the deletion of pod %s, %s", name, before.name, why)
		return
	}
	// The time is worked out just before the request, which a history can hold up.
	delay, _ := confirmed.delay(confirmed.services[name])
	if s := after.schedule(); s == nil || s.Time.Before(h.running.began.Add(delay)) || confirmed.reprieve(after) == "which has changed" {
		h.fail(wrongDeletion, "%s gave pod %s a wrong schedule: %s", name, before.name, after.annotations[keyDeleteAfter])
	}
}
