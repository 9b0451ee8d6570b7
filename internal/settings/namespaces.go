package settings

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// The two lists of namespaces hold names, and patterns: the start of a name and
// a trailing "*". The chart's _namespaces.tpl must read them in the same way.

// Covers reports whether the lists cover a namespace. Its label may still leave it out.
func (s *Settings) Covers(namespace string) bool {
	return !listed(s.ExcludeNamespaces, namespace) && (len(s.Namespaces) == 0 || listed(s.Namespaces, namespace))
}

// IsPattern reports whether an entry of a list stands for more than one name.
func IsPattern(entry string) bool { return strings.HasSuffix(entry, "*") }

func listed(entries []string, namespace string) bool {
	return slices.ContainsFunc(entries, func(entry string) bool {
		prefix, isPattern := strings.CutSuffix(entry, "*")
		return entry == namespace || isPattern && strings.HasPrefix(namespace, prefix)
	})
}

func (s *Settings) validateNamespaces() error {
	for _, entry := range s.Namespaces {
		if fault := faultOf(entry); fault != "" {
			return fmt.Errorf("--namespaces: %q %s", entry, fault)
		}
	}
	for _, entry := range s.ExcludeNamespaces {
		fault := faultOf(entry)
		if entry == "*" {
			fault = "would leave out every namespace, since an exclusion wins: choose some with --namespaces or --opt-in instead"
		}
		if fault != "" {
			return fmt.Errorf("--exclude-namespaces: %q %s", entry, fault)
		}
	}
	return nil
}

// faultOf says why an entry can match no namespace. Accepted, such an exclusion
// would silently exclude nothing.
func faultOf(entry string) string {
	isName := func(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }
	prefix, isPattern := strings.CutSuffix(entry, "*")
	switch {
	case strings.ContainsAny(prefix, `*?[]^$|\`), strings.HasSuffix(entry, ".*"):
		return "is not supported: a pattern is the start of a name and one * at the end, such as pr-*"
	case isName(prefix), isPattern && isName(prefix+"a"):
		return ""
	case isPattern:
		return fmt.Sprintf("can match nothing: no namespace's name starts with %q", prefix)
	}
	return "is not the name of a namespace"
}
