package reconciler_test

import (
	"encoding/json"
	"time"

	"servicepods.io/servicepods/internal/state"
)

// editWorkload is what people and other controllers do to a Deployment or a StatefulSet.
func (h *history) editWorkload() {
	old := h.workloads[pick(h, scalableKinds...)]
	if old == nil {
		return
	}
	w := *old
	switch h.dice.IntN(11) {
	case 0:
		w.annotations = h.setOrRemove(w.annotations, keyKeep, "true", "false")
	case 1:
		w.templateKept, w.losesClaims = h.oneIn(3), h.oneIn(2)
	case 2:
		w.owner = pick(h, owner{}, owner{"Operator", "operator", "operator"})
	case 3:
		w.labels = pick(h, h.labels...).without(keyMember)
	case 4:
		// A rollback brings back old annotations, under another field manager.
		stale, _ := json.Marshal(map[string]string{
			"time": "1970-01-01T00:00:01Z", "service": "web", "selector": w.labels.String(), "workloadUID": w.uid, "namespacePolicy": h.namespacePolicy(),
		})
		w.annotations, w.weOwnSchedule = w.annotations.with(keyDeleteAfter, string(stale)), false
		if w.replicas > 0 {
			w.annotations = w.annotations.with(keyReplicas, pick(h, "7", "many"))
		}
	case 5:
		// Only its version changes, as with most writes of its status.
	case 6:
		w.annotations = h.setOrRemove(w.annotations, keyWakeReplicas, "4", "many")
	default:
		if w = w.scaledTo(pick[int32](h, 0, 2, 5)); w.replicas != old.replicas {
			w.owed, w.weOwnReplicas = 0, false
		}
	}
	h.logf("someone updates %v", &w)
	h.putWorkload(w)
}

// openWithWorkloads starts from a Service that gives up a Deployment and a
// StatefulSet, and changes something at one of the steps that follow.
func (h *history) openWithWorkloads() {
	for _, kind := range scalableKinds {
		w := workload{kind: kind, name: "db", uid: h.newUID(), created: h.second(), labels: h.labels[0], stage: up, replicas: 3, losesClaims: h.oneIn(8)}
		h.logf("there is %v", &w)
		h.putWorkload(w)
		h.putPod(pod{
			name: pick(h, podNames...), uid: h.newUID(), created: h.second(), phase: ready, labels: w.labels.with("tier", pick(h, "x", "y")),
			owner: pick(h, owner{"ReplicaSet", "rs", "rs"}, owner{"StatefulSet", "db", "db"}),
		})
	}
	for _, name := range h.names[:pick(h, 1, 1, 2)] {
		h.openWithService(service{name: name, port: 80, annotations: pairs{keyDeletion: "ScaleDown", keyDelay: pick(h, "0", "0", "1m")}})
	}
	h.watch()
	h.wait(time.Second)
	for _, name := range sortedKeys(h.services) {
		r := request{by: admin, old: h.services[name], new: *h.services[name]}
		if h.oneIn(3) {
			r.new.selector = pick(h, labelSets...)
			h.logf("it becomes %v", &r.new)
			h.submit(r)
			continue
		}
		if h.oneIn(10) {
			r.new.selector, r.new.actedOn = r.new.selector.with(keyMember, "db-0"), r.new.selector.with(keyMember, "db-0")
			r.new.annotations = r.new.annotations.with(keyOriginal, r.new.selector.String())
		}
		r.new.deleted = h.second()
		h.logf("%v is deleted", &r.new)
		h.putService(r.new)
	}
	h.deliver(state.KindService, everything)

	for range 3 {
		h.advance(h.dice.IntN(12))
		pick(h, (*history).editWorkload, (*history).editWorkload, (*history).editWorkload, (*history).changeUnseen, (*history).selectAgain,
			(*history).changeNamespacePolicy, (*history).crash, func(*history) {})(h)
		h.finish()
		h.watch()
		h.wait(pick(h, 0, time.Minute+time.Second))
	}
}

// selectAgain makes a Service for the opening's workloads, or for some of their pods.
func (h *history) selectAgain() {
	v := service{name: pick(h, h.names...), uid: h.newUID(), created: h.second(), port: 80, selector: pick(h, h.labels[0], h.labels[0], pairs{"tier": "y"})}
	if by := h.someUser(); h.services[v.name] == nil {
		h.logf("%s creates %v", by, &v)
		h.submit(request{by: by, new: v, ordinary: true})
	}
}

func (h *history) changeNamespacePolicy() {
	n := h.namespace
	n.annotations = n.annotations.with(keyDeletion, pick(h, deletionPolicies...))
	h.logf("the Namespace becomes %+v", n)
	h.putNamespace(n)
}
