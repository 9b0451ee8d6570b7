package chart

import (
	"os"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"

	"servicepods.io/servicepods/test/toolchain"
)

func TestHelmTemplateAsTheManualHasIt(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/install.md")
	must(t, err)
	text := strings.NewReplacer("\\\n", "", "config/chart", chartDir).Replace(string(manual))
	commands := regexp.MustCompile(`(?m)^helm (template [^|>\n]*)`).FindAllStringSubmatch(text, -1)
	if len(commands) == 0 {
		t.Fatal("docs/install.md has no helm template")
	}
	for _, command := range commands {
		out, err := offline(t, toolchain.Helm, "", strings.Fields(command[1])...)
		must(t, err)
		if !strings.Contains(out, "servicepods-webhook") || strings.Contains(out, "helm.sh/hook") {
			t.Errorf("%s lacks the webhook's Service, or has a hook:\n%s", command[0], out)
		}
	}
}

func TestABareHelmTemplateTrustsTheValuesAndUninstallsNothing(t *testing.T) {
	t.Parallel()
	out, err := offline(t, toolchain.Helm, "", "template", "servicepods", chartDir, "--set=metrics.serviceMonitor.enabled=true")
	must(t, err)
	all := parse(t, out)
	if all[leaf] == nil || all[monitor] == nil {
		t.Errorf("%s or %s is not rendered", leaf, monitor)
	}
	if suspend := typed[batchv1.Job](t, all, hook).Spec.Suspend; suspend == nil || !*suspend {
		t.Error("kubectl apply would run the uninstall hook")
	}
}
