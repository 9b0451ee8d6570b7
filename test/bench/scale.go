package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func largeCluster(s size) fixture {
	return fixture{services: s.services, perNamespace: 50, podsEach: 15}
}

func benchScale(ctx context.Context, s size, out *report) error {
	return withSites(ctx, largeCluster(s), func(tenth, whole *site) error {
		if _, err := tenth.enroll(ctx, checkout); err != nil {
			return err
		}
		first, err := whole.enroll(ctx, checkout)
		if err != nil {
			return err
		}
		for round := range rounds {
			progress("round %d of %d", round+1, rounds)
			if err := errors.Join(tenth.restart(ctx, s.podEvents), whole.restart(ctx, s.podEvents)); err != nil {
				return err
			}
		}

		sample, err := json.Marshal(whole.newPod(0, true))
		if err != nil {
			return err
		}
		at := fmt.Sprintf("at %d Services and %d pods", whole.services, whole.pods())
		out.state(fmt.Sprintf("Peak RSS %s of %.1f kB as JSON", at, float64(len(sample))/1000), whole.peak, " MiB", 300)
		out.compare("The same", whole.peak, "a tenth", tenth.peak, " MiB", 11)
		out.compare("Start-up "+at, whole.startUp, "a tenth", tenth.startUp, " s", 11)
		out.compare("CPU of servicepods in that start-up", whole.startUpCPU, "a tenth", tenth.startUpCPU, " s", noTarget)
		out.compare("CPU per pod event "+at, whole.cpuPerEvent, "a tenth", tenth.cpuPerEvent, " µs", 1.5)
		out.state("Writes from a restart and after it", whole.writes, "", 0)
		out.compare("Reads from a restart and after it, watches included", whole.reads, "a tenth", tenth.reads, "", noTarget)
		first.report(out)

		ours, trimmed, err := whole.relistPeaks(ctx)
		if err != nil {
			return err
		}
		out.state("Peak RSS through a restart of the API server", series{ours}, " MiB", 300)
		out.compare("The same", series{ours}, "a cache with a transform", series{trimmed}, " MiB", 0.5)
		stock, err := whole.stockPeak(ctx)
		if err == nil {
			out.compare("The same", series{ours}, "a stock cache, with no restart", series{stock}, " MiB", noTarget)
		}
		return err
	})
}

func (first firstInstall) report(out *report) {
	out.state("First install, until all are enrolled", series{first.took.Seconds()}, " s", noTarget)
	out.state("Peak RSS in that install", series{first.peakMiB}, " MiB", 300)
	out.state(fmt.Sprintf("A deletion in that install, with %.0f Services still to plan", first.backlog), series{milliseconds(first.freshChange)}, " ms", noTarget)
}

// benchDense puts every Service in one namespace, with one more that selects all
// their pods by the label they share, which makes it everyone's neighbour.
func benchDense(ctx context.Context, s size, out *report) error {
	return withSites(ctx, fixture{services: s.denseServices, perNamespace: s.denseServices, podsEach: 3}, func(tenth, whole *site) error {
		for _, site := range []*site{tenth, whole} {
			if err := site.addUmbrella(ctx); err != nil {
				return err
			}
			if _, err := site.enroll(ctx, checkout); err != nil {
				return err
			}
		}
		for range rounds {
			if err := errors.Join(tenth.restart(ctx, s.podEvents), whole.restart(ctx, s.podEvents)); err != nil {
				return err
			}
		}
		out.compare(fmt.Sprintf("CPU per pod event, %d Services with a common label in one namespace", whole.services),
			whole.cpuPerEvent, fmt.Sprint(tenth.services), tenth.cpuPerEvent, " µs", 2)
		return nil
	})
}

func (s *site) addUmbrella(ctx context.Context) error {
	umbrella := kit.Service("shop", "app.kubernetes.io/instance=shop")
	umbrella.Namespace = s.namespace(0)
	const perSlice = 100 // as the EndpointSlice controller fills them
	for first := 0; first < s.pods(); first += perSlice {
		if err := s.store(ctx, s.slice(umbrella.Name, first, min(perSlice, s.pods()-first))); err != nil {
			return err
		}
	}
	return s.Client.Create(ctx, umbrella)
}

// withSites runs two control planes at once, so that measurements can alternate.
func withSites(ctx context.Context, f fixture, use func(tenth, whole *site) error) error {
	whole, err := newSite(ctx, f)
	if err != nil {
		return err
	}
	defer whole.Stop()
	f.services /= 10
	tenth, err := newSite(ctx, f)
	if err != nil {
		return err
	}
	defer tenth.Stop()
	return use(tenth, whole)
}

func (s *site) stockPeak(ctx context.Context) (float64, error) {
	stock, err := s.runYardstick("stock-cache", s.Kubeconfig)
	if err != nil {
		return 0, err
	}
	defer stock.Kill()
	if err := awaitLine(ctx, stock, "synced"); err != nil {
		return 0, err
	}
	return peakMiB(stock.PID())
}

// awaitLine waits for a yardstick to print something, or to end.
func awaitLine(ctx context.Context, yardstick *cluster.Process, line string) error {
	return poll(ctx, time.Second/4, "a cache to be "+line, func() error {
		if yardstick.Running() && len(yardstick.LogLines(line)) == 0 {
			return errors.New("it is still filling")
		}
		return nil
	})
}
