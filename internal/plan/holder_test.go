package plan

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func retiredAt(at time.Time) podOption { return func(p *state.Pod) { p.Holder().Retired = at } }

func refusedWith(message string) state.Record {
	return asleep("web", "app=web", counting(1), func(d *appsv1.Deployment) {
		d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: message}}
	})
}

func overQuota(figures string) state.Record {
	return refusedWith(`pods "web-1" is forbidden: exceeded quota: team, ` + figures)
}

func TestWhichHoldersANamespaceHas(t *testing.T) {
	service, old := web(onDemand), named("servicepods-holder-0-0123456789-0")
	failing := func(p *state.Pod) { p.Ready, p.Own.Trouble = false, "ImagePullBackOff" }
	for _, tc := range []struct {
		name   string
		around records
		// want has each verb, with the number and the serial of its holder, and any reason.
		want string
	}{
		{"no Service under OnDemand", records{web()}, ""},
		{"many", append(twins(40, onDemand), service), "Create 0-0"},
		{"awake", append(endpointsOf(pod(ready)), service, holder(0, 0)), ""},
		{"only a restricted one", records{web(onDemand, restricted), holder(0, 0)}, "Delete 0-0 NotNeeded"},
		{"the last is deleted", records{web(onDemand, deleted), holder(0, 0)}, "Delete 0-0 NotNeeded"},
		{"headless ones clash", records{web(onDemand, isHeadless), other("db", "app=db", onDemand, isHeadless), holder(0, 0)}, "Create 1-0"},
		{"and no longer", records{web(onDemand, isHeadless), holder(0, 0), holder(1, 0)}, "Delete 1-0 NotNeeded"},
		{"it is evicted", records{service, holder(0, 0, unready, terminating)}, "Create 0-1"},
		{"it is unready", records{service, holder(0, 0, unready)}, ""},
		{"it has failed", records{service, holder(0, 0, unready, finished)}, "Delete 0-0 Finished"},
		{"there are two", records{service, holder(0, 0), holder(0, 1)}, "Retire 0-1 OutOfDate"},
		{"and neither is ready", records{service, holder(0, 0, unready), holder(0, 1, unready)}, "Retire 0-1 OutOfDate"},

		{"an upgrade", records{service, holder(0, 0, old)}, "Create 0-0"},
		{"until the new one is ready", records{service, holder(0, 0, old), holder(0, 0, unready)}, ""},
		{"and then", records{service, holder(0, 0, old), holder(0, 0)}, "Retire 0-0 OutOfDate"},
		{"while the old one relays", records{service, holder(0, 0, old, retiredAt(deletion.Add(-23*time.Hour))), holder(0, 0)}, ""},
		{"until it has finished", records{service, holder(0, 0, old, retiredAt(deletion), unready, finished), holder(0, 0)}, "Delete 0-0 OutOfDate"},
		{"or a day has passed", records{service, holder(0, 0, old, retiredAt(deletion.Add(-24*time.Hour))), holder(0, 0)}, "Delete 0-0 OutOfDate"},
		{"from one that never ran", records{service, holder(0, 0, old, failing)}, "Delete 0-0 OutOfDate, Create 0-0"},
		{"a rollback", records{service, holder(0, 0, retiredAt(deletion)), holder(0, 0, old)}, "Create 0-1"},

		{"a quota of one pod", records{service, holder(0, 0), overQuota("requested: pods=1, used: pods=1, limited: pods=1")}, "Delete 0-0 WorkloadBlocked"},
		{"until the pod exists", records{service, overQuota("requested: pods=1, used: pods=1, limited: pods=1")}, ""},
		{"of memory", records{service, holder(0, 0), overQuota("requested: limits.memory=1Gi, used: limits.memory=256Mi, limited: limits.memory=1Gi")}, "Delete 0-0 WorkloadBlocked"},
		{"that is too small anyway", records{service, holder(0, 0), overQuota("requested: pods=1,requests.cpu=2, used: pods=1,requests.cpu=5m, limited: pods=1,requests.cpu=1")}, ""},
		{"of something else", records{service, holder(0, 0), overQuota("requested: requests.nvidia.com/gpu=1, used: requests.nvidia.com/gpu=1, limited: requests.nvidia.com/gpu=1")}, ""},
		{"another refusal", records{service, holder(0, 0), refusedWith("violates PodSecurity")}, ""},
		{"a Service has yielded", records{web(onDemand, func(s *state.Service) { s.Yielded = "db" }), database(1, nil), holder(0, 0)}, "Delete 0-0 WorkloadBlocked"},
		{"under an earlier policy", records{web(onDemand, func(s *state.Service) { s.Yielded = "db" }), refusedWith("no"), holder(0, 0)}, ""},
		{"a budget would count it", records{service, holder(0, 0), budget("")}, "Delete 0-0 DisruptionBudget"},
	} {
		var got []string
		for _, a := range waker.Plan(index(append(tc.around, namespace(marks.Choices{}))...), holdersKey("shop"), past{}.moment()).Actions {
			key, _ := a.Object()
			parts := strings.Split(key.Name, "-")
			got = append(got, strings.TrimSpace(string(a.Verb)+" "+parts[2]+"-"+parts[4]+" "+string(a.Reason)))
		}
		if got := strings.Join(got, ", "); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestTheHolderMakesWayForASilentSetForAMinute(t *testing.T) {
	for lasted, want := range map[time.Duration]bool{9 * time.Second: false, believedAfter: true, believedAfter + holderTrial: false} {
		if got := planAfter(waker, index(database(1, nil), holder(0, 0)), web(onDemand), past{lasted: lasted}).Conditions.Yielded != ""; got != want {
			t.Errorf("after %s, it has yielded: %t", lasted, got)
		}
	}
}

func TestNoSelectorReachesTheHolder(t *testing.T) {
	ix := index(holder(0, 0))
	if got := fates(waker.Preview(ix, other("theirs", marks.Holder+"=true", deleting(marks.All), deleted))); got != "" {
		t.Errorf("got %q", got)
	}
}
