// Package ci keeps the hosted workflow in step with .ci/run.
package ci

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/test/toolchain"
)

const (
	script   = "../../.ci/run"
	workflow = "../../.github/workflows/ci.yml"
)

// matches returns what a pattern's group matches in a file, sorted.
func matches(t *testing.T, file, pattern string) []string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllSubmatch(text, -1) {
		found = append(found, string(match[1]))
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", file, pattern)
	}
	slices.Sort(found)
	return found
}

func TestTheWorkflowRunsWhatTheScriptRuns(t *testing.T) {
	want := append(matches(t, script, `^step make (.+)$`), "govulncheck")
	slices.Sort(want)
	if diff := cmp.Diff(want, matches(t, workflow, `- make: (.+)$`)); diff != "" {
		t.Errorf("the make commands differ (-script +workflow):\n%s", diff)
	}
	if diff := cmp.Diff(matches(t, script, `^step (\.ci/.+)$`), matches(t, workflow, `install: (.+)$`)); diff != "" {
		t.Errorf("the install scripts differ (-script +workflow):\n%s", diff)
	}
}

func TestTheOldestAndTheNewestReleaseAreTested(t *testing.T) {
	want := []string{toolchain.Oldest.String(), toolchain.Newest.String()}
	if got := matches(t, script, `^step make test(?:-e2e)? KUBERNETES=(.+)$`); !slices.Equal(got, want) {
		t.Errorf("the end-to-end tests run on %v, want %v", got, want)
	}
}
