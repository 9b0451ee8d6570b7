package plan

import (
	"strings"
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
	underAll := func(p *state.Pod) { p.Schedule.Policy = marks.All }
	under := func(policy marks.DeletionPolicy) state.Record { return namespace(marks.Choices{Deletion: policy}) }
	for _, tc := range []struct {
		name   string
		around records
		want   string
	}{
		{"nothing has changed", records{pod(usual)}, "delete DelayElapsed"},
		{"it has gained a label", records{pod(usual, labelled("app=web,v=2"))}, "delete DelayElapsed"},
		{"it is terminating", records{pod(usual, terminating)}, ""},
		{"a terminating Service selects it", records{pod(usual), other("api", "app=web", deleted)}, "delete DelayElapsed"},
		{"its own is still held", records{pod(usual), web(deleted)}, ""},
		{"its own is in doubt", records{pod(usual), other("web", "app=next", doubtful)}, "cancel MisspeltKey"},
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
		{"a budget selects it", records{pod(usual), budget("app=web")}, "cancel DisruptionBudget"},
		{"a budget selects others", records{pod(usual), budget("app=api")}, "delete DelayElapsed"},
		{"a budget, where the Service said All", records{pod(usual, underAll), budget("app=web")}, "delete DelayElapsed"},
		{"a budget, where 0.2.0 gave up an owned pod", records{pod(adopted, usual), budget("app=web")}, "delete DelayElapsed"},
		{"a budget, and the namespace turns from All", records{pod(scheduled(marks.All), underAll), budget("app=web")}, "cancel DisruptionBudget"},
		{"the namespace is in doubt", records{pod(usual, underAll), namespace(marks.Choices{Doubtful: true})}, "cancel MisspeltKey"},
		{"the change is unrecorded", records{pod(usual), web(selecting("app=next"))}, ""},
		{"so is the selector's removal", records{pod(usual), web(selecting(""))}, ""},
		{"it is unrecorded, and the pod is kept", records{pod(usual, kept), web(selecting("app=next"))}, "cancel Keep"},
		{"it is unrecorded, and the Service is deleted", records{pod(usual), web(selecting("app=next"), deleted)}, ""},
		{"and has been released", records{pod(usual), web(selecting("app=next"), deleted, func(s *state.Service) { s.Marks.Finalizer = false })}, "delete DelayElapsed"},
		{"it is recorded", records{pod(usual), other("web", "app=next")}, "delete DelayElapsed"},
		{"it is recorded, and had no delay", records{pod(usual, func(p *state.Pod) { p.Schedule.Undelayed = true }), other("web", "app=next")}, "delete SelectorChanged"},
		{"a later change is unrecorded", records{pod(usual), other("web", "app=next", selecting("app=last"))}, "delete DelayElapsed"},
		{"another Service's change is unrecorded", records{pod(usual), other("api", "app=web", selecting("app=next"))}, "delete DelayElapsed"},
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

func TestWhatAnUnrecordedChangeTakesBack(t *testing.T) {
	changed, usual, scaling := selecting("app=next"), pod(scheduled(marks.ScaleDown)), app(appScheduledBy("servicepods"))
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		want    string
	}{
		{"nothing is spared", web(changed), records{usual, scaling}, ""},
		{"0.2.0 has swept it", web(changed, swept), records{usual, scaling}, ""},
		{"the selector changes on to a typo", web(selecting("app=wbe")), records{usual, scaling}, "CancelScaleDown Typo, Cancel Typo"},
		{"the policy turns to Created", web(changed, deleting(marks.Created)), records{usual, scaling}, "CancelScaleDown PolicyChanged, Cancel PolicyCreated"},
		{"it turns to Unowned", web(changed, deleting(marks.Unowned)), records{usual, scaling}, "CancelScaleDown PolicyChanged"},
		{"the Service is in doubt", web(changed, doubtful), records{usual}, "Cancel MisspeltKey"},
		{"it opts out", web(changed, optedOut), records{usual, scaling}, "CancelScaleDown OptedOut, Cancel OptedOut"},
		{"it is deleted", web(changed, deleted), records{usual, scaling}, ""},
		{"it is orphaned", web(changed, orphaning), records{usual, scaling}, "CancelScaleDown Orphaned, Cancel Orphaned"},
		{"a held deletion turns into an orphaning", web(orphaning), records{usual, scaling}, "CancelScaleDown Orphaned, Cancel Orphaned"},
		{"a held deletion opts out", web(deleted, optedOut), records{usual}, "Cancel OptedOut"},
		{"another Service scheduled them", other("api", "app=web", changed, optedOut), records{usual, scaling}, ""},
		{"the change is recorded", other("web", "app=next", optedOut), records{usual, scaling}, ""},
	} {
		p := planAfter(downscaler, index(tc.around...), tc.service, past{})
		var got []string
		for _, a := range p.Actions.With(Cancel) {
			verb := string(a.Verb)
			if a.Workload != nil {
				verb = a.WorkloadVerb()
			}
			got = append(got, verb+" "+string(a.Reason))
			if !a.HoldsUpMark() {
				t.Errorf("%s: the marks may move on before %s is saved", tc.name, a.Name())
			}
		}
		if strings.Join(got, ", ") != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestASelectorChangeOnlySchedulesEvenWithNoDelay(t *testing.T) {
	actions := planAfter(downscaler, index(pod(), app()), web(selecting("app=next")), past{}).Actions.Where(Action.IsAboutOthers)
	if len(actions) != 2 {
		t.Fatalf("got %+v", actions)
	}
	for _, a := range actions {
		if a.Verb != Schedule || !a.NewSchedule.Undelayed || !a.NewSchedule.Time.Equal(deletion) || !a.HoldsUpMark() {
			t.Errorf("%s: got %s with %v", a.Name(), a.Verb, a.NewSchedule)
		}
	}
}
