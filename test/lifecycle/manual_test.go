package lifecycle

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// A shell runs the four steps that docs/install.md leads with.
func TestTheManualsWayIn(t *testing.T) {
	manual, err := os.ReadFile("../../docs/install.md")
	must(t, err)
	_, section, _ := strings.Cut(string(manual), "\n## Start with one namespace\n")
	section, _, _ = strings.Cut(section, "\n## ")
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1)
	if len(steps) != 4 {
		t.Fatalf("the manual has %d steps, want 4", len(steps))
	}

	r := &release{Env: kit.Env{Cluster: shared}}
	r.home = r.Namespace(t, func(o *metav1.ObjectMeta) { o.Name = "servicepods-system" })
	team, other := r.Namespace(t, func(o *metav1.ObjectMeta) { o.Name = "team-a" }), r.Namespace(t)
	bare := kit.Pod("db", "app=db")
	team.Create(kit.Service("web", "app=web"), bare, kit.Service("db", "app=db"))
	other.Create(kit.Service("web", "app=web"))
	r.removeAtTheEnd(t, "servicepods")
	bin := programsOnAPath(t)
	step := func(n, exitCode int, want string) {
		t.Helper()
		out, err := r.Exec(t.Context(), "", "sh", "-ec", `cd ../..; PATH="$0:$PATH"; `+steps[n-1][1], bin)
		if out.ExitCode != exitCode || !strings.Contains(out.Stdout, want) {
			t.Fatalf("step %d: want exit code %d and %q, got %v\n%s", n, exitCode, want, err, out.Stdout)
		}
	}

	step(1, 1, "Would enroll 2 Services, delete 0 pods, create 1")
	step(2, 0, "servicepods.io/enabled=true")
	r.Installation, err = r.Adopt(t.Context(), r.home.Name, "servicepods")
	must(t, err)
	r.StartController(t, cluster.ControllerOptions{})
	wantNoTraces(t, team)

	step(3, 0, "labeled")
	team.AwaitOurPod("web")
	team.AwaitSelector("db")
	step(4, 0, "team-a")
	team.AssertKept(bare)
	wantNoTraces(t, other)

	t.Log("The way back")
	team.Kubectl("", "label", "namespace", team.Name, kit.Enabled+"-")
	kit.Eventually(t, "the namespace to be released", func() error {
		if left := traces(t, team); len(left) > 0 {
			return fmt.Errorf("left: %q", left)
		}
		return nil
	})
	team.AssertKept(bare)
}

func programsOnAPath(t *testing.T) (dir string) {
	dir = t.TempDir()
	product, err := shared.Product()
	must(t, err)
	must(t, os.Symlink(product, filepath.Join(dir, "servicepods")))
	for name, program := range map[string]toolchain.Program{"helm": toolchain.Helm, "kubectl": toolchain.Kubectl} {
		path, err := toolchain.Path(t.Context(), program)
		must(t, err)
		must(t, os.Symlink(path, filepath.Join(dir, name)))
	}
	return dir
}
