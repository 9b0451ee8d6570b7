package uninstall

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/printable"
)

const (
	// settle is for the API servers to notice that admission objects are gone.
	// If it was too short, the next pass makes up for it.
	settle = time.Second
	// maxFruitlessPasses is how many passes in a row may leave no less to do.
	maxFruitlessPasses = 5
	parallelWrites     = 16
	progressInterval   = 2 * time.Second
	failuresShown      = 5
)

// chore is what one object needs.
type chore struct {
	subject string
	do      func(context.Context) error
}

// sweep cleans up until a pass over the cluster finds nothing to do. Accepted
// writes prove too little: admission can put a mark straight back.
func (u *Uninstaller) sweep(ctx context.Context) error {
	var failures []error
	fewest, fruitless := math.MaxInt, 0
	for {
		if err := pause(ctx, settle); err != nil {
			return err
		}
		u.report("Looking for our pods and marks")
		pods, spared, err := u.podChores(ctx)
		if err != nil {
			return fmt.Errorf("looking for our pods: %w", err)
		}
		services, err := u.serviceChores(ctx)
		if err != nil {
			return fmt.Errorf("looking for marked Services: %w", err)
		}

		left := len(pods) + len(services)
		if left == 0 {
			if spared > 0 {
				u.report("Pods kept that run an image or a PodTemplate: %d", spared)
			}
			return nil
		}
		if fruitless++; left < fewest {
			fewest, fruitless = left, 0
		}
		if fruitless == maxFruitlessPasses {
			return giveUp(append(pods, services...), failures)
		}
		failures = append(u.doAll(ctx, "Pods deleted", pods), u.doAll(ctx, "Services unmarked", services)...)
	}
}

func giveUp(left []chore, failures []error) error {
	if len(failures) == 0 {
		return fmt.Errorf("marks or pods keep coming back (%d left, such as %s): is a controller running outside "+
			"the cluster, or are the marks in manifests that something applies?", len(left), left[0].subject)
	}
	return fmt.Errorf("could not clean up everything (%d left); remove the cause and uninstall again:\n%w",
		len(left), errors.Join(failures[:min(len(failures), failuresShown)]...))
}

// doAll goes on after a failure, so that one refusal strands no other Service.
func (u *Uninstaller) doAll(ctx context.Context, label string, chores []chore) (failures []error) {
	if len(chores) == 0 {
		return nil
	}
	var (
		group    errgroup.Group
		mu       sync.Mutex
		done     int
		reported = time.Now()
	)
	group.SetLimit(parallelWrites)
	for _, c := range chores {
		if ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			err := client.IgnoreNotFound(c.do(ctx))
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				failures = append(failures, fmt.Errorf("%s: %s", c.subject, printable.Line(err.Error(), 512)))
			} else {
				done++
			}
			if time.Since(reported) > progressInterval {
				reported = time.Now()
				u.report("%s: %d of %d", label, done, len(chores))
			}
			return nil
		})
	}
	_ = group.Wait() // The errors are in failures.
	u.report("%s: %d of %d", label, done, len(chores))
	return failures
}
