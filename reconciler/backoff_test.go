package reconciler

import (
	"slices"
	"testing"
	"time"
)

func TestBackoffDoublesToItsLimitAndForgets(t *testing.T) {
	var b backoff
	var got []time.Duration
	now := epoch
	for _, calm := range []time.Duration{0, 0, 0, 0, 0, time.Minute} {
		now = now.Add(b.delay + calm)
		b.extend(doubling{first: time.Second, limit: 5 * time.Second}, now)
		got = append(got, b.until.Sub(now)/time.Second)
	}
	if want := []time.Duration{1, 2, 4, 5, 5, 1}; !slices.Equal(got, want) {
		t.Errorf("got %d, want %d", got, want)
	}
}

func TestHowLongARepairWaits(t *testing.T) {
	var r repair[string]
	now := epoch
	for i, step := range []struct {
		// lasted is how long the last write stood.
		lasted time.Duration
		value  string
		want   time.Duration
	}{
		{0, "a", 0},
		{0, "a", 0},
		{0, "a", time.Second},
		{time.Second, "a", 2 * time.Second},
		{repairHolds, "a", 4 * time.Second},
		{repairHolds + time.Second, "a", 0},
		{0, "a", time.Second},
		{0, "b", 0},
		{0, "b", 0},
	} {
		now = now.Add(step.lasted)
		for range 3 { // every event brings another reconcile
			r.noteNeeded(step.value, now)
		}
		wait := max(0, r.notBefore(step.value).Sub(now))
		if wait != step.want {
			t.Errorf("write %d waits %s, want %s", i+1, wait, step.want)
		}
		now = now.Add(wait)
		r.noteWritten(step.value, now)
	}
}
