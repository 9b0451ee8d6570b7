package settings

import (
	"slices"
	"strings"
	"testing"
)

func TestCovers(t *testing.T) {
	all := []string{"pr", "pr-1", "pr-10", "pr-keep", "a-pr-1", "shop", "shop-2", "kube-system", "servicepods-system"}
	for args, want := range map[string]string{
		"":                       "pr pr-1 pr-10 pr-keep a-pr-1 shop shop-2",
		"--namespaces=*":         "pr pr-1 pr-10 pr-keep a-pr-1 shop shop-2",
		"--namespaces=pr-*,shop": "pr-1 pr-10 pr-keep shop",
		"--namespaces=pr-1*":     "pr-1 pr-10",
		"--namespaces=k*,s*":     "shop shop-2",

		"--exclude-namespaces=pr*,kube-*,shop":              "a-pr-1 shop-2 servicepods-system",
		"--namespaces=pr-* --exclude-namespaces=pr-k*,pr-1": "pr-10",
		"--namespaces=pr-1,shop --exclude-namespaces=pr-*":  "shop",
		"--namespaces=pr,shop --exclude-namespaces=shop":    "pr",
	} {
		s, err := FromArgs(strings.Fields(args))
		if err != nil {
			t.Fatalf("%s: %v", args, err)
		}
		covered := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !s.Covers(name) })
		if got := strings.Join(covered, " "); got != want {
			t.Errorf("%q covers %s, want %s", args, got, want)
		}
	}
}

func TestPatternsThatCannotBeHonoured(t *testing.T) {
	for arg, reason := range map[string]string{
		"--namespaces=*-preview":       `--namespaces: "*-preview" is not supported: a pattern is the start of a name and one * at the end`,
		"--namespaces=pr-*-*":          "one * at the end",
		"--namespaces=pr-?":            "one * at the end",
		"--namespaces=pr-.*":           "one * at the end",
		"--exclude-namespaces=PR-*":    `--exclude-namespaces: "PR-*" can match nothing: no namespace's name starts with "PR-"`,
		"--exclude-namespaces=a,*":     "would leave out every namespace",
		"--exclude-namespaces=a,,b":    `"" is not the name of a namespace`,
		"--exclude-namespaces=legacy-": "is not the name of a namespace",
	} {
		if _, err := FromArgs([]string{arg}); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: got %v, want %q", arg, err, reason)
		}
	}
}
