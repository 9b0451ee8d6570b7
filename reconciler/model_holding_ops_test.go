package reconciler_test

import (
	"maps"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/state"
)

// These operations are what happens to holders, to their slices, and to applications under OnDemand.

var holderOperations = slices.Concat(
	weigh(5, (*history).sleepOrWake),
	weigh(4, (*history).changeHolder),
	weigh(3, (*history).upgrade),
	weigh(2, (*history).tamperWithSlice),
	weigh(2, (*history).clashPorts),
	weigh(2, (*history).changeNetworkPolicy),
	weigh(2, (*history).runWorker),
	weigh(2, (*history).runKubernetes),
	weigh(6, (*history).work),
	weigh(3, (*history).rest),
)

func (h *history) disturbHolding() { pick(h, holderOperations...)(h) }

// openAsleep starts from workloads at zero, and Services that may wake them.
func (h *history) openAsleep() {
	h.favourite = (*history).disturbHolding
	for _, kind := range pick(h, scalableKinds[:1], scalableKinds[1:], scalableKinds) {
		k := workload{kind: kind, name: "db", uid: h.newUID(), created: h.second(), labels: h.labels[0], port: pick[int32](h, 0, 80), subdomain: pick(h, h.names...)}
		h.logf("there is %v", &k)
		h.putWorkload(k)
	}
	for _, name := range h.names[:pick(h, 1, 2, 3, 3)] {
		h.wait(pick(h, 0, time.Second))
		h.openWithService(service{name: name, port: 80, headless: h.oneIn(2), dualStack: h.oneIn(4), annotations: pairs{keyCreation: "OnDemand"}})
	}
	if h.oneIn(2) {
		h.settle()
	}
}

// runHolders is the kubelet, and the holder's own program: one that is retired exits
// once no slice leads to it and its last connection has ended.
func (s *server) runHolders() {
	for _, name := range sortedKeys(s.pods) {
		p := *s.pods[name]
		leadsToIt := func(v *slice) bool { return v.owner.uid == p.uid }
		switch {
		case !p.isHolder() || p.terminating:
		case p.prompt && p.phase == starting:
			p.phase, p.prompt = ready, false
			s.putPod(p)
		case p.isRetired() && p.phase == ready && !p.relaying && !slices.ContainsFunc(slices.Collect(maps.Values(s.slices)), leadsToIt):
			p.phase = finished
			s.putPod(p)
		}
	}
}

func (h *history) changeHolder() {
	holders := maps.Clone(h.pods)
	maps.DeleteFunc(holders, func(_ string, p *pod) bool { return !p.isHolder() || p.phase == finished })
	old := someOf(h, holders)
	if old == nil {
		return
	}
	switch p := *old; h.dice.IntN(7) {
	case 0, 1:
		h.logf("holder %s is evicted", p.name)
		h.terminate(p)
	case 2:
		h.logf("holder %s is deleted by force", p.name)
		h.removePod(p.name)
	case 3:
		h.logf("holder %s is evicted, and the watch shows that it has gone before it shows the next", p.name)
		h.terminate(p)
		h.deliver(state.KindPod, everything)
		h.removePod(p.name)
		h.finish()
		h.deliver(state.KindPod, 1)
		h.finish()
		h.wait(time.Second)
		h.finish()
	default:
		p.phase, p.relaying = pick(h, ready, ready, ready, starting, starting, crashing, finished), h.oneIn(2)
		h.logf("the holder becomes %v", &p)
		h.putPod(p)
	}
}

// upgrade restarts the controller with other settings, which may be those that it had before.
func (h *history) upgrade() {
	h.kill()
	h.holdTimeout, h.scales = pick(h, time.Minute, 2*time.Minute, 3*time.Minute), !h.oneIn(8)
	h.logf("the controller restarts with a hold timeout of %s, and scaling: %t", h.holdTimeout, h.scales)
	planner := *h.planner
	planner.Settings.Workloads.HoldTimeout, planner.Settings.Workloads.Scale = h.holdTimeout, h.scales
	h.planner = &planner
	h.start(func() int { return 0 }, true)
}

// sleepOrWake is someone else's scaling to zero, or the wake listener's write. The pod may lag behind.
func (h *history) sleepOrWake() {
	old := h.workloads[pick(h, scalableKinds...)]
	if old == nil {
		return
	}
	k := old.scaledTo(0)
	if old.replicas == 0 {
		k = old.scaledTo(pick[int32](h, 1, 2, 3))
	}
	k.owed, k.weOwnReplicas = 0, k.replicas > 0
	h.logf("it is scaled to %v", &k)
	h.putWorkload(k)
	switch p := h.pods[podNames[0]]; {
	case h.oneIn(4):
	case k.replicas > 0:
		h.runPodOf(&k, podNames[0])
	case p != nil:
		h.logf("pod %s is deleted", p.name)
		h.terminate(*p)
	}
}

// runWorker starts a pod of any workload, which may only share the application's labels.
func (h *history) runWorker() {
	if h.oneIn(2) {
		h.changeWorkload()
	}
	if k := someOf(h, h.workloads); k != nil && k.kind != "CronJob" {
		h.runPodOf(k, podNames[1])
	}
}

func (h *history) runPodOf(k *workload, name string) {
	p := pod{name: name, uid: h.newUID(), created: h.second(), labels: k.labels, phase: pick(h, ready, ready, starting), owner: owner{k.kind, k.name, k.uid}}
	if k.kind == "Deployment" {
		p.owner = owner{"ReplicaSet", "rs", "rs"}
	}
	h.logf("there is %v", &p)
	h.removePod(name)
	h.putPod(p)
}

// someSliceOfOurs returns "" if there is none.
func (h *history) someSliceOfOurs() string {
	names := slices.DeleteFunc(sortedKeys(h.slices), func(name string) bool { return !h.slices[name].isOurs() })
	if len(names) == 0 {
		return ""
	}
	return pick(h, names...)
}

func (h *history) tamperWithSlice() {
	name := h.someSliceOfOurs()
	if name == "" {
		return
	}
	s := *h.slices[name]
	switch h.dice.IntN(3) {
	case 0:
		h.logf("someone deletes slice %s", name)
		h.removeSlice(name)
		return
	case 1:
		s.endpoints = []endpoint{{pod: s.owner.name}}
	default:
		// This stands for two Services that draw the same port too, which chance would seldom bring.
		s.port = h.slices[h.someSliceOfOurs()].port
	}
	h.logf("someone updates slice %s %+v", name, s)
	h.putSlice(name, s)
}

// clashPorts gives a Service a port that a holder has already. It leaves out those of
// databases, since the oracle takes every port to carry HTTP.
func (h *history) clashPorts() {
	if name := h.someSliceOfOurs(); name != "" && !slices.Contains([]int32{26257, 26379, 27017}, h.slices[name].port) {
		h.update(func(r *request) { r.by, r.new.port, r.ordinary = admin, h.slices[name].port, true })
	}
}

func (h *history) changeNetworkPolicy() {
	name := pick(h, "deny", "deny", "holder")
	if h.policies[name] != nil {
		h.logf("NetworkPolicy %s is deleted", name)
		delete(h.policies, name)
		h.retract(state.KindNetworkPolicy, name)
		return
	}
	n := &networkPolicy{pairs{keyHolder: "true"}}
	if name == "deny" {
		n.selector = pick(h, h.labels...).without(keyMember)
	}
	h.logf("someone applies NetworkPolicy %s %+v", name, *n)
	h.policies[name] = n
	h.publish(n.object(name))
}
