package reconciler

import (
	"testing"
	"time"
)

// A namespace stands for an endless line of Services, and asks whenever it may.
func TestHowTheCreateRateIsShared(t *testing.T) {
	const rate, seconds = 10, 30
	for name, tc := range map[string]struct {
		backlog []bool
		want    []int
	}{
		"one namespace has it all":    {[]bool{false}, []int{300}},
		"namespaces take turns":       {[]bool{false, false, false}, []int{100, 100, 100}},
		"a backlog alone has it all":  {[]bool{true}, []int{300}},
		"a backlog gives way to them": {[]bool{true, false, false}, []int{0, 150, 150}},
	} {
		limiter := newLimiter(rate)
		limiter.AllowN(epoch, rate) // the burst is spent
		shares, got := make([]turns, len(tc.want)), make([]int, len(tc.want))
		for now := epoch; !now.After(epoch.Add(seconds * time.Second)); now = now.Add(10 * time.Millisecond) {
			for i := range shares {
				shares[i].limiter = limiter
				for shares[i].onOffer(now) > 0 && shares[i].take(now, tc.backlog[i]) {
					got[i]++
				}
			}
		}
		for i, want := range tc.want {
			if got[i] < want-1 || got[i] > want+1 {
				t.Errorf("%s: got %v, want %v", name, got, tc.want)
			}
		}
	}
}
