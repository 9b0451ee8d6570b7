package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"servicepods.io/servicepods/test/toolchain"
)

// peakMiB returns the greatest RSS that a process has had.
func peakMiB(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kB float64
	_, err = fmt.Sscan(rest, &kB)
	return kB / 1024, err
}

// resetPeak lowers a process's peak to its present RSS, and returns that in MiB.
func resetPeak(pid int) (float64, error) {
	const resetHighWaterMark = "5" // see proc(5)
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetHighWaterMark), 0o200); err != nil {
		return 0, err
	}
	return peakMiB(pid)
}

// cpuTime adds up the scheduler's figures for each thread, which unlike
// /proc/PID/stat are not rounded to ticks.
func cpuTime(pid int) (time.Duration, error) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	if err != nil || len(threads) == 0 {
		return 0, fmt.Errorf("process %d has no schedstat in /proc", pid)
	}
	var total time.Duration
	for _, thread := range threads {
		stat, err := os.ReadFile(thread)
		if err != nil {
			return 0, err
		}
		running, _, _ := strings.Cut(string(stat), " ")
		ns, err := strconv.ParseInt(running, 10, 64)
		if err != nil {
			return 0, err
		}
		total += time.Duration(ns)
	}
	return total, nil
}

// awaitIdleCPU waits for a second in which a process has done next to nothing.
func awaitIdleCPU(ctx context.Context, pid int) error {
	var last time.Duration
	return poll(ctx, time.Second, "the process to be idle", func() error {
		total, err := cpuTime(pid)
		used := total - last
		if last = total; err == nil && used > 10*time.Millisecond {
			return fmt.Errorf("it used %s of CPU in a second", used)
		}
		return err
	})
}

// usage is what a control plane and its programs have used so far.
type usage struct {
	writes int64
	cpu    map[toolchain.Program]time.Duration
}

// usageAtRest waits for the cluster to be quiet, and then reads its usage.
func (r *rig) usageAtRest(ctx context.Context) (u usage, err error) {
	if err := r.awaitQuiet(ctx); err != nil {
		return u, err
	}
	u.cpu = map[toolchain.Program]time.Duration{}
	for program, process := range r.Processes() {
		if u.cpu[program], err = cpuTime(process.PID()); err != nil {
			return u, err
		}
	}
	u.writes, err = r.revision(ctx)
	return u, err
}

var profiles = flag.String("profiles", "", "a folder to write CPU profiles of the API server to")

// profile repeats work under the API server's profiler, if -profiles asks for that.
func (r *rig) profile(ctx context.Context, name string, work func() error) error {
	if *profiles == "" {
		return nil
	}
	const period = 15 * time.Second
	var load errgroup.Group
	load.Go(func() (err error) {
		for end := time.Now().Add(period); err == nil && time.Now().Before(end); {
			err = work()
		}
		return err
	})
	samples, err := r.Clientset.RESTClient().Get().AbsPath("/debug/pprof/profile").Param("seconds", fmt.Sprint(period.Seconds())).DoRaw(ctx)
	if err := errors.Join(err, load.Wait(), os.MkdirAll(*profiles, 0o750)); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(*profiles, name+".pprof"), samples, 0o600)
}
