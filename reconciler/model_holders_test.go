package reconciler_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The oracle's rules for which holders a namespace has.

const (
	keyHolder  = "servicepods.io/holder"
	keyRetired = "servicepods.io/retired"
	day        = 24 * time.Hour
)

// isHolder is false of a pod that has only the label, or that has been taken from the Namespace.
func (p *pod) isHolder() bool { return p.owner.kind == "Namespace" }

// number is in a holder's name.
func (p *pod) number() int {
	number, _ := strconv.Atoi(strings.Split(p.name, "-")[2])
	return number
}

func (p *pod) address(family string) string {
	serial, _ := strconv.Atoi(strings.TrimPrefix(p.uid, "uid-"))
	if family == "IPv6" {
		return fmt.Sprintf("2001:db8::%x", serial)
	}
	return fmt.Sprintf("10.0.%d.%d", serial/256, serial%256)
}

func (p *pod) isRetired() bool { return p.annotations.has(keyRetired) }

func (p *pod) hasExpired(now time.Time) bool {
	retired, err := time.Parse(time.RFC3339, p.annotations[keyRetired])
	return err == nil && now.Sub(retired) >= day
}

// isInService reports whether a slice may lead to the pod, which may be nil.
func (p *pod) isInService() bool {
	return p != nil && p.isHolder() && p.phase == ready && !p.terminating && !p.isRetired()
}

func (w *world) isCurrent(holder *pod) bool {
	return !holder.isRetired() && slices.Contains(holder.request.Spec.Containers[0].Args, "--hold-timeout="+w.holdTimeout.String())
}

func (w *world) holderLabels() pairs { return w.extraLabels.with(keyHolder, "true") }

// holders returns those of a number that are not terminating.
func (w *world) holders(number int) (all []*pod) {
	for _, p := range w.pods {
		if p.isHolder() && !p.terminating && p.number() == number {
			all = append(all, p)
		}
	}
	return all
}

// isHeld reports whether a Service, which may be nil, needs a holder in its namespace.
func (w *world) isHeld(s *service) bool {
	return s != nil && s.deleted == 0 && !w.namespace.terminating && !w.leftOut(s) && w.onDemand(s)
}

// numberFor counts the older headless Services that need the same port.
func (w *world) numberFor(s *service) (number int) {
	for _, other := range w.services {
		older := other.created < s.created || other.created == s.created && other.name < s.name
		if s.headless && other.headless && other.port == s.port && older && w.isHeld(other) {
			number++
		}
	}
	return number
}

// yields reports whether the namespace does without a holder, to make room for a workload or to stay out of a budget.
func (w *world) yields() bool {
	for _, k := range w.workloads {
		if k.overQuota && k.stage == refusedPods && k.reportsRefusals() {
			return true
		}
	}
	// A condition that a placeholder left behind does not count.
	isSilent := func(k *workload) bool { return !k.reportsRefusals() && k.replicas > 0 && k.stage < hasUnreadyPods }
	for _, s := range w.services {
		if servers, _ := w.servers(s); s.yielded != "" && w.isHeld(s) && slices.ContainsFunc(servers, isSilent) {
			return true
		}
	}
	return len(w.budgets) > 0 && w.budgeted(w.holderLabels())
}

func (w *world) holdersNeeded() (needed int) {
	for _, s := range w.services {
		if w.isHeld(s) && !w.yields() {
			needed = max(needed, w.numberFor(s)+1)
		}
	}
	return needed
}

func (h *history) judgeHolderCreation(p *pod) {
	w := &h.running.planned
	h.counts.holders++
	h.counts.furtherHolders += min(p.number(), 1)
	switch {
	case p.number() >= w.holdersNeeded():
		h.fail(wrongHolder, "no Service needs %s", p.name)
	case slices.ContainsFunc(w.holders(p.number()), w.isCurrent):
		h.fail(duplicate, "%s has a live twin", p.name)
	case !maps.Equal(p.labels, w.holderLabels()) || p.owner.uid != namespaceName || !w.isCurrent(p):
		h.fail(wrongHolder, "%v is not as the settings describe it", p)
	}
}

// judgeRetirement judges any annotation of a holder.
func (h *history) judgeRetirement(before, after *pod) {
	w := &h.running.planned
	h.counts.retirements++
	// One that is out of date serves until its successor is ready. A twin need not, unless it is ready itself.
	replaces := func(p *pod) bool {
		return p.uid != before.uid && w.isCurrent(p) && (p.phase == ready || p.phase != finished && w.isCurrent(before) && before.phase != ready)
	}
	switch {
	case h.running.service != "" || before.isRetired() || !maps.Equal(after.annotations, before.annotations.with(keyRetired, after.annotations[keyRetired])):
		h.fail(wrongDeletion, "%q annotated holder %v", h.running.service, after)
	case after.hasExpired(h.running.began.Add(day-time.Second)) || !after.hasExpired(h.now.Add(day)):
		h.fail(wrongHolder, "%s was retired with the wrong time", after.name)
	case !slices.ContainsFunc(w.holders(before.number()), replaces):
		h.fail(wrongHolder, "%s was retired, and has no successor", after.name)
	}
}

func (h *history) judgeHolderDeletion(p *pod) {
	w := &h.running.planned
	switch seen := w.pods[p.name]; {
	case h.running.service != "" || seen == nil || seen.uid != p.uid:
		h.fail(wrongDeletion, "%q deleted holder %s", h.running.service, p.name)
	case p.number() >= w.holdersNeeded(), seen.phase == finished:
	case !w.isCurrent(seen) && (seen.phase == crashing || seen.phase == unschedulable):
		// It has no connection to lose.
	case p.hasExpired(h.now):
		h.counts.expiries++
	default:
		h.fail(wrongDeletion, "holder %s was deleted, and may have had connections", p.name)
	}
}

func (h *history) judgeHoldersAtRest() {
	current := make([]int, h.holdersNeeded())
	takesOver := func(p *pod) bool { return h.isCurrent(p) && p.phase == ready }
	for _, name := range sortedKeys(h.pods) {
		switch p := h.pods[name]; {
		case !p.isHolder() || p.terminating:
		case p.number() >= len(current):
			h.fail(wrongHolder, "no Service needs %s", name)
		case p.phase == finished || p.hasExpired(h.now):
			h.fail(wrongHolder, "%s has finished, or has had its day", name)
		case h.isCurrent(p):
			current[p.number()]++
		case !p.isRetired() && slices.ContainsFunc(h.holders(p.number()), takesOver):
			h.fail(wrongHolder, "%s has a successor, and is not retired", name)
		}
	}
	for number, count := range current {
		if count == 0 {
			h.fail(wrongHolder, "holder %d is missing", number)
		} else if count > 1 {
			h.fail(duplicate, "there are %d of holder %d", count, number)
		}
	}
}
