package cli

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

// scheduledTime returns the time in the annotation of the one pod that a selector selects.
func scheduledTime(t *testing.T, ns *kit.Namespace, selector string) string {
	t.Helper()
	var schedule struct{ Time time.Time }
	kit.Eventually(t, "the pod to be scheduled", func() error {
		return json.Unmarshal([]byte(ns.Pods(selector)[0].Annotations[kit.DeleteAfter]), &schedule)
	})
	return schedule.Time.Format(time.RFC3339)
}

func TestADelayedDeletionFromStartToCancellation(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.Annotation(kit.DeletionDelay, "1h"))
	ns.Create(kit.Pod("bare", "app=web"), kit.Service("web", "app=web"))
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	status := func(args ...string) string {
		return run(t, env.User, 0, "", append([]string{"status", "-n", ns.Name}, args...)...).Stdout
	}
	kit.WantText(t, status("-o", "wide"), "DELETION DELAY", "Unowned (flag) 1h0m0s (namespace) True")
	kit.WantText(t, status("web", "-o", "wide"), "Deletion delay: 1h0m0s (namespace)", "bare Ready <none> deleted after 1h0m0s")
	kit.WantText(t, status("web", "-o", "json"), `"delay": "1h0m0s"`)

	f := plan(t, env.User, ns, "", "--delete=web")
	f.expect(t, "web Release", "web Schedule bare ServiceDeleted 1h0m0s")
	kit.WantText(t, run(t, env.User, 1, "", "plan", "-n", ns.Name, "--delete=web").Stdout, "Would delete 0 pods, create 0, schedule 1 for deletion.")
	service := ns.Service("web")
	f.comesTrue(t, ns, func() { ns.Delete(service) })
	ns.AwaitGone(service)

	at := scheduledTime(t, ns, "app=web")
	pending := plan(t, env.User, ns, "")
	pending.expect(t, "web Pending bare")
	if pending.Changes || pending.Actions[0].DeleteAfter != at {
		t.Errorf("got %+v, want no changes and the time %s", pending, at)
	}
	kit.WantText(t, run(t, env.User, 0, "", "plan", "-n", ns.Name).Stdout, "web Pending bare to be deleted at "+at, "Already scheduled for deletion: 1 pod.")
	kit.WantText(t, status(), "bare "+at+" web")
	kit.WantText(t, status("web", "-o", "wide"), "bare "+at+" web app=web")
	kit.WantText(t, status("-o", "json"), `"pod": "bare", "deleteAfter": "`+at+`", "service": "web"`)

	text := manifests(t, kit.Service("web", "app=web"))
	f = plan(t, env.User, ns, text)
	f.expect(t, "web Enroll", "web Cancel bare SelectedByOtherService", "web None NotNeeded")
	f.comesTrue(t, ns, apply(ns, text))
	kit.Eventually(t, "the annotation to go", func() error {
		if value, ok := ns.Pods("app=web")[0].Annotations[kit.DeleteAfter]; ok {
			return fmt.Errorf("it is %s", value)
		}
		return nil
	})
}

func TestPlanSchedulesASharedPodOnce(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Pod("bare", "app=web"), kit.Service("a", "app=web"), kit.Service("b", "app=web"))
	ns.AwaitSelector("a")
	ns.AwaitSelector("b")
	f := plan(t, env.User, ns, "", "--delete=a,b", "--deletion-delay=5m")
	f.expect(t, "a Release", "a Schedule bare ServiceDeleted 5m0s", "b Release")
	if f.Settings.DeletionDelay != "5m0s" {
		t.Errorf("got the settings %+v", f.Settings)
	}
}
