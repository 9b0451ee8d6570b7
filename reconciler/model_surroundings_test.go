package reconciler_test

import (
	"servicepods.io/servicepods/internal/state"
)

// These operations change everything but the Services.

func (h *history) createPod() {
	if h.namespace.terminating {
		return
	}
	p := pod{
		name: pick(h, podNames...), uid: h.newUID(), created: h.second(), labels: pick(h, h.labels...), stuck: h.oneIn(8),
		phase: pick(h, ready, ready, starting, crashing, unschedulable, finished),
		owner: pick(h, owner{}, owner{}, owner{}, owner{}, owner{"ReplicaSet", "rs", "rs"}, owner{"ConfigMap", "cm", "cm"}),
	}
	if v := someOf(h, h.services); v != nil && h.oneIn(2) {
		p.labels = v.selector
	}
	if h.oneIn(6) {
		// kubectl debug --copy-to copies the annotations of a pod of ours.
		p.annotations = pairs{keyCreatedFor: pick(h, h.names...)}
	}
	if h.oneIn(10) {
		p.labels = p.labels.with(keyHash, "7d9")
	}
	if old := h.pods[p.name]; old != nil && old.annotations.has(keyDeleteAfter) {
		// It is restored from a backup.
		p.labels, p.annotations, p.owner = old.labels, old.annotations, old.owner
	}
	h.logf("someone creates or replaces %v", &p)
	h.removePod(p.name)
	h.putPod(p)
}

// changePod changes anyone's pod, ours included.
func (h *history) changePod() {
	old := someOf(h, h.pods)
	if old == nil {
		return
	}
	// Few pods are ever scheduled, and each way to save one should be reached.
	for _, name := range sortedKeys(h.pods) {
		if h.pods[name].schedule() != nil && h.oneIn(2) {
			old = h.pods[name]
		}
	}
	p := *old
	switch h.dice.IntN(10) {
	case 0:
		h.logf("someone deletes pod %s", p.name)
		h.terminate(p)
		return
	case 1:
		p.labels = pick(h, h.labels...)
	case 2, 3:
		p.labels = p.labels.with("tier", "x")
	case 4:
		p.annotations = h.setOrRemove(p.annotations, keyKeep, "true", "yes", " FALSE")
	case 6:
		if h.oneIn(2) {
			p.labels = h.setOrRemove(p.labels, keyKeep, "true", "false")
		} else {
			p.annotations = h.setOrRemove(p.annotations, keyHelm, "keep")
		}
	case 5:
		p.owner = owner{}
		if p.createdFor == "" && old.owner == p.owner {
			p.owner = owner{"ReplicaSet", "rs", "rs"}
		}
	default:
		if p.phase != finished {
			p.phase = pick(h, ready, ready, ready, starting, crashing, unschedulable, finished)
		}
	}
	h.logf("someone updates %v", &p)
	h.putPod(p)
}

// changeNamespace is done by someone who may delete pods, as the guard demands
// of opting in. That approves the selector of every Service in the namespace.
func (h *history) changeNamespace() {
	n := h.namespace
	switch {
	case h.optIn && h.namespaceOut() && h.oneIn(2):
		n.enabled = "true"
	case n.enabled == "false" && h.oneIn(2), h.oneIn(4):
		n.enabled = pick(h, enabledValues...)
	case h.oneIn(12):
		n.terminating = true
	case n.annotations.has(keyMisspelt), h.oneIn(11):
		n.annotations = h.setOrRemove(n.annotations, keyMisspelt, "Created")
	case h.oneIn(5):
		n.annotations = h.setOrRemove(n.annotations, keyDelay, delays...)
	case h.oneIn(2):
		n.annotations = h.setOrRemove(n.annotations, keyCreation, creationPolicies...)
	default:
		n.annotations = h.setOrRemove(n.annotations, keyDeletion, deletionPolicies...)
	}
	if next := (world{optIn: h.optIn, namespace: n}); h.namespaceOut() && !next.namespaceOut() {
		for name, v := range h.services {
			approved := *v
			approved.untrusted = false
			h.services[name] = &approved
		}
	}
	h.logf("the Namespace becomes %+v", n)
	h.putNamespace(n)
}

func (h *history) changeWorkload() {
	w := &workload{kind: string(pick(h, workloadKinds...)), name: "db", labels: pick(h, h.labels...).without(keyMember)}
	if old := someOf(h, h.workloads); old != nil && h.oneIn(2) {
		w.kind, w.labels = old.kind, old.labels
	}
	if w.kind != "CronJob" {
		w.stage = pick(h, idle, hasNoPods, refusedPods, hasUnreadyPods, up)
	}
	w.uid, w.created = h.newUID(), h.second()
	w.overQuota, w.port = w.stage == refusedPods && h.oneIn(2), pick[int32](h, 0, 0, 80, 8080)
	if w.stage != idle {
		w.replicas = pick[int32](h, 1, 3)
	} else if w.kind == "CronJob" {
		w.replicas = pick[int32](h, 0, 1, 1)
	}
	if h.workloads[w.kind] != nil && h.oneIn(3) {
		h.logf("the %s is deleted", w.kind)
		delete(h.workloads, w.kind)
		h.retract(state.Kind(w.kind), w.name)
		return
	}
	h.logf("someone creates or replaces %v", w)
	h.putWorkload(*w)
}

func (h *history) changeBudget() {
	const name = "budget"
	if h.budgets[name] != nil && h.oneIn(2) {
		h.logf("the budget is deleted")
		delete(h.budgets, name)
		h.retract(state.KindBudget, name)
		return
	}
	b := &budget{none: h.oneIn(8), selector: pick(h, h.labels...), unless: pick(h, "", "", "tier")}
	h.logf("someone applies budget %+v", *b)
	h.budgets[name] = b
	h.publish(b.object(name))
}

func (h *history) changeTemplate() {
	name := pick(h, templateNames...)
	if h.templates[name] != nil && h.oneIn(3) {
		h.logf("PodTemplate %s is deleted", name)
		delete(h.templates, name)
		h.retract(state.KindTemplate, name)
		return
	}
	t := &template{labels: pick(h, h.labels...), image: pick(h, "page:1", "page:2")}
	h.logf("someone applies PodTemplate %s %+v", name, *t)
	h.templates[name] = t
	h.publish(t.object(name))
}

func (h *history) changeExternalSlice() {
	const name = "external"
	if h.slices[name] != nil && h.oneIn(2) {
		h.logf("the external slice is deleted")
		h.removeSlice(name)
		return
	}
	s := slice{service: pick(h, h.names...), external: true, endpoints: pick(h, nil, []endpoint{{}}, []endpoint{{ready: true}})}
	h.logf("someone applies slice %+v", s)
	h.putSlice(name, s)
}
