package reconciler_test

import (
	"maps"
	"slices"
	"strings"
	"time"

	"servicepods.io/servicepods/internal/state"
)

// The oracle's rules for the pods and workloads that a Service was never really for.

const keyMisspelt = "servicepods.io/deletion-polcy"

// misspelt is false if the right key says the same.
func misspelt(annotations pairs) bool {
	return annotations.has(keyMisspelt) && annotations[keyMisspelt] != annotations[keyDeletion]
}

func (n namespace) doubtful() bool { return n.enabled == "False" || misspelt(n.annotations) }

func (w *world) doubtful(s *service) bool {
	return w.namespace.doubtful() || s.enabled == "False" || misspelt(s.annotations)
}

func (w *world) budgeted(labels pairs) bool {
	for _, b := range w.budgets {
		if !b.none && !labels.has(b.unless) && (len(b.selector) == 0 || matches(b.selector, labels)) {
			return true
		}
	}
	return false
}

// byChange reports whether it is the old selector, and not a deleted Service's last, that has these labels.
func (s *service) byChange(labels pairs) bool { return s.deleted == 0 || !matches(s.selects(), labels) }

// neverSelected takes the labels and the creation time of a pod or a workload, and its pods.
func (w *world) neverSelected(s *service, labels pairs, created int, pods ...*pod) bool {
	wasEndpoint := func(p *pod) bool {
		own := w.slices[s.name]
		return own != nil && slices.ContainsFunc(own.endpoints, func(e endpoint) bool { return e.pod == p.name })
	}
	switch {
	case !s.byChange(labels):
		return false
	case s.copiedOriginal && s.backed == nil,
		s.annotations.has(keyCutoff) && at(created).UTC().Format(time.RFC3339) > s.annotations[keyCutoff]:
		return true
	case s.externalName:
		return created > s.typeSet
	case len(s.selector) > 0:
		return created > s.selectorSet
	}
	return created > s.created && !slices.ContainsFunc(pods, wasEndpoint)
}

// caught returns the labels of all that a selector matches, but for the pods that are ours.
func (w *world) caught(s *service, selector pairs) (all []pairs) {
	for _, p := range w.pods {
		if p.foreignTo(s.name) && matches(selector, p.labels) {
			all = append(all, p.labels)
		}
	}
	for _, k := range w.workloads {
		if k.provides(selector) {
			all = append(all, k.labels)
		}
	}
	return all
}

// slipped reports a typo or a bystander. Among the model's labels the only typo is
// one of case, and the only name label is app.
func (w *world) slipped(s *service, labels pairs) bool {
	retired, changed := s.selects(), s.byChange(labels)
	if changed {
		retired = s.actedOn
	}
	if changed && maps.EqualFunc(retired, s.selects(), strings.EqualFold) && len(w.caught(s, s.selects())) == 0 {
		return true
	}
	if !labels.has("app") || retired.has("app") {
		return false
	}
	anotherName := func(other pairs) bool { return other.has("app") && other["app"] != labels["app"] }
	return slices.ContainsFunc(w.caught(s, retired), anotherName) || changed && anotherName(s.selects())
}

// openWithASlip starts from pods and a Deployment whose Service is about to slip up.
func (h *history) openWithASlip() {
	for i, name := range podNames[:pick(h, 1, 2)] {
		p := pod{name: name, uid: h.newUID(), created: h.second(), phase: ready, labels: pairs{"app": []string{"a", "b"}[i], "tier": "x"}}
		h.logf("there is %v", &p)
		h.putPod(p)
	}
	if h.oneIn(2) {
		h.putWorkload(workload{kind: "Deployment", name: "db", uid: h.newUID(), created: h.second(), labels: pairs{"app": "a", "tier": "x"}, stage: up, replicas: 3})
	}
	v := service{name: h.names[0], uid: h.newUID(), created: h.second(), port: 80, selector: pick(h, pairs{"app": "a"}, pairs{"tier": "x"})}
	v.annotations = pairs{keyDeletion: pick(h, "Unowned", "ScaleDown", "ScaleDown", "All")}
	if h.oneIn(4) {
		v.annotations, v.actedOn, v.selector = v.annotations.with(keyOriginal, v.selector.String()), v.selector, pairs{"app": "c"}
		v.copiedOriginal, v.selectorSet = true, h.second()
		h.logf("an edited export was there before admission: %v", &v)
		h.putService(v)
		return
	}
	h.submit(request{by: admin, new: v, ordinary: true})
	if h.services[v.name] == nil {
		return
	}
	h.settle()
	r := request{by: admin, old: h.services[v.name], new: *h.services[v.name]}
	r.new.selector = pick(h, pairs{"app": "A"}, pairs{"app": "A"}, pairs{"app": "c"}, nil)
	h.logf("it becomes %v", &r.new)
	h.submit(r)
	h.wait(time.Second)
	h.createPod()
}

// openWithOldMarks starts from a selector change that 0.2.0 left unfinished.
func (h *history) openWithOldMarks() {
	h.openWithReplicas()
	v := *h.services[h.names[0]]
	v.selector, v.selectorSet = pairs{"app": "c"}, h.second()+10
	if h.oneIn(2) {
		v.swept = v.annotations[keyOriginal]
	} else {
		v.annotations = v.annotations.with(keyCutoff, at(h.second()-h.dice.IntN(2)).UTC().Format(time.RFC3339))
	}
	h.logf("0.2.0 left it as %v, having swept %q", &v, v.swept)
	h.noteSelector(&v)
	h.putService(v)
	h.deliver(state.KindService, everything)
}
