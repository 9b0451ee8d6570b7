// Package ci keeps the hosted workflow in step with .ci/run, and the Makefile with the tests.
package ci

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/test/toolchain"
)

const (
	makefile = "../../Makefile"
	script   = "../../.ci/run"
	workflow = "../../.github/workflows/ci.yml"
)

func read(t *testing.T, file string) []byte {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// matches returns what a pattern's group matches in a file, sorted.
func matches(t *testing.T, file, pattern string) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile("(?m)"+pattern).FindAllSubmatch(read(t, file), -1) {
		found = append(found, string(match[1]))
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", file, pattern)
	}
	slices.Sort(found)
	return found
}

func TestTheWorkflowRunsWhatTheScriptRuns(t *testing.T) {
	want := append(matches(t, script, `^(?:step|idle) make ([^>\n]+?)(?: >.*)?$`), "govulncheck")
	slices.Sort(want)
	if diff := cmp.Diff(want, matches(t, workflow, `- make: (.+)$`)); diff != "" {
		t.Errorf("the make commands differ (-script +workflow):\n%s", diff)
	}
	if diff := cmp.Diff(matches(t, script, `^step (\.ci/.+)$`), matches(t, workflow, `install: (.+)$`)); diff != "" {
		t.Errorf("the install scripts differ (-script +workflow):\n%s", diff)
	}
}

func TestTheOldestAndTheNewestReleaseAreTested(t *testing.T) {
	for target, want := range map[string]toolchain.Minor{"test-apiserver": toolchain.Oldest, "test": toolchain.Newest} {
		if got := matches(t, script, `^step make `+target+` KUBERNETES=(.+)$`); !slices.Equal(got, []string{want.String()}) {
			t.Errorf("make %s runs on %v, want %v", target, got, want)
		}
	}
}

// go test passes when its pattern matches nothing, so a renamed test would drop out unseen.
func TestTheTestsThatTheMakefileNamesExist(t *testing.T) {
	for _, named := range matches(t, makefile, `^\t([\w/]+/Test\w+)`) {
		suite, name := path.Split(named)
		files, err := filepath.Glob(filepath.Join("..", suite, "*_test.go"))
		if err != nil {
			t.Fatal(err)
		}
		if !slices.ContainsFunc(files, func(file string) bool { return bytes.Contains(read(t, file), []byte("\nfunc "+name+"(")) }) {
			t.Errorf("APISERVER_TESTS in the Makefile has %s, which does not exist", named)
		}
	}
}
