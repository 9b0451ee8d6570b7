package reconciler_test

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// violation is a kind of broken promise.
type violation string

const (
	wrongDeletion  violation = "wrong deletion"
	wrongScaling   violation = "wrong scaling"
	wrongSleep     violation = "wrong sleep"
	halfAwake      violation = "half awake"
	lostCount      violation = "lost count"
	survivor       violation = "survivor"
	duplicate      violation = "duplicate"
	stuckFinalizer violation = "stuck finalizer"
	restless       violation = "not at rest"
	wrongRest      violation = "wrong state at rest"
	wrongHolder    violation = "wrong holder"
	wrongSlice     violation = "wrong slice"
	wrongAdmission violation = "wrong admission"
)

// liveReads is the truth at the moments when a reconcile read it from the API
// server. What it did not read is nil.
type liveReads struct {
	namespace *namespace
	services  map[string]*service
	budgets   map[string]*budget
	pods      map[string]*pod
	// podLists holds the pods at each list, of which pods is the first.
	podLists []map[string]*pod
	// listed holds the pods that those lists, by these selectors, returned.
	listed    map[string]*pod
	selectors []labels.Selector
	// workloads holds each as it was when it was read, or else when the reconcile began.
	workloads map[string]*workload
	// atStart holds the pods as they were when the reconcile began.
	atStart map[string]*pod
	// cached holds what the cache showed then, but for the kinds of workload that were listed.
	// The rules about slips may take slices and workloads from there.
	cached world
}

func (r *liveReads) noteListed(kind string) {
	if r.cached.workloads[kind] = r.workloads[kind]; r.workloads[kind] == nil {
		delete(r.cached.workloads, kind)
	}
}

// confirmed is the world as the running reconcile may take it to be. No
// precondition can cover a change to a Service or the Namespace after it was read.
// What was not read counts as it is now, so a stale cache is no excuse.
func (h *history) confirmed() *world {
	then, read := h.world, h.running.read
	if read.namespace != nil {
		then.namespace = *read.namespace
	}
	if read.services != nil {
		then.services = read.services
	}
	if read.budgets != nil {
		then.budgets = read.budgets
	}
	then.workloads, then.slices, then.pods = read.cached.workloads, read.cached.slices, maps.Clone(h.pods)
	maps.DeleteFunc(then.pods, func(_ string, p *pod) bool {
		return slices.ContainsFunc(read.selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(p.labels)) })
	})
	maps.Copy(then.pods, read.listed)
	return &then
}

// cautious is confirmed with the scheduled pods that the cache shows, whose labels may spare others.
func (h *history) cautious() *world {
	then := h.confirmed()
	for name, p := range h.running.read.cached.pods {
		if p.schedule() != nil {
			then.pods["cached "+name] = p
		}
	}
	return then
}

// judgeDeletion judges the pod as it is now.
func (h *history) judgeDeletion(p *pod) {
	name, confirmed := h.running.service, h.confirmed()
	h.counts.deletions++
	if why := h.forbids(name, p); why != "" && confirmed.forbids(name, p) != "" {
		h.fail(wrongDeletion, "%s deleted pod %s, %s", name, p.name, why)
	}
	if !p.foreignTo(name) {
		return
	}
	h.counts.foreignDeletions++
	if v := confirmed.services[name]; v != nil {
		if delay, _ := confirmed.delay(v); delay > 0 || v.deleted == 0 {
			h.fail(wrongDeletion, "%s deleted pod %s, which it should have scheduled", name, p.name)
		}
	}
	replacement := *p
	replacement.created = h.second()
	if p.owner != (owner{}) && confirmed.forbids(name, &replacement) == "" {
		h.fail(wrongDeletion, "%s deleted pod %s, and could go on to delete its replacement", name, p.name)
	}
}

// forbids says why a Service's pass must not delete a pod.
func (w *world) forbids(name string, p *pod) string {
	v := w.services[name]
	switch {
	case p.belongsTo(name):
		if p.freed() && (v == nil || v.enabled == "false" || isSet(v.annotations, keyRestricted)) || !p.placeholder && v != nil && v.orphaned {
			return "which was orphaned"
		}
	case !p.foreignTo(name):
		return "which is another Service's own"
	case v == nil || w.fate(v, p) == stays:
		return "which the rules spare"
	case v.untrusted:
		return "for someone who may not delete pods"
	}
	return ""
}

// judgeSurvivors runs as the marks move on, after which nothing comes back for a pod.
func (h *history) judgeSurvivors(v *service) {
	for _, name := range sortedKeys(h.pods) {
		delay, _ := h.confirmed().delay(v)
		scheduled := (delay > 0 || v.deleted == 0) && h.pods[name].schedule() != nil
		if h.isDoomed(v, h.pods[name]) && !scheduled {
			h.fail(survivor, "%s moved on and left pod %s", v.name, name)
		}
	}
}

// isDoomed reports whether the running reconcile has to delete a pod. It could
// not see one that was written since it listed them.
func (h *history) isDoomed(v *service, p *pod) bool {
	visible := h.running.read.pods
	if visible == nil {
		visible = h.running.read.atStart
	}
	return visible[p.name] == p && p.foreignTo(v.name) && !p.terminating && h.fate(v, p) == goes && h.confirmed().fate(v, p) == goes && h.cautious().fate(v, p) == goes
}

