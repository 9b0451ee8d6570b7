//go:build node

package node

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"servicepods.io/servicepods/test/toolchain"
)

// TestSleep follows docs/sleep.md. Probes and a monitor call all the while, by the
// same Traefik as the visitor, and so on the connections that it has left open.
func TestSleep(t *testing.T) {
	// This also tests the webhook on a privileged port: helmInstall returns once the API server has called it.
	helmInstall(t, "--set=replicas=1,webhook.port=443")
	startTraefik(t)
	s := prepareShop(t)
	followGuide(s)
	// The tour of make demo-node needs the same installation, and mostly waits.
	var beside sync.WaitGroup
	beside.Go(func() { t.Run("the tour", demoTour) })
	defer beside.Wait()

	s.awaitInstalled()
	_, err := s.order()
	must(t, err)
	s.awaitRows()

	stopProbes := s.underProbes()
	got := s.visitFor(s.traefik, 2*period)
	t.Logf("%d of a visitor's %d requests passed through the holder", got.relayed, got.requests)

	left, awake := time.Now(), s.worker().Generation
	s.runCronJob()
	s.awaitAsleep()
	t.Logf("one pod, %s after the last visit", time.Since(left).Round(100*time.Millisecond))
	if status := runCLI(t, "status", "-A"); !regexp.MustCompile(s.ns.Name + ` +Asleep`).MatchString(status) {
		t.Errorf("status does not have it asleep:\n%s", status)
	}
	stopProbes()
	if worker := s.worker(); worker.Generation != awake+1 {
		t.Errorf("under probes it was written %d times, where one sleep is one write: %v", worker.Generation-awake, worker.Annotations)
	}

	v, err := s.order()
	must(t, err)
	t.Logf("the job was done %s after the visit", s.awaitRows().Sub(v.sent).Round(100*time.Millisecond))
	s.awaitAwake()
}

// followGuide runs the commands that open it, with this test's names and the shortest period.
func followGuide(s *shop) {
	guide, err := os.ReadFile(filepath.Join(root, "docs", "sleep.md"))
	must(s.t, err)
	_, commands, _ := strings.Cut(string(guide), "```sh\n")
	commands, _, _ = strings.Cut(commands, "```")
	ours := strings.NewReplacer("servicepods-system", releaseNamespace, "upgrade servicepods", "upgrade "+release,
		"config/", root+"/config/", "pr-42", s.ns.Name, "=30m", "="+period.String())
	for line := range strings.Lines(ours.Replace(commands)) {
		words := strings.Fields(line)
		_, err := env.Exec(s.t.Context(), "", programs[toolchain.Program(words[0])], words[1:]...)
		must(s.t, err)
	}
}
