// Command bench measures servicepods beside its yardsticks, on a real control
// plane with the shipped manifests, and prints a Markdown table. It needs Linux,
// for /proc. docs/performance.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// rounds is how often every measurement is repeated, to show its spread.
const rounds = 3

// size is how much each benchmark does.
type size struct {
	// requests, lifecycles and podEvents are the samples in one round.
	requests, lifecycles, podEvents int
	burst                           int
	// services and denseServices are the larger of two clusters; the smaller has a tenth.
	services, denseServices int
	// probes is the adds, and the deletes, in one round beside a troubled namespace.
	probes int
	// ports is for each of two Services. The rest are the Services in one namespace.
	ports, hanging, refused, queued, budgets int
	// crowd Services share a selector. teardown Services are deleted, beside a quarter as many.
	crowd, teardown int
}

var (
	small = size{
		requests: 60, lifecycles: 10, podEvents: 1000, burst: 100, services: 1000, denseServices: 500,
		probes: 3, ports: 625, hanging: 25, refused: 100, queued: 200, budgets: 50, crowd: 200, teardown: 80,
	}
	full = size{
		requests: 600, lifecycles: 60, podEvents: 10000, burst: 1000, services: 10000, denseServices: 5000,
		probes: 7, ports: 2500, hanging: 100, refused: 400, queued: 800, budgets: 200, crowd: 2000, teardown: 800,
	}
)

type benchmark func(context.Context, size, *report) error

var benchmarks = map[string]benchmark{
	"admission": benchAdmission,
	"lifecycle": benchLifecycle,
	"writes":    benchStatusWrites,
	"scale":     benchScale,
	"dense":     benchDense,
	"fairness":  benchFairness,
	"crowd":     benchCrowd,
	"teardown":  benchTeardown,
}

func main() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	if len(os.Args) > 1 && yardsticks[os.Args[1]] != nil {
		return yardsticks[os.Args[1]](ctx, os.Args[2:])
	}
	isFull := flag.Bool("full", false, "run at Kubernetes' own limits, which takes about 20 GiB of memory")
	only := flag.String("only", "", "run only these, separated by commas: "+strings.Join(slices.Sorted(maps.Keys(benchmarks)), ", "))
	beside := flag.String("beside", "", "measure only what a change must not make worse, beside this commit; that leaves out crowd and writes")
	flag.Parse()
	available := benchmarks
	if *beside != "" {
		earlier, err := buildAt(ctx, *beside)
		if err != nil {
			return err
		}
		available = comparison{earlier}.benchmarks()
	}
	names := slices.Sorted(maps.Keys(available))
	if *only != "" {
		names = strings.Split(*only, ",")
	}
	if i := slices.IndexFunc(names, func(name string) bool { return available[name] == nil }); i >= 0 {
		return fmt.Errorf("there is no benchmark %q; see -help", names[i])
	}
	if runtime.GOOS != "linux" {
		return fmt.Errorf("the benchmarks read /proc, which %s lacks", runtime.GOOS)
	}
	chosen := small
	if *isFull {
		chosen = full
	}

	var r report
	defer r.print(os.Stdout)
	if !*isFull {
		r.note = "This is the small size. The targets are set for the full one."
	}
	for _, name := range names {
		progress("%s", name)
		start := time.Now()
		if err := available[name](ctx, chosen, &r); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		progress("%s took %s", name, time.Since(start).Round(time.Second))
	}
	return nil
}

func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, "bench: "+format+"\n", args...) }
