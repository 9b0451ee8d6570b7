package reconciler_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

const (
	placeholderImage = "servicepods:model"
	everything       = math.MaxInt
)

// script is all the chance in a history. Each step has a seed of its own, so the
// others keep their meaning when one is left out.
type script struct {
	setup uint64
	steps []uint64
	calm  bool
}

func newScript(seed uint64) script {
	dice := rand.New(rand.NewPCG(seed, 0))
	s := script{setup: dice.Uint64(), steps: make([]uint64, 20+dice.IntN(60)), calm: dice.IntN(4) == 0}
	if s.calm {
		s.steps = s.steps[:20]
	}
	for i := range s.steps {
		s.steps[i] = dice.Uint64()
	}
	return s
}

// history is one run of a script.
type history struct {
	server
	controller
	planner *plan.Planner
	dice    *rand.Rand
	counts  *counts

	// labels are the label sets that this history draws from.
	labels []pairs
	// names are those of its Services.
	names []string

	// favourite is the operation of most of its steps, or nil.
	favourite func(*history)

	// selectedSince is by a Service's UID and selector.
	selectedSince map[string]time.Time

	mutatingPolicy bool
	outage         bool
	// faults await the controller's next writes.
	faults []fault
	// refusesMarks stands for a policy of the cluster that refuses our updates of Services.
	refusesMarks bool

	// story is kept only if it is not nil.
	story     []string
	violation violation
}

// operations holds each operation as many times as its weight.
var operations = slices.Concat(
	weigh(10, (*history).createService),
	weigh(6, (*history).changeSelector),
	weigh(2, (*history).replaceService),
	weigh(1, (*history).changePort),
	weigh(4, (*history).configureService),
	weigh(3, (*history).tamperWithMarks),
	weigh(6, (*history).deleteService),
	weigh(11, (*history).createPod),
	weigh(9, (*history).changePod),
	weigh(2, (*history).changeNamespace),
	weigh(2, (*history).changeWorkload),
	weigh(3, (*history).editWorkload),
	weigh(1, (*history).changeBudget),
	weigh(2, (*history).changeTemplate),
	weigh(1, (*history).changeExternalSlice),
	weigh(2, (*history).toggleWebhook),
	weigh(3, (*history).runKubernetes),
	weigh(8, (*history).watch),
	weigh(22, (*history).work),
	weigh(1, (*history).breakWrite),
	weigh(1, (*history).crash),
	weigh(2, (*history).disturbHolding),
	weigh(1, (*history).disturbSleep),
	weigh(4, (*history).rest),
)

// calmOperations change one thing at a time in a namespace at rest. In a busy one,
// the next event would soon make up for a missed wake-up.
var calmOperations = slices.Concat(
	weigh(4, (*history).createService),
	weigh(3, (*history).changePort),
	weigh(3, (*history).configureService),
	weigh(1, (*history).deleteService),
	weigh(1, (*history).createPod),
	weigh(4, (*history).changePod),
	weigh(2, (*history).changeWorkload),
	weigh(2, (*history).editWorkload),
	weigh(1, (*history).changeBudget),
	weigh(1, (*history).changeTemplate),
	weigh(1, (*history).changeExternalSlice),
)

func weigh(weight int, operation func(*history)) []func(*history) {
	return slices.Repeat([]func(*history){operation}, weight)
}

// run plays a script up to its first violation.
func (s script) run(c *counts, story []string) *history {
	source := rand.NewPCG(s.setup, 0)
	h := &history{dice: rand.New(source), counts: c, story: story, selectedSince: map[string]time.Time{}}
	h.labels = labelSets
	if s.calm || h.oneIn(2) {
		h.labels = []pairs{{"app": "a"}, {"tier": "x"}, pick(h, labelSets...)}
	}
	h.names = serviceNames[:3]
	h.install()
	h.open()
	defer h.kill()
	for _, step := range s.steps {
		source.Seed(step, 0)
		h.wait(pick(h, 0, 0, 300*time.Millisecond, time.Second))
		c.operations++
		switch {
		case h.favourite != nil && !h.oneIn(3):
			h.favourite(h)
		case s.calm:
			pick(h, calmOperations...)(h)
		default:
			pick(h, operations...)(h)
		}
		if s.calm {
			h.settle()
		}
		if h.violation != "" {
			return h
		}
	}
	h.rest()
	return h
}

// shrink leaves out every step that the violation does not need.
func (s script) shrink(v violation) script {
	for before := 0; before != len(s.steps); {
		before = len(s.steps)
		for i := before - 1; i >= 0; i-- {
			shorter := script{s.setup, slices.Concat(s.steps[:i], s.steps[i+1:]), s.calm}
			if shorter.run(newCounts(), nil).violation == v {
				s = shorter
			}
		}
	}
	return s
}

// install draws the settings and the Namespace.
func (h *history) install() {
	w := world{
		creationFlag: pick(h, "IfNoWorkload", "IfNoWorkload", "IfNoPods", "IfNoneReady", "OnDemand"),
		deletionFlag: pick(h, "Unowned", "Unowned", "Unowned", "ScaleDown", "All", "All", "Created"),
		delayFlag:    pick(h, 0, 0, 0, 2*time.Second, time.Minute),
		createDelay:  pick(h, 0, 0, time.Second),
		extraLabels:  pick(h, nil, nil, nil, nil, nil, pairs{"tier": "x"}),
		excluded:     h.oneIn(50),
		scales:       !h.oneIn(4),
		optIn:        h.oneIn(8),
		holdTimeout:  time.Minute,
	}
	if w.optIn {
		w.namespace.enabled = pick(h, "true", "true", "true", "")
	}
	if h.oneIn(20) {
		w.namespace.annotations = pairs{pick(h, keyCreation, keyDeletion): "Sometimes"}
	}
	h.mutatingPolicy = h.oneIn(2)
	h.installWith(w, pick(h, 0, 0, 0, 1.0))
}

