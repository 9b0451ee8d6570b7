package plan

import (
	"testing"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func delayed(d time.Duration) serviceOption {
	return func(s *state.Service) { s.Choices.Delay = marks.Delay{Set: true, Duration: d} }
}

// scheduled annotates the pod as it is so far, under a namespace's policy.
func scheduled(policy marks.DeletionPolicy) podOption {
	return func(p *state.Pod) {
		p.Schedule = &marks.Schedule{Time: time.Unix(2000, 0), Service: "web", Selector: "app=web", Pod: p.UID, Owner: p.Owner.UID(), NamespacePolicy: policy}
	}
}

func TestWhatBecomesOfAScheduledPod(t *testing.T) {
	usual := scheduled(marks.Unowned)
	adopted := func(p *state.Pod) { p.Owner = state.NewOwner("ReplicaSet", "", "uid-rs") }
	under := func(policy marks.DeletionPolicy) state.Record { return namespace(marks.Choices{Deletion: policy}) }
	for _, tc := range []struct {
		name   string
		around records
		want   string
	}{
		{"nothing has changed", records{pod(usual)}, "delete DelayElapsed"},
		{"it has gained a label", records{pod(usual, labelled("app=web,v=2"))}, "delete DelayElapsed"},
		{"it is terminating", records{pod(usual, terminating)}, ""},
		{"a terminating Service selects it", records{pod(usual), web(deleted)}, "delete DelayElapsed"},
		{"a living Service selects it", records{pod(usual), web(optedOut)}, "cancel SelectedByOtherService"},
		{"it has stopped matching", records{pod(usual, labelled("app=next"))}, "cancel NoLongerSelected"},
		{"it has gained a keep mark", records{pod(usual, kept)}, "cancel Keep"},
		{"it has gained an owner", records{pod(usual, adopted)}, "cancel OwnerChanged"},
		{"it has lost its owner", records{pod(adopted, usual, ownerless)}, "cancel OwnerChanged"},
		{"it has the owner that it had", records{pod(adopted, usual)}, "delete DelayElapsed"},
		{"the namespace opts out", records{pod(usual), namespace(marks.Choices{OptedOut: true})}, "cancel OptedOut"},
		{"the namespace is excluded", records{pod(usual, func(p *state.Pod) { p.Namespace = "kube-system" })}, "cancel NamespaceExcluded"},
		{"the namespace turns to Created", records{pod(usual), under(marks.Created)}, "cancel PolicyCreated"},
		{"its delay becomes unreadable", records{pod(usual), namespace(marks.Choices{Delay: marks.Delay{Set: true, Invalid: true}})}, "cancel PolicyCreated"},
		{"the Service overrode Created", records{pod(scheduled(marks.Created)), under(marks.Created)}, "delete DelayElapsed"},
		{"the namespace turns from All: an owned pod", records{pod(adopted, scheduled(marks.All))}, "cancel Owned"},
		{"the namespace turns from All: a bare pod", records{pod(scheduled(marks.All))}, "delete DelayElapsed"},
	} {
		if got := fates(Plan{Actions: unattached(planner, index(tc.around...))}); got != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestTheAnnotationOfADelayedDeletion(t *testing.T) {
	service, at := web(deleted, selecting("app=next")), past{}.moment()
	at.Now = time.Unix(1000, 1)
	got := shipped.Plan(index(pod(), service), service.Key(), at).Actions.With(Schedule)[0].NewSchedule.String()
	// Later releases must read this.
	const want = `{"time":"1970-01-01T00:17:41Z","service":"web","selector":"app=web","podUID":"uid-pod","namespacePolicy":"Unowned","policy":"Unowned"}`
	if got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
	annotations := map[string]string{marks.DeleteAfter: want}
	if marks.ReadSchedule(annotations, "uid-pod") == nil || marks.ReadSchedule(annotations, "uid-copy") != nil {
		t.Error("it must hold for the pod that it was written on, and for no copy")
	}
}

func TestWhichPodsHaveYetToBeAnnotated(t *testing.T) {
	usual := scheduled(marks.Unowned)
	for _, tc := range []struct {
		name  string
		pod   *state.Pod
		began int64
		want  int
	}{
		{"it has no annotation", pod(), 1000, 1},
		{"its time grants the whole delay", pod(usual), 1940, 0},
		{"its time is from an earlier sweep", pod(usual), 1941, 1},
		{"its annotation is about to be cancelled", pod(owned, func(p *state.Pod) { p.Owner = state.NewOwner(state.KindReplicaSet, "web", "rs") }, usual, ownerless), 1000, 1},
	} {
		at := past{}.moment()
		at.Now = time.Unix(tc.began, 0)
		if got := len(shipped.Plan(index(tc.pod, web(deleted)), web().Key(), at).Actions.With(Schedule)); got != tc.want {
			t.Errorf("%s: %d to annotate, want %d", tc.name, got, tc.want)
		}
	}
}
