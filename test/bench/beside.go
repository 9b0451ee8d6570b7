package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/toolchain"
)

const (
	// besideTarget is how many times as much as the earlier commit the checkout may take.
	besideTarget = 1.15
	// splits cuts each round of quick work into shorter ones, so that a slow spell
	// of the machine falls on both binaries.
	splits = 3
)

// A build is a servicepods binary.
type build struct{ name, binary string }

// checkout has no path, since a cluster runs it by default.
var checkout = build{name: ourName}

func buildAt(ctx context.Context, revision string) (build, error) {
	hash, err := exec.CommandContext(ctx, "git", "rev-parse", "--verify", "--end-of-options", revision+"^{commit}").Output()
	if err != nil {
		return build{}, fmt.Errorf("finding commit %q in this clone: %w", revision, err)
	}
	release, err := toolchain.ReleaseAt(ctx, strings.TrimSpace(string(hash)))
	return build{name: revision, binary: release.Binary}, err
}

// comparison measures the checkout beside an earlier commit, which takes the place
// of the yardsticks. The two binaries take turns on one control plane, and both run
// under the checkout's manifests.
type comparison struct{ earlier build }

// benchmarks has three that run the checkout alone: their targets compare it with
// itself, at another size or with no neighbour.
func (c comparison) benchmarks() map[string]benchmark {
	return map[string]benchmark{
		"admission": c.admission,
		"lifecycle": c.lifecycle,
		"scale":     c.scale,
		"dense":     benchDense,
		"teardown":  benchTeardown,
		"fairness": func(ctx context.Context, s size, out *report) error {
			return benchTroubles(ctx, slices.DeleteFunc(troubles(s), func(t trouble) bool { return t.untargeted }), s, out)
		},
	}
}

// turns has each build n times. They also take turns at going first, since a
// control plane slows as it fills.
func (c comparison) turns(n int) (turns []build) {
	for round := range n {
		if round%2 == 0 {
			turns = append(turns, checkout, c.earlier)
		} else {
			turns = append(turns, c.earlier, checkout)
		}
	}
	return turns
}

// A quantity is one row of a comparison.
type quantity struct{ work, unit string }

// alternate starts a new controller for each turn, and adds a row for each
// quantity. measure returns their figures for one turn, in the same order.
func (c comparison) alternate(ctx context.Context, r *rig, args []string, n int, quantities []quantity, out *report, measure func() ([]float64, error)) error {
	all := map[build][]series{checkout: make([]series, len(quantities)), c.earlier: make([]series, len(quantities))}
	for _, b := range c.turns(n) {
		controller, err := r.startReadyController(ctx, cluster.ControllerOptions{Binary: b.binary, Args: args})
		if err != nil {
			return fmt.Errorf("starting %s: %w", b.name, err)
		}
		figures, err := measure()
		controller.Kill()
		if err != nil {
			return fmt.Errorf("with %s: %w", b.name, err)
		}
		for i, value := range figures {
			all[b][i] = append(all[b][i], value)
		}
	}
	for i, q := range quantities {
		out.compare(q.work, all[checkout][i], c.earlier.name, all[c.earlier][i], q.unit, besideTarget)
	}
	return nil
}

func (c comparison) admission(ctx context.Context, s size, out *report) error {
	r, err := startRig(ctx, false)
	if err != nil {
		return err
	}
	defer r.Stop()
	a := &admission{rig: r, lanes: []lane{laneOurs}}
	if err := a.setUp(ctx); err != nil {
		return err
	}
	if err := a.prepareUpdate(ctx, a.lanes); err != nil {
		return err
	}
	a.controller.Kill()

	quantities := []quantity{{createWork + ", p50", " ms"}, {dryRunWork + ", p50", " ms"}, {updateWork + ", p50", " ms"}}
	return c.alternate(ctx, r, noPods, rounds*splits, quantities, out, func() (medians []float64, _ error) {
		for _, send := range []request{a.create, a.dryRunCreate, a.update} {
			samples, err := sampleLanes(ctx, a.lanes, send, s.requests/splits)
			if err != nil {
				return nil, err
			}
			medians = append(medians, samples[laneOurs].median())
		}
		return medians, nil
	})
}

func (c comparison) lifecycle(ctx context.Context, s size, out *report) error {
	r, err := startRig(ctx, true)
	if err != nil {
		return err
	}
	defer r.Stop()
	if err := r.install(ctx); err != nil {
		return err
	}
	service := newParents(corev1.PodSpec{})[ours]

	quantities := []quantity{{"Create sent → pod exists, p50", " ms"}, {"Delete sent → pod and parent gone, p50", " ms"}}
	if err := c.alternate(ctx, r, unpaced, rounds*splits, quantities, out, func() ([]float64, error) {
		return r.medianLife(ctx, service, s.lifecycles/splits)
	}); err != nil {
		return err
	}
	quantities = []quantity{{fmt.Sprintf("%d at once → %[1]d pods", s.burst), " s"}}
	return c.alternate(ctx, r, unpaced, rounds, quantities, out, func() ([]float64, error) {
		seconds, err := r.burstAndClear(ctx, service, s.burst)
		return []float64{seconds}, err
	})
}