func (h *history) installWith(w world, createRate float64) {
	h.server = server{now: time.Unix(1, 0), exists: map[state.Key]bool{}, events: map[state.Kind][]event{}, world: w.emptied()}
	h.planner = &plan.Planner{Settings: settings.Settings{
		CreationPolicy: marks.CreationPolicy(h.creationFlag), DeletionPolicy: marks.DeletionPolicy(h.deletionFlag), DeletionDelay: h.delayFlag,
		CreateDelay: h.createDelay, CreateRate: createRate, OptIn: h.optIn, Workloads: settings.Workloads{Scale: h.scales, HoldTimeout: h.holdTimeout},
		PlaceholderImage: placeholderImage, PlaceholderOverrides: settings.Overrides{Labels: h.extraLabels},
	}}
	if h.excluded {
		h.planner.Settings.ExcludeNamespaces = []string{namespaceName}
	}
	h.logf("installed with %+v (mutating policy: %t); the Namespace is %+v", h.planner.Settings, h.mutatingPolicy, h.namespace)
	h.putNamespace(h.namespace)
	h.start(func() int { return 0 }, true)
}

func (h *history) toggleWebhook() {
	h.outage = !h.outage && h.oneIn(2)
	h.logf("the webhook is up: %t", !h.outage)
}

func (h *history) runKubernetes() {
	if h.oneIn(2) {
		h.logf("the garbage collector runs")
		h.collectGarbage()
	}
	if h.oneIn(2) {
		h.logf("holders start or exit, and terminating pods stop")
		h.runHolders()
		h.stopPods()
	}
	h.logf("the slices are synced")
	h.syncSlices()
}

// watch lets each kind's watch catch up, move on a little, or stall.
func (h *history) watch() {
	for _, kind := range kinds {
		before := h.seen[kind]
		h.deliver(kind, pick(h, 0, 1, everything, everything))
		if h.seen[kind] > before && h.story != nil {
			h.logf("the %s watch delivers %d, and is %d behind", kind, h.seen[kind]-before, len(h.events[kind])-h.seen[kind])
		}
	}
}

func (h *history) work() {
	if h.oneIn(2) {
		h.watch()
	}
	if !h.isBusy() {
		return
	}
	if h.oneIn(2) {
		h.logf("a pass runs to its end")
		h.finish()
		return
	}
	requests := 1 + h.dice.IntN(4)
	h.logf("a pass takes %d steps", requests)
	h.advance(requests)
	if h.oneIn(6) {
		h.crash()
	}
}

func (h *history) breakWrite() {
	h.faults = append(h.faults, pick(h, refused, unacknowledged))
	h.logf("the controller's next writes will be %v", h.faults)
}

func (h *history) crash() {
	h.counts.crashes++
	if h.resume != nil {
		h.counts.crashesMidPass++
	}
	lag := pick(h, 0, 6)
	h.logf("the leader dies; the next is up to %d events behind on each kind", lag)
	h.start(func() int { return h.dice.IntN(lag + 1) }, h.oneIn(3))
}

func (h *history) rest() {
	if h.oneIn(2) {
		h.logf("starting pods become ready")
		h.startPods()
	}
	h.settle()
}

// noteReasons records which of the planner's rules a pass is about to meet.
func (h *history) noteReasons() {
	if h.counts.histories > defaultHistories {
		return // those have to reach them all
	}
	h.cache.View(namespaceName, func(ix *state.Index) {
		for key := range h.planner.Keys(ix, namespaceName) {
			p := h.planner.Plan(ix, key, plan.Moment{Now: h.now, Refusal: func(plan.Action) string { return "" }})
			for _, why := range []plan.Why{p.LeftOut, p.NoPod, p.Backed.Why} {
				h.counts.reasons[why.Reason] = true
			}
			for _, a := range p.Actions {
				h.counts.reasons[a.Reason] = true
			}
		}
	})
}

func (h *history) logf(format string, args ...any) {
	if h.story != nil && h.violation == "" {
		h.story = append(h.story, fmt.Sprintf("%7.2fs  ", float64(h.now.UnixMilli())/1000)+fmt.Sprintf(format, args...))
	}
}

// fail records a history's first violation.
func (h *history) fail(v violation, format string, args ...any) {
	if h.violation == "" {
		h.logf("%s: %s", v, fmt.Sprintf(format, args...))
		h.violation = v
	}
}

func (h *history) oneIn(n int) bool { return h.dice.IntN(n) == 0 }

func pick[T any](h *history, choices ...T) T { return choices[h.dice.IntN(len(choices))] }

// someOf returns nil if there is nothing to choose from.
func someOf[T any](h *history, objects map[string]*T) *T {
	if len(objects) == 0 {
		return nil
	}
	return objects[pick(h, sortedKeys(objects)...)]
}
