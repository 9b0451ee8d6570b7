package reconciler_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// The oracle restates the documented rules on plain maps. It imports nothing
// from the product, and spells out the keys itself, so that it shares no mistake
// with it.

const (
	keyEnabled     = "servicepods.io/enabled"
	keyCreation    = "servicepods.io/creation-policy"
	keyDeletion    = "servicepods.io/deletion-policy"
	keyDelay       = "servicepods.io/deletion-delay"
	keyDeleteAfter = "servicepods.io/delete-after"
	keyHelm        = "helm.sh/resource-policy"
	keyHash        = "pod-template-hash"
	keyGlobal      = "service.cilium.io/global"
	keyImage       = "servicepods.io/image"
	keyTemplate    = "servicepods.io/pod-template"
	keyKeep        = "servicepods.io/keep"
	keyOriginal    = "servicepods.io/original-selector"
	keyCutoff      = "servicepods.io/sweep-cutoff"
	keyRestricted  = "servicepods.io/restricted"
	keyCreatedFor  = "servicepods.io/created-for"
	keyDiagnosis   = "servicepods.io/diagnosis"
	keyMember      = "statefulset.kubernetes.io/pod-name"
	ourFinalizer   = "servicepods.io/delete-pods"
)

func fold(value string) string { return strings.ToLower(strings.TrimSpace(value)) }

// isSet reads keep and restricted.
func isSet(annotations pairs, key string) bool {
	value, ok := annotations[key]
	return ok && fold(value) != "false"
}

func matches(selector, labels pairs) bool {
	for key, value := range selector {
		if got, ok := labels[key]; !ok || got != value {
			return false
		}
	}
	return len(selector) > 0
}

func (s *service) selects() pairs {
	if s.externalName {
		return nil
	}
	return s.selector
}

func (w *world) optedOut(s *service) bool {
	return w.excluded || s.enabled == "false" || w.namespaceOut()
}

func (w *world) namespaceOut() bool {
	return w.namespace.enabled == "false" || w.optIn && w.namespace.enabled != "true"
}

func (w *world) leftOut(s *service) bool { return w.optedOut(s) || len(s.selects()) == 0 }

// policy falls back on the first valid value.
func (w *world) policy(s *service, key, flag string, valid ...string) string {
	value, ok := s.annotations[key]
	if !ok {
		value, ok = w.namespace.annotations[key]
	}
	if !ok {
		value = flag
	}
	return valid[max(0, slices.IndexFunc(valid, func(v string) bool { return fold(v) == fold(value) }))]
}

func (w *world) chosenCreationPolicy(s *service) string {
	fallback := cmp.Or(when(w.period() > 0, "OnDemand"), w.creationFlag)
	return w.policy(s, keyCreation, fallback, "Never", "IfNoWorkload", "IfNoPods", "IfNoneReady", "OnDemand")
}

// creationPolicy says when the Service wants a pod, in which OnDemand is IfNoneReady.
func (w *world) creationPolicy(s *service) string {
	return strings.Replace(w.chosenCreationPolicy(s), "OnDemand", "IfNoneReady", 1)
}

func (w *world) deletionPolicy(s *service) string {
	policy := w.policy(s, keyDeletion, w.deletionFlag, "Created", "Unowned", "ScaleDown", "All")
	_, validDelay := w.delay(s)
	if isSet(s.annotations, keyRestricted) || !validDelay || w.doubtful(s) || policy != "All" && s.owner != (owner{}) && !s.annotations.has(keyDeletion) {
		return "Created"
	}
	return policy
}

func (p *pod) kept() bool {
	return isSet(p.annotations, keyKeep) || isSet(p.labels, keyKeep) || p.annotations[keyHelm] == "keep"
}

func (p *pod) isAWorkloads() bool { return p.owner != owner{} || p.labels.has(keyHash) }

// freed reports a user's program that we started and that has lost its owner.
func (p *pod) freed() bool { return p.createdFor != "" && !p.placeholder && p.owner == owner{} }

// foreignTo counts a freed program as someone else's to every Service but the one
// it names, and to that one too once it is marked as kept. A holder is nobody's member.
func (p *pod) foreignTo(name string) bool {
	return p.createdFor == "" && !p.isHolder() || p.freed() && (p.createdFor != name || p.kept())
}

func (p *pod) belongsTo(name string) bool { return p.createdFor == name && !p.foreignTo(name) }

// fate is what a selector change or a deletion means for someone else's pod.
type fate int

const (
	stays fate = iota
	goes
	// either is for a pod created in the very second of the deletion, which the
	// timestamps cannot order.
	either
)

// concerns reports whether a pod has a selector that the Service is giving up.
func (s *service) concerns(p *pod) bool {
	return matches(s.actedOn, p.labels) && !maps.Equal(s.actedOn, s.selects()) && s.swept != s.actedOn.String() ||
		s.deleted != 0 && matches(s.selects(), p.labels)
}

func (w *world) fate(s *service, p *pod) fate {
	policy := w.deletionPolicy(s)
	switch {
	case w.optedOut(s), !s.concerns(p),
		policy == "Created",
		policy != "All" && p.isAWorkloads(),
		p.kept(),
		s.owner.kind == "Pod" && s.owner.name == p.name,
		s.deleted == 0 && matches(s.selects(), p.labels),
		s.deleted != 0 && (s.orphaned || p.created > s.deleted),
		w.neverSelected(s, p.labels, p.created, p),
		policy != "All" && (w.slipped(s, p.labels) || w.budgeted(p.labels)):
		return stays
	}
	for _, other := range w.services {
		if other.name != s.name && other.deleted == 0 && matches(other.selects(), p.labels) {
			return stays
		}
	}
	if p.created == s.deleted {
		return either
	}
	return goes
}

