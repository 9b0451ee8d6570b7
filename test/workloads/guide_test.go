package workloads

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// The guide's commands are run as they are written. The chart value that it
// needs is how this package's cluster is installed.
func TestTheGuideToSleepingAndWaking(t *testing.T) {
	t.Parallel()
	root, err := toolchain.Root()
	must(t, err)
	guide, err := os.ReadFile(filepath.Join(root, "docs", "on-demand.md"))
	must(t, err)
	programs := map[string]string{}
	programs["kubectl"], err = toolchain.Path(t.Context(), toolchain.Kubectl)
	must(t, err)
	programs["servicepods"], err = env.Product()
	must(t, err)
	run := func(command string) string {
		t.Helper()
		program, args, _ := strings.Cut(command, " ")
		shell := env.Command(t.Context(), "sh", "-c", programs[program]+" "+args)
		shell.Dir = root
		output, err := shell.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
		return string(output)
	}
	commands := regexp.MustCompile(`(?m)^(kubectl|servicepods) .*$`).FindAllString(string(guide), -1)
	untilTheVisit, events, networkPolicy := commands[:len(commands)-2], commands[len(commands)-2], commands[len(commands)-1]
	for _, command := range untilTheVisit {
		run(command)
	}

	ns := env.Existing(t, "preview")
	ns.AwaitJoined("shop").Wake(env.Controller, "shop")
	run(commands[1])
	kit.Eventually(t, "the event", func() error {
		if events := run(events); !strings.Contains(events, "Scaled Deployment shop to 1") {
			return errors.New(events)
		}
		return nil
	})
	run(networkPolicy)

	t.Log("The sample CronJob's arguments work with its own Role, while its own Job runs")
	run("kubectl apply -f config/samples/preview/sleep.yaml")
	run("kubectl -n preview create job tonight --from=cronjob/sleep")
	pod := ns.AwaitReadyPods("job-name=tonight", 1)[0].Spec
	if _, tag, _ := strings.Cut(pod.Containers[0].Image, ":"); !strings.Contains(run("servicepods version"), tag+" ") {
		t.Errorf("the sample has the image of %s, which is not this version", tag)
	}
	output := run("servicepods " + strings.Join(pod.Containers[0].Args, " ") + " --as=system:serviceaccount:preview:" + pod.ServiceAccountName)
	kit.WantText(t, output, "cronjob/sleep stays up", "deployment/shop is asleep")
	if strings.Contains(output, "Warning") {
		t.Errorf("the Role lacks something:\n%s", output)
	}
	ns.AssertCount(kit.Deployment("shop", "", 0), "0, asleep")
}