// medianLife returns the milliseconds until the pod exists, and until both are gone.
func (r *rig) medianLife(ctx context.Context, p parent, n int) ([]float64, error) {
	namespace, err := r.newNamespace(ctx, p)
	if err != nil {
		return nil, err
	}
	var podExists, gone series
	for i := range n {
		l, err := r.liveAndDie(ctx, p, namespace, webName(i))
		if err != nil {
			return nil, err
		}
		podExists, gone = append(podExists, milliseconds(l.podExists)), append(gone, milliseconds(l.gone))
	}
	return []float64{podExists.median(), gone.median()}, nil
}

// burstAndClear returns the seconds of a burst, and leaves no work for the next controller.
func (r *rig) burstAndClear(ctx context.Context, p parent, n int) (float64, error) {
	namespace, err := r.newNamespace(ctx, p)
	if err := errors.Join(err, r.awaitQuiet(ctx)); err != nil {
		return 0, err
	}
	took, err := r.burst(ctx, p, namespace, n)
	if err != nil {
		return 0, err
	}
	if err := r.deleteBurst(ctx, p, namespace, n); err != nil {
		return 0, err
	}
	t := tenant{Client: client.NewNamespacedClient(r.Client, namespace), rig: r, namespace: namespace}
	return took.Seconds(), t.awaitNone(ctx, "Services", &corev1.ServiceList{})
}

// scale has the checkout enroll the Services. If the earlier commit marks or words
// anything differently, both binaries show writes.
func (c comparison) scale(ctx context.Context, s size, out *report) error {
	earlier, err := firstInstallOf(ctx, c.earlier, largeCluster(s))
	if err != nil {
		return err
	}
	whole, err := newSite(ctx, largeCluster(s))
	if err != nil {
		return err
	}
	defer whole.Stop()
	first, err := whole.enroll(ctx, checkout)
	if err != nil {
		return err
	}
	name := c.earlier.name
	out.compare("First install, until all are enrolled", series{first.took.Seconds()}, name, series{earlier.took.Seconds()}, " s", noTarget)
	out.compare("Peak RSS in that install", series{first.peakMiB}, name, series{earlier.peakMiB}, " MiB", besideTarget)
	out.compare("A deletion in that install", series{milliseconds(first.freshChange)}, name, series{milliseconds(earlier.freshChange)}, " ms", noTarget)

	var mine, theirs restarts
	into := map[build]*restarts{checkout: &mine, c.earlier: &theirs}
	for _, b := range c.turns(rounds) {
		if err := whole.restartAs(ctx, b, s.podEvents, into[b]); err != nil {
			return fmt.Errorf("with %s: %w", b.name, err)
		}
	}
	out.compare(fmt.Sprintf("Peak RSS at %d Services and %d pods", whole.services, whole.pods()), mine.peak, name, theirs.peak, " MiB", besideTarget)
	out.compare("Start-up", mine.startUp, name, theirs.startUp, " s", noTarget)
	out.compare("CPU of servicepods in that start-up", mine.startUpCPU, name, theirs.startUpCPU, " s", noTarget)
	out.compare("CPU per pod event", mine.cpuPerEvent, name, theirs.cpuPerEvent, " µs", noTarget)
	out.add("Writes from a restart and after it", mine.writes.spread(""), name+": "+theirs.writes.spread(""), "", verdict(slices.Max(mine.writes), 0, ""))

	peaks, err := c.relistPeaks(ctx, whole)
	if err == nil {
		out.compare("Peak RSS through a restart of the API server", peaks[:1], name, peaks[1:], " MiB", besideTarget)
	}
	return err
}

// firstInstallOf takes a control plane of its own, since each is enrolled only once.
func firstInstallOf(ctx context.Context, b build, f fixture) (firstInstall, error) {
	s, err := newSite(ctx, f)
	if err != nil {
		return firstInstall{}, err
	}
	defer s.Stop()
	return s.enroll(ctx, b)
}

// relistPeaks runs both binaries at once, since neither has anything to write. It
// returns the checkout's peak and then the earlier commit's.
func (c comparison) relistPeaks(ctx context.Context, s *site) (peaks series, err error) {
	var controllers []*cluster.Controller
	for _, b := range c.turns(1) {
		controller, err := s.startController(ctx, cluster.ControllerOptions{Binary: b.binary})
		if err != nil {
			return nil, err
		}
		if err := s.awaitSettled(ctx, controller); err != nil {
			return nil, err
		}
		controllers = append(controllers, controller)
	}
	if err := s.relist(ctx, controllers...); err != nil {
		return nil, err
	}
	for _, controller := range controllers {
		if err := awaitIdleCPU(ctx, controller.PID()); err != nil {
			return nil, err
		}
		peak, err := peakMiB(controller.PID())
		if err != nil {
			return nil, err
		}
		peaks = append(peaks, peak)
	}
	return peaks, nil
}
