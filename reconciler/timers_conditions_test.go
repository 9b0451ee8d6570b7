package reconciler

import (
	"testing"
	"time"

	"servicepods.io/servicepods/internal/plan"
)

func TestPassingConditionsGiveWayForALimitedTime(t *testing.T) {
	began := time.Unix(1000, 0)
	for _, tc := range []struct {
		waited   time.Duration
		creating bool
		// due counts from began, and is 0 for now.
		due time.Duration
	}{
		{0, false, time.Second},
		{time.Second, false, 0},
		{time.Second, true, 2 * time.Second},
		{16 * time.Second, true, 30 * time.Second},
		{16 * time.Second, false, 0},
		{30 * time.Second, true, 0},
	} {
		timer, now := conditionTimer{passingSince: began}, began.Add(tc.waited)
		var got time.Duration
		if at := timer.dueAt(plan.Conditions{}, tc.creating, now); at.After(now) {
			got = at.Sub(began)
		}
		if got != tc.due {
			t.Errorf("%+v: due after %s", tc, got)
		}
	}
	if at := (&conditionTimer{}).dueAt(plan.Conditions{}, true, began); at.After(began) {
		t.Errorf("conditions that are not passing wait until %s", at)
	}
}
