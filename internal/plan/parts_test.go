package plan

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"servicepods.io/servicepods/internal/marks"
)

func TestThePartsOfAWake(t *testing.T) {
	marked, woken := appAnnotated(marks.Asleep, night.String()), appAnnotated(marks.Woken, night.String())
	readyPods := func(n int32) appOption { return func(d *appsv1.Deployment) { d.Status.ReadyReplicas = n } }
	for _, tc := range []struct {
		name         string
		around       records
		ready, total int
	}{
		{"no workload", nil, 0, 0},
		{"its own, which someone else stopped", records{asleep("web", "app=web"), asleep("api", "app=api")}, 0, 1},
		{"all that sleeps, but for a CronJob", records{slept("web"), slept("api"), cron(true, map[string]string{marks.Asleep: "{}"})}, 0, 2},
		{"pods that are being stopped", records{slept("web", readyPods(2))}, 0, 1},
		{"between the writes of a wake", records{slept("web"), running("api", marked)}, 1, 2},
		{"after them", records{running("web", woken, readyPods(0)), running("api", woken), running("worker", woken, readyPods(1))}, 2, 3},
		{"not what stayed up", records{slept("web"), running("tunnel")}, 0, 1},
		{"not what someone has stopped since", records{slept("web"), asleep("api", "app=api", woken)}, 0, 1},
	} {
		held, _ := waker.Held(index(append(tc.around, wakeable, web())...), "web")
		if ready, total := held.Parts(); ready != tc.ready || total != tc.total {
			t.Errorf("%s: got %d of %d, want %d of %d", tc.name, ready, total, tc.ready, tc.total)
		}
	}
}
