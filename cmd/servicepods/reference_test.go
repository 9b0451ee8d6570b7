package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericclioptions"
)

// found returns what a pattern's group matches in some files of the repository.
func found(t *testing.T, pattern string, globs ...string) sets.Set[string] {
	t.Helper()
	names := sets.New[string]()
	for _, glob := range globs {
		files, err := filepath.Glob(filepath.Join("..", "..", glob))
		if err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(text, -1) {
				if !strings.HasSuffix(file, "_test.go") {
					names.Insert(string(match[1]))
				}
			}
		}
	}
	if names.Len() == 0 {
		t.Fatalf("nothing in %s matches %s", globs, pattern)
	}
	return names
}

func TestTheReferenceIsComplete(t *testing.T) {
	const reference = "docs/reference.md"
	kubectl := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	genericclioptions.NewConfigFlags(false).AddFlags(kubectl)
	flags := sets.New("kubeconfig")
	for _, cmd := range newRootCommand("servicepods", nil).Commands() {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			if kubectl.Lookup(flag.Name) == nil {
				flags.Insert(flag.Name)
			}
		})
	}

	for what, both := range map[string]struct{ exists, listed sets.Set[string] }{
		"key":  {found(t, `= "(servicepods\.io/[\w-]+)"`, "internal/marks/*.go"), found(t, "`(servicepods\\.io/[\\w-]+)`", reference)},
		"flag": {flags, found(t, "`--([a-z-]+)`", reference).Difference(sets.New("context", "namespace"))},
		"metric": {
			found(t, `"(servicepods_\w+)"`, "reconciler/*.go", "certs/*.go", "internal/*/*.go"),
			found(t, "`(servicepods_\\w+)`", reference),
		},
		"reason": {
			found(t, `Reason += "(\w+)"`, "internal/plan/*.go", "internal/diagnosis/*.go").Union(found(t, `eventKind\{[\w.]+, "(\w+)"`, "reconciler/*.go")).
				Union(found(t, `eventReason = "(\w+)"`, "internal/wake/*.go")),
			reasonsIn(found(t, "(?m)^\\| (`[A-Z][^|]*)\\|", reference)),
		},
	} {
		if missing := both.exists.Difference(both.listed); missing.Len() > 0 {
			t.Errorf("%s lacks the %s %q", reference, what, sets.List(missing))
		}
		if stale := both.listed.Difference(both.exists); stale.Len() > 0 {
			t.Errorf("%s lists the %s %q, which the code does not have", reference, what, sets.List(stale))
		}
	}
}

// reasonsIn splits table cells such as "`Finished`, `Ownerless` ".
func reasonsIn(cells sets.Set[string]) sets.Set[string] {
	reasons := sets.New[string]()
	for cell := range cells {
		reasons.Insert(regexp.MustCompile(`\w+`).FindAllString(cell, -1)...)
	}
	return reasons
}
