package main

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// paceCollections keeps garbage in proportion to the work, not to the cache. The heap
// is nearly all long-lived records, and the default would let it grow to twice their size.
func paceCollections(ctx context.Context) {
	const (
		garbage                   = 20 << 20
		leastPercent, mostPercent = 10, 50
	)
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	current := 0
	wait.UntilWithContext(ctx, func(context.Context) {
		metrics.Read(live)
		// Setting it stops the world, so that is left for a change.
		if percent := int(min(max(100*garbage/(live[0].Value.Uint64()+1), leastPercent), mostPercent)); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}, time.Second)
}
