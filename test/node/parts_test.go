//go:build node

package node

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
)

// figures are a part's metrics, by unit.
type figures map[string]float64

func (f figures) addTimes(times timings) figures {
	for name, samples := range times {
		f[name+"-p50-s"] = times.median(name)
		for _, d := range samples {
			f[name+"-max-s"] = max(f[name+"-max-s"], d.Seconds())
		}
	}
	return f
}

// part lets a measurement run before its sub-benchmark does, since only one of those can run at a time.
// It is cleaned up as soon as it ends, and a failure counts for it alone.
type part struct {
	testing.TB
	name     string
	mutex    sync.Mutex
	failures []string
	cleanups []func()
}

func (p *part) Name() string { return p.name }

func (p *part) Errorf(format string, args ...any) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.failures = append(p.failures, fmt.Sprintf(format, args...))
}

func (p *part) Fatalf(format string, args ...any) {
	p.Errorf(format, args...)
	runtime.Goexit()
}

func (p *part) Fatal(args ...any) { p.Fatalf("%s", fmt.Sprint(args...)) }

func (p *part) Failed() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return len(p.failures) > 0
}

func (p *part) Cleanup(f func()) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.cleanups = append(p.cleanups, f)
}

func sideBySide(b *testing.B, measures map[string]func(testing.TB) figures) {
	var running sync.WaitGroup
	reports := map[string]func(*testing.B){}
	for name, measure := range measures {
		if !selected(b, name) {
			continue
		}
		p := &part{TB: b, name: name}
		var got figures
		running.Go(func() {
			defer func() {
				for _, cleanup := range slices.Backward(p.cleanups) {
					cleanup()
				}
			}()
			got = measure(p)
		})
		reports[name] = func(b *testing.B) {
			for unit, value := range got {
				b.ReportMetric(value, unit)
			}
			if p.Failed() {
				b.Errorf("%s\n%v", strings.Join(p.failures, "\n"), got) // A failed benchmark reports no metric.
			}
		}
	}
	running.Wait()
	for _, name := range slices.Sorted(maps.Keys(reports)) {
		b.Run(name, once(reports[name]))
	}
}

func all(work ...func()) {
	var running sync.WaitGroup
	for _, f := range work {
		running.Go(f)
	}
	running.Wait()
}
