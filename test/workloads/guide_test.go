package workloads

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// The guide's kubectl commands are run as they are written. Its first step, the
// chart value, is how this package's cluster is installed.
func TestTheGuideToSleepingAndWaking(t *testing.T) {
	t.Parallel()
	root, err := toolchain.Root()
	must(t, err)
	guide, err := os.ReadFile(filepath.Join(root, "docs", "on-demand.md"))
	must(t, err)
	kubectl, err := toolchain.Path(t.Context(), toolchain.Kubectl)
	must(t, err)
	run := func(command string) string {
		t.Helper()
		shell := env.Command(t.Context(), "sh", "-c", kubectl+strings.TrimPrefix(command, "kubectl"))
		shell.Dir = root
		output, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
		return string(output)
	}
	commands := regexp.MustCompile(`(?m)^kubectl .*$`).FindAllString(string(guide), -1)
	untilTheVisit, afterIt := commands[:len(commands)-1], commands[len(commands)-1]
	for _, command := range untilTheVisit {
		run(command)
	}

	env.Existing(t, "preview").AwaitJoined("shop").Wake(env.Controller, "shop")
	run(commands[1])
	kit.Eventually(t, "the event", func() error {
		if events := run(afterIt); !strings.Contains(events, "Scaled Deployment shop to 1") {
			return errors.New(events)
		}
		return nil
	})

	// The CronJob's command, with its ServiceAccount's rights.
	var sleep batchv1.CronJob
	must(t, env.Client.Get(t.Context(), client.ObjectKey{Namespace: "preview", Name: "sleep"}, &sleep))
	spec := sleep.Spec.JobTemplate.Spec.Template.Spec
	run(strings.Join(spec.Containers[0].Command, " ") + " --as=system:serviceaccount:preview:" + spec.ServiceAccountName)
	run(commands[3])
}
