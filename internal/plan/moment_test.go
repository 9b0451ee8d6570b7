package plan

import (
	"testing"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func TestWhenAnActionIsDue(t *testing.T) {
	const ms, s = time.Millisecond, time.Second
	// history has all the records at each time, counted from the first plan.
	type history []struct {
		at      time.Duration
		records records
	}
	changed, again := web(selecting("app=next")), web(selecting("app=last"))
	program := podOf(web(withImage))
	for _, tc := range []struct {
		name    string
		history history
		verb    Verb
		// due is 0 for an action that need not wait after the last plan.
		due time.Duration
	}{
		{"the create delay", history{{0, records{web()}}}, Create, 3 * s},
		{"it runs on through a plan", history{{0, records{web()}}, {2 * s, records{web()}}}, Create, 3 * s},
		{"and through a new spec", history{{0, records{web()}}, {2 * s, records{web(withImage)}}}, Create, 3 * s},
		{"a new selector restarts it", history{{0, records{web()}}, {2 * s, records{changed}}}, Create, 5 * s},
		{"so does a break in the need", history{{0, records{web()}}, {s, records{web(), pod()}}, {2 * s, records{web()}}}, Create, 5 * s},
		{"a deleted pod's name rests", history{{0, records{web(), podOf(web())}}, {9 * s, records{web()}}, {9100 * ms, records{web()}}}, Create, 9500 * ms},
		{"another name need not", history{{0, records{web(), podOf(web())}}, {9 * s, records{web(withImage)}}}, Create, 0},

		{"a new selector settles", history{{0, records{changed, pod()}}, {2 * s, records{changed, pod()}}}, Schedule, 3 * s},
		{"the marks wait for that", history{{0, records{changed}}}, Mark, 3 * s},
		{"so does our program", history{{0, records{web(withImage, selecting("app=next")), program}}}, Delete, 3 * s},
		{"our placeholder does not", history{{0, records{changed, podOf(web())}}}, Delete, 0},
		{"a second change starts afresh", history{{0, records{changed}}, {2 * s, records{again}}}, Mark, 5 * s},
		{"so does one that was taken back", history{{0, records{changed}}, {s, records{web()}}, {2 * s, records{changed}}}, Mark, 5 * s},
		{"a deletion ends the wait", history{{0, records{changed, pod()}}, {s, records{web(selecting("app=next"), deleted), pod()}}}, Delete, 0},
		{"an enrollment has none", history{{0, records{web(unmarked)}}}, Mark, 0},
	} {
		var p Plan
		at := past{}.moment()
		for _, step := range tc.history {
			at.Now, at.Facts = deletion.Add(step.at), p.Facts
			p = waker.Plan(index(step.records...), web().Key(), at)
		}
		actions := p.Actions.Where(func(a Action) bool { return a.Verb == tc.verb })
		if len(actions) != 1 {
			t.Errorf("%s: %d actions are a %s", tc.name, len(actions), tc.verb)
			continue
		}
		var got time.Duration
		if due := actions[0].NotBefore; due.After(at.Now) {
			got = due.Sub(deletion)
		}
		if got != tc.due {
			t.Errorf("%s: due after %s, want %s", tc.name, got, tc.due)
		}
	}
}

func TestAScheduledTargetIsDueAtItsStoredTime(t *testing.T) {
	for want, record := range map[int64]state.Record{2000: pod(scheduled(marks.ScaleDown)), 1000: app(appScheduledBy("servicepods"))} {
		if got := unattached(downscaler, index(record)); len(got) != 1 || got[0].NotBefore.Unix() != want || !got[0].Confirm {
			t.Errorf("%s: got %+v, want one confirmed action at %d", record.Key().Kind, got, want)
		}
	}
}

func wasCrashing(s *state.Service) {
	s.Serving = condition(Backing{false, Why{Reason: "CrashLooping"}})
}

func TestWhenAPlanChangesWithNoEvent(t *testing.T) {
	const s = time.Second
	set := statefulSet("app=web", "app=web")
	recovering := pod(ready, func(p *state.Pod) { p.Health = &state.Health{RecoversAt: deletion.Add(7 * s), Probation: 10 * s} })
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		lasted  time.Duration
		// recheck is 0 for never.
		recheck time.Duration
		serving Reason
	}{
		{"it is at rest", web(), serving(pod(ready)), 0, 0, ExistingPods},
		{"a StatefulSet has no pods", web(), records{set}, 0, 10 * s, "Starting"},
		{"it has had none for 9s", web(), records{set}, 9 * s, s, "Starting"},
		{"that is believed", web(), records{set}, 10 * s, 0, "PodsRefused"},
		{"a placeholder may be in its way", web(creating(marks.IfNoPods)), records{set}, 4 * s, 6 * s, "Starting"},
		{"a crash loop pauses", web(wasCrashing), serving(recovering), 0, 7 * s, "CrashLooping"},
	} {
		p := planAfter(planner, index(tc.around...), tc.service, past{lasted: tc.lasted})
		var got time.Duration
		if !p.Recheck.IsZero() {
			got = p.Recheck.Sub(deletion)
		}
		if got != tc.recheck || p.Conditions.Serving.Reason != tc.serving {
			t.Errorf("%s: %s, until %s; want %s, until %s", tc.name, p.Conditions.Serving.Reason, got, tc.serving, tc.recheck)
		}
	}
}

