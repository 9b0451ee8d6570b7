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
	if w.namespace.doubtful() {
		return "Created"
	}
	return w.policy(&service{}, keyDeletion, w.deletionFlag, "Created", "Unowned", "ScaleDown", "All")
}

type schedule struct {
	Time                                                                      time.Time
	Service, Selector, PodUID, WorkloadUID, OwnerUID, Policy, NamespacePolicy string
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
	case w.doubts(s):
		return "whose namespace or Service has a misspelt key"
	case w.budgeted(p.labels) && (s.Policy != "All" || policy != s.NamespacePolicy && policy != "All"):
		return "which a budget protects"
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

func (w *world) doubts(s *schedule) bool {
	return w.doubtful(cmp.Or(w.services[s.Service], &service{}))
}

// unrecorded returns the Service, living or held, that still stores the selector of a schedule, or nil.
func (w *world) unrecorded(s *schedule) *service {
	v := w.services[s.Service]
	if v == nil || v.deleted != 0 && !v.finalizer {
		return nil
	}
	if isCurrent := v.selects().String() == s.Selector; isCurrent && v.deleted != 0 || !isCurrent && v.annotations[keyOriginal] == s.Selector {
		return v
	}
	return nil
}

// isTooSoon reports whether a Service's schedule comes before its new selector has stood, or cuts its delay short.
func (h *history) isTooSoon(w *world, v *service, s *schedule) bool {
	// The time is worked out just before the request, which a history can hold up.
	delay, _ := w.delay(v)
	earliest := h.running.began.Add(delay)
	if delay == 0 {
		earliest = earliest.Truncate(time.Second)
	}
	return s.Time.Before(earliest) || v.deleted == 0 && h.now.Sub(h.selectedSince[v.uid+" "+v.selects().String()]) < h.createDelay
}

func (h *history) judgeScheduledDeletion(p *pod) {
	h.counts.scheduledDeletions++
	switch s := p.schedule(); {
	case s == nil || h.now.Before(s.Time):
		h.fail(wrongDeletion, "pod %s was deleted before its time", p.name)
	case h.unrecorded(s) != nil && h.confirmed().unrecorded(s) != nil:
		h.fail(wrongDeletion, "pod %s was deleted for a selector change that is not recorded", p.name)
	case h.reprieve(p) != "" && h.confirmed().reprieve(p) != "":
		h.fail(wrongDeletion, "pod %s was deleted, %s", p.name, h.reprieve(p))
	}
}

// judgeAnnotation judges the controller's write of delete-after.
func (h *history) judgeAnnotation(before, after *pod) {
	name, confirmed := h.running.service, h.confirmed()
	if !after.annotations.has(keyDeleteAfter) {
		h.counts.cancellations++
		takenBack := func(w *world) bool {
			v := w.unrecorded(before.schedule())
			return v != nil && w.fate(v, before) == stays
		}
		if before.schedule() == nil || cmp.Or(h.reprieve(before), confirmed.reprieve(before)) == "" && !h.mayHaveSeen(takenBack) {
			h.fail(survivor, "the deletion of pod %s was cancelled for no reason", before.name)
		}
		return
	}
	if why := confirmed.forbids(name, before); why != "" && h.forbids(name, before) != "" {
		h.fail(wrongDeletion, "%s scheduled the deletion of pod %s, %s", name, before.name, why)
		return
	}
	if s := after.schedule(); s == nil || h.isTooSoon(confirmed, confirmed.services[name], s) || confirmed.reprieve(after) == "which has changed" {
		h.fail(wrongDeletion, "%s gave pod %s a wrong schedule: %s", name, before.name, after.annotations[keyDeleteAfter])
	}
}
