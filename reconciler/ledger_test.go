package reconciler

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

var (
	epoch = time.Unix(1000, 0)
	web   = &state.Service{Namespace: "shop", Name: "web", UID: "web", ResourceVersion: "1"}
)

func creation(service *state.Service, missingSince time.Time) plan.Action {
	return plan.Action{Verb: plan.Create, Service: service, MissingSince: missingSince, NewPod: &plan.NewPod{
		Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: service.Namespace, Name: service.Name + "-pod"}},
	}}
}

func deletion(reason plan.Reason, uid types.UID, version string) plan.Action {
	pod := &state.Pod{Namespace: "shop", Name: "web-pod", UID: uid, ResourceVersion: version}
	return plan.Action{Verb: plan.Delete, Why: plan.Why{Reason: reason}, Target: plan.Target{Pod: pod}, Service: web, Ours: true}
}

// join is for a slice that is missing, or else for one that has this version.
func join(holder types.UID, missingSince time.Time, version string) plan.Action {
	a := plan.Action{Verb: plan.Join, Service: web, MissingSince: missingSince, NewSlice: &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-holder-ipv4", OwnerReferences: []metav1.OwnerReference{{UID: holder}}},
	}}
	if version != "" {
		a.Slice = &state.Slice{Namespace: "shop", Name: "web-holder-ipv4", Join: &state.Join{UID: "slice", ResourceVersion: version}}
	}
	return a
}

func unjoin(version string) plan.Action {
	return plan.Action{Verb: plan.Unjoin, Service: web, Slice: join("", epoch, version).Slice}
}

// waits attempts an action n times, each as soon as the ledger allows, and returns how long each had to wait.
func waits(n int, action func(i int, now time.Time) plan.Action, answer func(plan.Action) []outcome) (all []time.Duration) {
	l, now := ledger{entries: map[write]*entry{}}, epoch
	for i := range n {
		needed, actions := now, plan.Actions{action(i, now)}
		for {
			l.noteNeeded(actions, now)
			due, next := l.due(actions, now)
			if len(due) > 0 {
				break
			}
			now = next
		}
		all = append(all, now.Sub(needed))
		l.record(answer(actions[0]), now)
		now = now.Add(time.Millisecond)
	}
	return all
}

func TestHowLongAWriteWaits(t *testing.T) {
	const s, ms = time.Second, time.Millisecond
	answering := func(r result, refusal string, then ...plan.Action) func(plan.Action) []outcome {
		return func(a plan.Action) []outcome {
			outcomes := []outcome{{a, r, refusal}}
			for _, next := range then {
				outcomes = append(outcomes, outcome{action: next, result: accepted})
			}
			return outcomes
		}
	}
	missingAgain := func(_ int, now time.Time) plan.Action { return creation(web, now) }
	stillMissing := func(int, time.Time) plan.Action { return creation(web, epoch) }
	sliceMissingAgain := func(_ int, now time.Time) plan.Action { return join("holder", now, "") }
	for name, tc := range map[string]struct {
		action func(int, time.Time) plan.Action
		answer func(plan.Action) []outcome
		want   []time.Duration
	}{
		"a refused pod":                    {stillMissing, answering(failed, "quota"), []time.Duration{0, s - ms, 2*s - ms, 4*s - ms}},
		"a pod that keeps being deleted":   {missingAgain, answering(accepted, ""), []time.Duration{0, 0, s, 2 * s}},
		"one that we withdraw ourselves":   {missingAgain, answering(accepted, "", deletion(plan.NotNeeded, "", "")), []time.Duration{0, 0, 0, 0}},
		"one whose owner keeps going":      {missingAgain, answering(accepted, "", deletion(plan.Ownerless, "", "")), []time.Duration{0, 0, s, 2 * s}},
		"one that the cache does not see":  {stillMissing, answering(superseded, ""), []time.Duration{0, 3263 * ms, 3263 * ms}},
		"a refused slice":                  {sliceMissingAgain, answering(failed, "no"), []time.Duration{0, 49 * ms, 99 * ms, 199 * ms}},
		"a slice that keeps being deleted": {sliceMissingAgain, answering(accepted, ""), []time.Duration{0, 0, s, 2 * s}},
		"a sleep after each wake":          {sliceMissingAgain, answering(accepted, "", unjoin("1")), []time.Duration{0, 0, 0, 0}},
		"a slice that goes with each holder": {
			func(_ int, now time.Time) plan.Action { return join(types.UID(now.String()), now, "") },
			answering(accepted, ""), []time.Duration{0, 0, 0, 0},
		},
		"a slice that follows its Service's ports": {
			func(_ int, now time.Time) plan.Action { return join("holder", epoch, now.String()) },
			answering(accepted, ""), []time.Duration{0, 0, 0, 0},
		},
		"a refused holder, until a Service waits for it": {
			func(i int, _ time.Time) plan.Action {
				a := creation(web, epoch)
				a.Service, a.NewPod.Awaited = nil, i >= 3
				return a
			},
			answering(failed, "quota"), []time.Duration{0, s - ms, 2*s - ms, 0, s - ms},
		},
		"a pod that keeps finishing": {
			func(_ int, now time.Time) plan.Action { return deletion(plan.Finished, types.UID(now.String()), "1") },
			answering(accepted, ""), []time.Duration{s, 2 * s, 4 * s},
		},
		"a conflict, and then a new version": {
			func(_ int, now time.Time) plan.Action { return deletion(plan.NotNeeded, "pod", now.String()) },
			answering(superseded, ""), []time.Duration{0, 0, 0},
		},
	} {
		if got := waits(len(tc.want), tc.action, tc.answer); !slices.Equal(got, tc.want) {
			t.Errorf("%s: waited %v, want %v", name, got, tc.want)
		}
	}
}

