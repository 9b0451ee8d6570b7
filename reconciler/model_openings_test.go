package reconciler_test

import (
	"time"

	"servicepods.io/servicepods/internal/state"
)

// open may start a history from a state that chance alone would seldom reach.
func (h *history) open() {
	switch h.dice.IntN(16) {
	case 0:
		h.openWithTwins()
	case 1:
		h.openWithReplicas()
	case 2:
		h.openWithScheduledPods()
	case 3:
		h.openInASweep()
	case 4, 5:
		h.openWithWorkloads()
	case 6, 10:
		h.openAsleep()
	case 7, 8:
		h.openWithASlip()
	case 9:
		h.openWithOldMarks()
	case 11, 12:
		h.openWithAnEnvironment()
	}
}

// openWithTwins starts from more Services with one selector than get a placeholder each.
func (h *history) openWithTwins() {
	h.names = serviceNames
	for _, name := range h.names[:4] {
		h.wait(pick(h, 0, time.Second))
		h.openWithService(service{name: name, port: pick[int32](h, 80, 8080)})
	}
}

// openWithReplicas starts from a Service that deletes a workload's pods.
func (h *history) openWithReplicas() {
	h.openWithService(service{name: h.names[0], port: 80, annotations: pairs{keyDeletion: "All"}})
	for _, name := range podNames[:3] {
		p := pod{name: name, uid: h.newUID(), created: h.second(), labels: h.labels[0], phase: ready, owner: owner{"ReplicaSet", "rs", "rs"}}
		h.logf("there is %v", &p)
		h.putPod(p)
	}
}

// openWithScheduledPods starts from pods that a Service has given up, with a delay.
func (h *history) openWithScheduledPods() {
	h.openWithReplicas()
	v := *h.services[h.names[0]]
	v.annotations, v.deleted = v.annotations.with(keyDelay, "1m"), h.second()
	h.logf("it is deleted, with a delay of a minute")
	h.putService(v)
	h.deliver(state.KindService, everything)
	h.finish()
	h.deliver(state.KindPod, everything)
	if h.oneIn(2) {
		h.wait(time.Minute + time.Second)
		h.changeUnseen()
		h.finish()
	}
}

// openInASweep changes something behind the back of a reconcile that deletes pods.
func (h *history) openInASweep() {
	h.openWithReplicas()
	v := *h.services[h.names[0]]
	v.deleted = h.second()
	h.logf("it is deleted")
	h.putService(v)
	h.deliver(state.KindService, everything)
	h.wait(time.Second)
	h.advance(h.dice.IntN(7))
	h.changeUnseen()
	h.finish()
}

func (h *history) changeUnseen() {
	switch h.dice.IntN(3) {
	case 0:
		h.openWithService(service{name: h.names[1], port: 80})
	case 1:
		h.changePod()
	default:
		h.changeNamespace()
	}
}

func (h *history) openWithService(v service) {
	v.uid, v.created, v.selector = h.newUID(), h.second(), h.labels[0]
	h.logf("there is %v", &v)
	h.submit(request{by: admin, new: v, ordinary: true})
}
