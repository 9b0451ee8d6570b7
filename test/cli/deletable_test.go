package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/test/kit"
)

// expectDeletable compares the deletable pods, each written as "pod [services] [deletedBy] delay".
func (f forecast) expectDeletable(t *testing.T, want ...string) {
	t.Helper()
	if f.Deletable == nil {
		t.Error("deletable is not an array")
	}
	var got []string
	for _, d := range f.Deletable {
		got = append(got, strings.TrimSpace(fmt.Sprintf("%s %v %v %s", d.Pod, d.Services, d.DeletedBy, d.Delay)))
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("plan's deletable pods (-want +got):\n%s", diff)
	}
}

func TestPlanNamesTheDeletablePods(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	bare, shared, pet := kit.Pod("bare", "app=web"), kit.Pod("shared", "app=web,tier=front"), kit.Pod("pet", "app=web", kit.Label(kit.Keep, "true"))
	ns.Create(bare, shared, pet, kit.Deployment("d", "app=web,d=1", 1))
	owned := &ns.AwaitReadyPods("d=1", 1)[0]
	plan(t, env.User, ns, "").expectDeletable(t)

	text := manifests(t, kit.Service("web", "app=web"), kit.Service("front", "tier=front", kit.Annotation(kit.DeletionPolicy, "Created")))
	want := []string{"bare [web] [web]", "shared [front web] [web]"}
	plan(t, env.User, ns, text).expectDeletable(t, want...)
	apply(ns, text)()
	ns.Settle()
	plan(t, env.User, ns, "").expectDeletable(t, want...)
	plan(t, env.User, ns, "", "--deletion-delay=1h").expectDeletable(t, want[0]+" 1h0m0s", want[1]+" 1h0m0s")
	plan(t, env.User, ns, "", "--deletion-policy=Created").expectDeletable(t)
	kit.WantText(t, run(t, env.User, 0, "", "plan", "-n", ns.Name).Stdout, "No changes. 2 pods that servicepods did not create",
		"bare <none> web shared <none> front, web", kit.Keep+"=true", kit.DeletionPolicy+"=Created", kit.DeletionDelay, kit.Enabled+"=false")

	for _, name := range []string{"front", "web"} {
		service := ns.Service(name)
		ns.Delete(service)
		ns.AwaitGone(service)
	}
	ns.AwaitGone(bare, shared)
	ns.AssertKept(pet, owned)
}

func TestPlanFoldsTheDeletablePods(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	var text strings.Builder
	for i := range 6 {
		text.WriteString(manifests(t, kit.Pod(fmt.Sprint("p", i), "app=web"), kit.Service(fmt.Sprint("s", i), "app=web")))
	}
	args := []string{"plan", "-n", ns.Name, "-f", "-"}
	kit.WantText(t, run(t, env.User, 1, text.String(), args...).Stdout, "p2 <none> s0, s1, s2, (3 more) (3 more) <none>")
	kit.WantText(t, run(t, env.User, 1, text.String(), append(args, "-o", "wide")...).Stdout, "p5 <none> s0, s1, s2, s3, s4, s5")
}
