package uninstall

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/printable"
)

const (
	// passInterval is for the API servers to notice that admission objects are gone.
	// If it was too short, the next pass makes up for it.
	passInterval = time.Second
	// maxStalledPasses is how many passes in a row may leave no less to do.
	maxStalledPasses = 5
	// A reconciler that still runs backs off from what we keep undoing, so after more
	// than usualPasses one empty pass proves nothing: quietPasses in a row must.
	usualPasses      = 2
	quietPasses      = 10
	parallelWrites   = 16
	progressInterval = 2 * time.Second
	failuresShown    = 5
)

// removal deletes one pod, or takes our marks off one Service or pod.
type removal struct {
	subject string
	do      func(context.Context) error
}

func removalsOf[T any](subjects []T, remove func(T) removal) []removal {
	removals := make([]removal, len(subjects))
	for i, subject := range subjects {
		removals[i] = remove(subject)
	}
	return removals
}

// cleanUp repeats until a pass over the cluster finds nothing to do. Accepted
// writes prove too little: admission can put a mark straight back.
func (u *Uninstaller) cleanUp(ctx context.Context) error {
	var failures []error
	fewest, stalled := math.MaxInt, 0
	busy, quiet := 0, 0
	for {
		if err := pause(ctx, passInterval); err != nil {
			return err
		}
		if quiet == 0 {
			u.report("Looking for our pods and marks")
		}
		found, err := u.findLeftovers(ctx)
		if err != nil {
			return err
		}
		pods, services, schedules := removalsOf(found.pods, u.deletePod), removalsOf(found.services, u.unmark), removalsOf(found.scheduled, u.unschedule)

		left := len(pods) + len(services) + len(schedules)
		if left == 0 {
			quiet++
			if busy > usualPasses && quiet < quietPasses {
				continue
			}
			if len(found.kept) > 0 {
				u.report("Pods kept that run an image or a PodTemplate: %d", len(found.kept))
			}
			return nil
		}
		if quiet > 0 {
			return giveUp(slices.Concat(services, pods, schedules), nil)
		}
		busy++
		stalled++
		if left < fewest {
			fewest, stalled = left, 0
		}
		if stalled == maxStalledPasses {
			return giveUp(slices.Concat(pods, services, schedules), failures)
		}
		failures = slices.Concat(
			u.removeAll(ctx, "Pods deleted", pods),
			u.removeAll(ctx, "Services unmarked", services),
			u.removeAll(ctx, "Scheduled deletions cancelled", schedules),
		)
	}
}

func giveUp(left []removal, failures []error) error {
	if len(failures) == 0 {
		return fmt.Errorf("marks or pods keep coming back (%d left, such as %s): is a controller running outside "+
			"the cluster, or are the marks in manifests that something applies?", len(left), left[0].subject)
	}
	return fmt.Errorf("could not clean up everything (%d left); remove the cause and uninstall again:\n%w",
		len(left), errors.Join(failures[:min(len(failures), failuresShown)]...))
}

// removeAll goes on after a failure, so that one refusal strands no other Service.
func (u *Uninstaller) removeAll(ctx context.Context, label string, removals []removal) (failures []error) {
	if len(removals) == 0 {
		return nil
	}
	var (
		group    errgroup.Group
		mu       sync.Mutex
		done     int
		reported = time.Now()
	)
	group.SetLimit(parallelWrites)
	for _, r := range removals {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			err := client.IgnoreNotFound(r.do(ctx))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %s", r.subject, printable.Line(err.Error(), 512)))
			} else {
				done++
			}
			if time.Since(reported) > progressInterval {
				reported = time.Now()
				u.report("%s: %d of %d", label, done, len(removals))
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	u.report("%s: %d of %d", label, done, len(removals))
	return failures
}