// wants applies the creation policy alone. Being deleted is not among the things
// that make a Service turn away a neighbour's pod.
func (w *world) wants(s *service) bool {
	selector, policy := s.selects(), w.creationPolicy(s)
	if w.leftOut(s) || policy == "Never" {
		return false
	}
	for _, p := range w.pods {
		if p.foreignTo(s.name) && matches(selector, p.labels) && p.phase != finished &&
			(policy != "IfNoneReady" || !p.terminating && (p.phase == ready || p.phase == unschedulable)) {
			return false
		}
	}
	for _, slice := range w.slices {
		for _, e := range slice.endpoints {
			if slice.service == s.name && slice.external && (policy != "IfNoneReady" || e.ready) {
				return false
			}
		}
	}
	if policy != "IfNoWorkload" {
		return true
	}
	for _, workload := range w.workloads {
		if workload.countsForEveryPod() && workload.provides(selector) {
			return false
		}
	}
	return !s.owner.isController()
}

func (w *workload) countsForEveryPod() bool {
	return w.kind == "ReplicaSet" || w.kind == "StatefulSet" || w.kind == "DaemonSet"
}

func (w *workload) provides(selector pairs) bool {
	return matches(selector, w.labels) || w.kind == "StatefulSet" && matches(selector, w.labels.with(keyMember, w.name+"-0"))
}

func (w *workload) adopts(labels pairs) bool {
	return w.kind != "CronJob" && (len(w.labels) == 0 || matches(w.labels, labels))
}

func (w *workload) reportsRefusals() bool {
	return w.kind == "Deployment" || w.kind == "ReplicaSet" || w.kind == "ReplicationController"
}

func (w *world) placeholderLabels(s *service) pairs {
	labels := pairs{}
	maps.Copy(labels, w.extraLabels)
	maps.Copy(labels, s.selects())
	return labels
}

// workloadsOf returns those that count against a Service's placeholder.
func (w *world) workloadsOf(s *service) []*workload {
	return slices.DeleteFunc(slices.Collect(maps.Values(w.workloads)), func(workload *workload) bool {
		return !workload.provides(s.selects()) && !workload.adopts(w.placeholderLabels(s))
	})
}

func (w *world) wantsPlaceholder(s *service) bool {
	if !w.wants(s) || s.annotations[keyGlobal] == "true" {
		return false
	}
	for _, p := range w.pods {
		if s.headless && p.foreignTo(s.name) && matches(s.selects(), p.labels) && p.phase != finished && !p.terminating {
			return false
		}
	}
	workloads := w.workloadsOf(s)
	if w.creationPolicy(s) == "IfNoWorkload" {
		return len(workloads) == 0 && s.owner == owner{}
	}
	madeWay := s.yielded != ""
	return !slices.ContainsFunc(workloads, func(workload *workload) bool {
		return workload.stage == refusedPods && workload.reportsRefusals() || madeWay && workload.stage > idle && workload.stage < up
	})
}

func (s *service) getsPlaceholders() bool {
	return !s.annotations.has(keyImage) && !s.annotations.has(keyTemplate)
}

// podFor returns the labels of the pod of ours that a living Service has at rest,
// or nil if it has none.
func (w *world) podFor(s *service) pairs {
	if !w.wants(s) || w.namespace.terminating || w.onDemand(s) || w.shares(s) {
		return nil
	}
	labels := pairs{}
	if s.getsPlaceholders() {
		labels = w.placeholderLabels(s)
	}
	if name, ok := s.annotations[keyTemplate]; ok {
		template := w.templates[fold(name)]
		if template == nil {
			return nil
		}
		maps.Copy(labels, template.labels)
	}
	maps.Copy(labels, s.selects())
	if w.harms(labels, s.getsPlaceholders()) {
		return nil
	}
	for _, workload := range w.workloads {
		if workload.adopts(labels) && isSet(s.annotations, keyRestricted) && (s.getsPlaceholders() || workload.countsForEveryPod()) {
			return nil
		}
	}
	return labels
}

// shares reports whether a Service leaves the placeholder to an older one, as all
// do where more than three have one selector.
func (w *world) shares(s *service) bool {
	peers, older := 0, false
	for _, other := range w.services {
		if other.getsPlaceholders() && other.deleted == 0 && maps.Equal(other.selects(), s.selects()) {
			peers++
			older = older || other.created < s.created || other.created == s.created && other.name < s.name
		}
	}
	return s.getsPlaceholders() && peers > 3 && older
}

func (w *world) harms(labels pairs, placeholder bool) bool {
	for _, other := range w.services {
		welcome := w.wants(other) && (!placeholder || w.wantsPlaceholder(other) && !w.onDemand(other))
		if matches(other.selects(), labels) && !welcome {
			return true
		}
	}
	return w.budgeted(labels)
}

func (w *world) imageFor(s *service) string {
	if name, ok := s.annotations[keyTemplate]; ok {
		return w.templates[fold(name)].image
	}
	return cmp.Or(strings.TrimSpace(s.annotations[keyImage]), placeholderImage)
}