func TestAServiceAtRestLeavesNothingToRemember(t *testing.T) {
	ix, at := index(web()), past{}.moment()
	if at.Facts = planner.Plan(ix, web().Key(), at).Facts; len(at.Facts) == 0 {
		t.Fatal("the create delay is not timed")
	}
	if got := planner.Plan(index(append(serving(pod(ready)), web())...), web().Key(), at).Facts; got != nil {
		t.Errorf("got %v", got)
	}
}

func TestNoConditionVouchesForAStaleAnnotation(t *testing.T) {
	p := planAfter(planner, index(), web(selecting("app=next"), func(s *state.Service) { s.StaleOriginal = true }), past{})
	if p.Step != Advance || p.Actions.Has(SetConditions) {
		t.Errorf("got %+v, want the marks to go first", p.Actions)
	}
}

func TestAWaitThatANodeTimesEndsByEitherClock(t *testing.T) {
	const s = time.Second
	restarted := func(at time.Duration) records {
		return serving(pod(ready, func(p *state.Pod) { p.Health = &state.Health{RecoversAt: deletion.Add(at + 10*s), Probation: 10 * s} }))
	}
	waiting := func(since time.Duration) records {
		return records{pod(func(p *state.Pod) {
			p.Health = &state.Health{Fault: state.NotStarted, Sandbox: &state.SandboxWait{Since: deletion.Add(since), Needs: "Secret db"}}
		})}
	}
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		lasted  time.Duration
		serving Reason
		// recheck is 0 where it does not matter.
		recheck time.Duration
	}{
		{"a container restarted on a node that is ahead", web(wasCrashing), restarted(time.Hour), 4 * s, "CrashLooping", 6 * s},
		{"and has run for long enough", web(wasCrashing), restarted(time.Hour), 10 * s, ExistingPods, 0},
		{"a pod has waited for 45s", web(), waiting(-45 * s), 0, "Starting", 15 * s},
		{"for a minute, before we started", web(), waiting(-60 * s), 0, "Stuck", 0},
		{"for 45s on a node that is ahead", web(), waiting(time.Hour), 45 * s, "Starting", 15 * s},
		{"for a minute there", web(), waiting(time.Hour), 60 * s, "Stuck", 0},
	} {
		p := planAfter(planner, index(tc.around...), tc.service, past{lasted: tc.lasted})
		if got := p.Recheck.Sub(deletion); p.Conditions.Serving.Reason != tc.serving || tc.recheck != 0 && got != tc.recheck {
			t.Errorf("%s: %s, until %s; want %s, until %s", tc.name, p.Conditions.Serving.Reason, got, tc.serving, tc.recheck)
		}
	}
}
