package lifecycle

import (
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestALiveInstallationDoesNotBecomeADryRunInSilence(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{})
	r.apps.Create(kit.Service("web", "app=web"))
	must(t, replica.Stop())
	const chart = "../../config/chart"

	t.Log("Helm refuses, and gives the way out")
	wantError(t, r.helm(t.Context(), "upgrade", releaseName, chart, "--reuse-values", "--set=dryRun=true"),
		"Service "+r.apps.Name+"/web has the finalizer", "Uninstall first")

	t.Log("Where Helm is not asked, the log and doctor say so")
	r.home.Kubectl("", "patch", "deployment", fullname, "--type=json", "--patch",
		`[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--dry-run"}]`)
	replica = r.StartController(t, cluster.ControllerOptions{})
	must(t, replica.AwaitLog(t.Context(), `"level":"error"`, "a dry run never releases", `"count":1`, r.apps.Name+"/web"))
	awaitFinding(t, r.User, "marks", "Failed", "a dry run never releases", r.apps.Name+"/web")
	must(t, replica.Stop())

	t.Log("The way out works")
	_, err := servicepods(t.Context(), r.User, "uninstall", "--yes")
	must(t, err)
	must(t, r.helm(t.Context(), "uninstall", releaseName, "--no-hooks", kit.HelmAwaitsDeletion))
	must(t, r.helm(t.Context(), "install", releaseName, chart, "--set=dryRun=true"))
	wantNoTraces(t, r.apps)
}