func TestTheMarksWaitForADeletionThatIsHeldBack(t *testing.T) {
	for reason, wantMark := range map[plan.Reason]bool{plan.ServiceDeleted: false, plan.OutOfDate: true} {
		l, refused := ledger{entries: map[write]*entry{}}, deletion(reason, "pod", "1")
		l.record([]outcome{{refused, failed, "no"}}, epoch)
		due, next := l.due(plan.Actions{refused, {Verb: plan.Mark, Service: web}}, epoch)
		if due.Has(plan.Mark) != wantMark || due.Has(plan.Delete) || next.Sub(epoch) != targetRetries.first {
			t.Errorf("%s: %d actions are due, and the next in %s", reason, len(due), next.Sub(epoch))
		}
	}
}

func TestTheLedgerForgets(t *testing.T) {
	l := ledger{entries: map[write]*entry{}}
	l.record([]outcome{{deletion(plan.NotNeeded, "pod", "1"), accepted, ""}, {plan.Action{Verb: plan.Mark, Service: web}, failed, ""}}, epoch)
	for _, step := range []struct {
		after time.Duration
		left  int
	}{{time.Second, 2}, {2 * time.Minute, 1}, {time.Hour, 0}} {
		if l.record(nil, epoch.Add(step.after)); len(l.entries) != step.left {
			t.Errorf("after %s there are %d entries, want %d", step.after, len(l.entries), step.left)
		}
	}
}

func TestSlicesGoFirst(t *testing.T) {
	l, left := ledger{entries: map[write]*entry{}}, unjoin("1")
	l.record([]outcome{{left, failed, "no"}}, epoch)
	due, _ := l.due(plan.Actions{deletion(plan.ServiceDeleted, "pod", "1"), {Verb: plan.Mark, Service: web}, left, join("holder", epoch, "")}, epoch.Add(time.Minute))
	if len(due) != 4 || due[0].Verb != plan.Unjoin || due[1].Verb != plan.Join {
		t.Errorf("the order is %v", due)
	}
}

func TestARefusedDeletionGoesLast(t *testing.T) {
	l, refused, untried := ledger{entries: map[write]*entry{}}, deletion(plan.ServiceDeleted, "pod", "1"), deletion(plan.ServiceDeleted, "other", "1")
	untried.Pod.Name = "other"
	l.record([]outcome{{refused, failed, "no"}}, epoch)
	due, _ := l.due(plan.Actions{refused, untried, {Verb: plan.Mark, Service: web}}, epoch.Add(time.Minute))
	if len(due) != 3 || due[0].Pod != untried.Pod || due[1].Pod != refused.Pod {
		t.Errorf("the order is %v", due)
	}
}
