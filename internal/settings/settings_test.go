package settings

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/internal/marks"
)

func TestFromArgs(t *testing.T) {
	got, err := FromArgs([]string{
		"run", "--leader-elect", "--deletion-policy=all", "--cert-dir", "/tls", "--create-delay", "1m",
		"--exclude-namespaces=a,b", `--placeholder-overrides={"priorityClassName":"low"}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	want := Default()
	want.DeletionPolicy, want.CreateDelay, want.ExcludeNamespaces = marks.All, time.Minute, []string{"a", "b"}
	want.PlaceholderOverrides.PriorityClassName = "low"
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheDeletionDelayIsAMinuteUnlessGiven(t *testing.T) {
	for args, want := range map[string]time.Duration{
		"run":                    time.Minute,
		"run --deletion-delay=0": 0,
		// A kustomize patch appends its flag to the shipped one.
		"run --deletion-delay=1m --deletion-delay=0": 0,
	} {
		if got, err := FromArgs(strings.Fields(args)); err != nil || got.DeletionDelay != want {
			t.Errorf("%s: got %s and %v, want %s", args, got.DeletionDelay, err, want)
		}
	}
}

func TestBadValuesNameTheCause(t *testing.T) {
	for arg, cause := range map[string]string{
		"--creation-policy=Always":                     "not one of Never, IfNoWorkload",
		"--create-delay=-1s":                           "negative",
		"--role-binding=writer":                        "go together",
		"--service-account=ops:servicepods":            "go together",
		"--create-rate=NaN":                            "--create-rate",
		"--placeholder-image=":                         "not an image reference",
		"--exclude-namespaces=a, b":                    `" b" is not the name of a namespace`,
		`--placeholder-overrides={"hostNetwork":true}`: `unknown field "hostNetwork"`,
	} {
		if _, err := FromArgs([]string{arg}); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", arg, err, cause)
		}
	}
}

func TestABindingIsANameAndAnAccount(t *testing.T) {
	for binding, cause := range map[Binding]string{
		{"writer", "ops:servicepods"}: "",
		{"a,b", "ops:servicepods"}:    "not a name",
		{"writer", "ops/servicepods"}: "not NAMESPACE:NAME",
		{"writer", ":servicepods"}:    "not NAMESPACE:NAME",
	} {
		_, err := FromArgs([]string{"--role-binding=" + binding.Name, "--service-account=" + binding.Account})
		if (err == nil) != (cause == "") || err != nil && !strings.Contains(err.Error(), cause) {
			t.Errorf("%v: got %v, want %q", binding, err, cause)
		}
	}
}
