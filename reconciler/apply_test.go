package reconciler

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/utils/clock"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// The clock is synctest's, so a pass takes just as long as the jobs that it waits for.
func TestHowAPassRunsItsJobs(t *testing.T) {
	const jobs, quick, hung = 2 * jobsAtOnce, time.Millisecond, time.Minute
	for name, tc := range map[string]struct {
		backlog    bool
		each, want time.Duration
	}{
		"a few at a time":             {each: quick, want: 2 * quick},
		"the backlog one by one":      {backlog: true, each: quick, want: jobs * quick},
		"leaving those that hang":     {each: hung, want: passTime},
		"leaving a backlog that does": {backlog: true, each: hung, want: passTime},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newReconciler(&plan.Planner{}, &state.Cluster{}, nil, nil, clock.RealClock{})
			r.enqueue = func(string) {}
			r.spawn = func(job func()) { time.AfterFunc(tc.each, job) }
			all := make([]*job, jobs)
			for i := range all {
				all[i] = &job{item: item{key: state.Key{Kind: state.KindService, Name: fmt.Sprint(i)}, backlog: tc.backlog}}
			}
			start := time.Now()
			r.apply(t.Context(), r.namespaces.get("shop"), all)
			if took := time.Since(start); took != tc.want {
				t.Errorf("%s: the pass took %s, want %s", name, took, tc.want)
			}
		})
	}
}
