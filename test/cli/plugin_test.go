package cli

import (
	"os"
	"path/filepath"
	"testing"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

func TestAsAKubectlPlugin(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"), kit.Service("api", "app=api"))
	dir := t.TempDir()
	for _, name := range []string{"kubectl-servicepods", "kubectl_complete-servicepods"} {
		if err := os.Symlink(product(t), filepath.Join(dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	program, err := toolchain.Path(t.Context(), toolchain.Kubectl)
	if err != nil {
		t.Fatal(err)
	}
	kubectl := func(code int, args ...string) string {
		t.Helper()
		cmd := env.Command(t.Context(), program, args...)
		cmd.Env = append(cmd.Env, "PATH="+dir)
		out, err := cmd.Output()
		if cmd.ProcessState.ExitCode() != code {
			t.Fatalf("kubectl %v: %v, want exit code %d\n%s", args, err, code, out)
		}
		return string(out)
	}

	kit.WantText(t, kubectl(0, "servicepods", "status", "-n", ns.Name, "-o", "wide"), "web app=web")
	kit.WantText(t, kubectl(1, "servicepods", "plan", "-n", ns.Name, "--delete", "web"), "web Release")
	kit.WantText(t, kubectl(0, "servicepods", "plan", "--help"), "Usage: kubectl servicepods plan", "| kubectl servicepods plan -n shop")

	for _, tc := range []struct {
		typed []string
		want  string
	}{
		{[]string{"status", "-n", ns.Name, ""}, "api web :4"},
		{[]string{"plan", "-n", ns.Name, "--delete", "w"}, "web :4"},
		{[]string{"status", "-n", "kube-s"}, "kube-system :4"},
		{[]string{"plan", "--deletion-policy", ""}, "Created Unowned ScaleDown All :4"},
	} {
		kit.WantText(t, kubectl(0, append([]string{"__complete", "servicepods"}, tc.typed...)...), tc.want)
	}
}