func (h *history) judgeCreation(request *corev1.Pod) {
	for _, p := range h.pods {
		if r := p.request; r != nil && !p.terminating && p.phase != finished && r.OwnerReferences[0].UID == request.OwnerReferences[0].UID &&
			reflect.DeepEqual(r.Labels, request.Labels) && reflect.DeepEqual(r.Spec, request.Spec) {
			h.fail(duplicate, "pod %s has a live twin", request.Name)
		}
	}
}

func (h *history) judgeRest() {
	h.judgeWorkloadsAtRest()
	h.judgeSleepAtRest()
	h.judgeHoldersAtRest()
	h.judgeSlicesAtRest()
	for _, name := range sortedKeys(h.pods) {
		if p := h.pods[name]; p.schedule() != nil && p.foreignTo("") && !p.terminating {
			h.fail(survivor, "pod %s has outlived its schedule", name)
		}
	}
	for _, name := range serviceNames {
		var ours []*pod
		for _, p := range h.pods {
			if p.belongsTo(name) {
				ours = append(ours, p)
			}
		}
		h.judgeWaking(name)
		switch v := h.services[name]; {
		case v != nil && v.deleted != 0 && v.finalizer:
			h.fail(stuckFinalizer, "%s is still held", name)
		case v == nil || v.deleted != 0:
			if slices.ContainsFunc(ours, func(p *pod) bool { return p.placeholder }) {
				h.fail(survivor, "a placeholder has outlived %s", name)
			}
		default:
			h.judgeMarks(v)
			h.judgeOurPods(v, ours)
			h.judgeDiagnosis(v, ours)
		}
	}
}

func (h *history) judgeMarks(v *service) {
	if h.leftOut(v) {
		// A restriction waits for the namespace to come back.
		lifted := v.enabled == "false" || len(v.selects()) == 0
		if v.finalizer || v.annotations.has(keyOriginal) || lifted && isSet(v.annotations, keyRestricted) || v.backed != nil || v.serving != nil {
			h.fail(wrongRest, "%s is left out, and has marks", v.name)
		}
		return
	}
	if !v.finalizer || v.annotations[keyOriginal] != v.selects().String() {
		h.fail(wrongRest, "%s is not enrolled with its selector", v.name)
	}
	if v.swept != "" {
		h.fail(wrongRest, "%s still says that a selector is swept", v.name)
	}
	waitsFor := func(w *workload) bool { return w.stage > idle && w.stage < up }
	if v.yielded != "" && (h.isHeld(v) || !slices.ContainsFunc(h.workloadsOf(v), waitsFor)) {
		h.fail(wrongRest, "%s still yields, and no workload waits, or the holder's minute is over", v.name)
	}
	backed := false
	for _, s := range h.slices {
		// With scaling off, a slice of ours stays on a holder that is stuck terminating.
		backed = backed || s.service == v.name && (h.scales || !s.isOurs()) && slices.ContainsFunc(s.endpoints, func(e endpoint) bool { return e.ready })
	}
	if v.backed == nil || backed != (v.backed.Status == metav1.ConditionTrue) {
		h.fail(wrongRest, "%s has a ready endpoint: %t; its condition is %v", v.name, backed, v.backed)
	}
}

func (h *history) judgeOurPods(v *service, ours []*pod) {
	if h.leftOut(v) || isSet(v.annotations, keyRestricted) {
		ours = slices.DeleteFunc(slices.Clone(ours), (*pod).freed)
	}
	labels := h.podFor(v)
	switch {
	case len(ours) > 1:
		h.fail(duplicate, "%s has %d pods of ours", v.name, len(ours))
	case labels == nil && len(ours) == 1:
		h.fail(wrongRest, "%s should have no pod of ours, and has %s", v.name, ours[0].name)
	case labels != nil && len(ours) == 0:
		if !h.nameTaken(v, labels) {
			h.fail(wrongRest, "%s should have a pod of ours", v.name)
		}
	case labels != nil:
		if flaw := h.flaw(v, ours[0], labels); flaw != "" {
			h.fail(wrongRest, "pod %s %s", ours[0].name, flaw)
		}
	}
}

// nameTaken reports whether a user has taken over the very pod that the Service
// should have, which then keeps its name.
func (w *world) nameTaken(v *service, labels pairs) bool {
	for _, p := range w.pods {
		if r := p.request; r != nil && (p.foreignTo(v.name) || p.freed()) && string(r.OwnerReferences[0].UID) == v.uid &&
			pairs(r.Labels).String() == labels.String() && imageOf(r) == w.imageFor(v) {
			return true
		}
	}
	return false
}

// flaw says why a pod of ours is not the one that its Service should have.
func (w *world) flaw(v *service, p *pod, labels pairs) string {
	switch {
	case p.owner.uid != v.uid:
		return "is not owned by its Service"
	case p.phase == finished:
		return "has finished"
	case pairs(p.request.Labels).String() != labels.String(), !matches(labels, p.labels):
		return "has the wrong labels"
	case w.harms(p.labels, p.placeholder):
		return "does harm with the labels that it was given"
	case p.placeholder && slices.ContainsFunc(w.workloadsOf(v), func(w *workload) bool {
		return !w.reportsRefusals() && (w.stage == hasNoPods || w.stage == refusedPods)
	}):
		return "is in the way of a workload that has no pods"
	case imageOf(p.request) != w.imageFor(v):
		return "runs the wrong image"
	}
	for _, other := range w.services {
		listens := slices.ContainsFunc(p.request.Spec.Containers[0].Ports, func(port corev1.ContainerPort) bool { return port.ContainerPort == other.port })
		if p.placeholder && matches(other.selects(), labels) && !listens {
			return "does not listen for every Service that selects it"
		}
	}
	return ""
}
