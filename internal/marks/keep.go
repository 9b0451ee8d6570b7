package marks

import (
	"slices"
	"strings"
)

// KeepMark says which mark protects a pod from deletion. The zero value is none.
// It is a number because every pod's record has one.
type KeepMark uint8

// keepMarks lists our own mark, and those by which other tools are told to leave
// an object alone. Each counts as an annotation and as a label.
var keepMarks = []struct {
	key   string
	keeps func(value string) bool
}{
	{Keep, func(value string) bool { return value != "false" }},
	{"helm.sh/resource-policy", is("keep")},
	{"helm.sh/hook", anyValue},
	{"argocd.argoproj.io/hook", anyValue},
	{"argocd.argoproj.io/sync-options", listsOneOf("delete=false", "prune=false", "delete=confirm", "prune=confirm")},
	{"kustomize.toolkit.fluxcd.io/prune", is("disabled")},
	{"kapp.k14s.io/delete-strategy", is("orphan")},
	{"cli-utils.sigs.k8s.io/on-remove", is("keep")},
	{"client.lifecycle.config.k8s.io/deletion", is("detach")},
}

// OurKeep is the KeepMark of the key Keep.
const OurKeep KeepMark = 1

func anyValue(string) bool { return true }

func is(wanted string) func(string) bool { return func(value string) bool { return value == wanted } }

func listsOneOf(wanted ...string) func(string) bool {
	return func(value string) bool {
		return slices.ContainsFunc(strings.Split(value, ","), func(item string) bool { return slices.Contains(wanted, strings.TrimSpace(item)) })
	}
}

// ReadKeep returns the first mark that protects a pod. A misspelling of Keep counts
// as Keep: no webhook sees pods, so nobody was warned of it.
func ReadKeep(labels, annotations map[string]string) KeepMark {
	for i, mark := range keepMarks {
		for _, metadata := range []map[string]string{annotations, labels} {
			if value, ok := metadata[mark.key]; ok && mark.keeps(normalize(value)) {
				return KeepMark(i + 1)
			}
		}
	}
	if hasMisspeltKeep(annotations) || hasMisspeltKeep(labels) {
		return OurKeep
	}
	return 0
}

func hasMisspeltKeep(metadata map[string]string) bool {
	for key, value := range metadata {
		if intendedKey(key) == Keep && normalize(value) != "false" {
			return true
		}
	}
	return false
}

// Exists reports whether there is a mark.
func (m KeepMark) Exists() bool { return m != 0 }

// Key returns the key of a mark that exists.
func (m KeepMark) Key() string { return keepMarks[m-1].key }
