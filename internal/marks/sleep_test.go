package marks

import (
	"fmt"
	"testing"
)

func TestSleepAfter(t *testing.T) {
	const problem = ` is not a duration of 10s or more, such as 30m or 2h; the namespace stays awake]`
	for _, tc := range []struct {
		on          Place
		annotations map[string]string
		want        string
	}{
		{OnNamespace, map[string]string{SleepAfter: " 1h30m\n"}, "1h30m0s OnDemand []"},
		{OnNamespace, map[string]string{SleepAfter: "10s", CreationPolicyKey: "Never"}, "10s Never []"},
		{OnNamespace, map[string]string{SleepAfter: "9s"}, `0s  [servicepods.io/sleep-after: "9s"` + problem},
		{OnNamespace, map[string]string{SleepAfter: "30"}, `0s  [servicepods.io/sleep-after: "30"` + problem},
		{OnNamespace, map[string]string{SleepAfter: "1d"}, `0s  [servicepods.io/sleep-after: "1d"` + problem},
		{OnNamespace, map[string]string{"servicepods.io/sleepAfter": "1h"}, "0s  [annotation servicepods.io/sleepAfter has no effect: write the annotation servicepods.io/sleep-after]"},
		{OnService, map[string]string{SleepAfter: "1h"}, "0s  [annotation servicepods.io/sleep-after has no effect on a Service: put the annotation servicepods.io/sleep-after on a Namespace]"},
	} {
		c := ReadChoices(tc.on, nil, tc.annotations)
		if got := fmt.Sprintf("%s %s %v", c.SleepAfter, c.Creation, c.Problems); got != tc.want || c.Doubtful {
			t.Errorf("%v: got %s, want %s", tc.annotations, got, tc.want)
		}
	}
}
