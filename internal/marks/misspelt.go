package marks

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"servicepods.io/servicepods/internal/printable"
)

// Place is a kind of object on which users write our keys.
type Place string

// The places that have Choices.
const (
	OnService   Place = "Service"
	OnNamespace Place = "Namespace"
)

const (
	onPod      Place = "pod"
	onWorkload Place = "Deployment or StatefulSet"
)

// field is the map of an object's metadata that holds a key.
type field string

const (
	label      field = "label"
	annotation field = "annotation"
)

// usage says where a key has its effect.
type usage struct {
	field  field
	places []Place
	// protects reports whether a value could be meant to keep pods. It is nil for a key
	// that has no say in deleting.
	protects func(value string) bool
}

// usages has every key that users write. The chart's servicepods.cel.resemblesOurs
// lists them too.
var usages = map[string]usage{
	Enabled:           {label, []Place{OnService, OnNamespace}, isNot("true")},
	CreationPolicyKey: {annotation, []Place{OnService, OnNamespace}, nil},
	DeletionPolicyKey: {annotation, []Place{OnService, OnNamespace}, isNot("all")},
	DeletionDelayKey:  {annotation, []Place{OnService, OnNamespace}, isNot("0", "0s")},
	Image:             {annotation, []Place{OnService}, nil},
	PodTemplate:       {annotation, []Place{OnService}, nil},
	Restricted:        {annotation, []Place{OnService}, isNot("false")},
	Keep:              {annotation, []Place{onPod}, isNot("false")},
	WakeReplicas:      {annotation, []Place{onWorkload}, nil},
	SleepAfter:        {annotation, []Place{OnNamespace}, nil},
	WakeIgnore:        {annotation, []Place{OnService, OnNamespace}, nil},
}

func isNot(harmless ...string) func(string) bool {
	return func(value string) bool { return !slices.Contains(harmless, normalize(value)) }
}

// mostMisspellings bounds what one object adds to its record, a warning or an event.
const mostMisspellings = 5

// Misspellings describes the keys that were meant as ours and have no effect: those
// that are misspelt, unknown, in the wrong field or on the wrong kind of object. Where
// there is a right form, the description gives it.
func Misspellings(on Place, labels, annotations map[string]string) []string {
	found, _ := misspellings(on, labels, annotations)
	return found
}

// misspellings also reports whether one of the keys may have been meant to protect pods.
func misspellings(on Place, labels, annotations map[string]string) (found []string, protective bool) {
	metadata := map[field]map[string]string{label: labels, annotation: annotations}
	for _, in := range []field{label, annotation} {
		for key, value := range metadata[in] {
			intended := intendedKey(key)
			if intended == "" && (!strings.HasPrefix(key, domain) || slices.Contains(written, key)) {
				continue
			}
			right := usages[intended]
			inForce, set := metadata[right.field][intended]
			typed := fmt.Sprintf("%s %s", in, printable.Line(key, longestKey))
			switch {
			case intended == "":
				found, right.protects = append(found, typed+" has no effect: servicepods has no such key"), anyValue
			case !slices.Contains(right.places, on):
				found = append(found, fmt.Sprintf("%s has no effect on a %s: put the %s %s on a %s", typed, on, right.field, intended, right.places[0]))
			case !set || inForce != value:
				found = append(found, fmt.Sprintf("%s has no effect: write the %s %s", typed, right.field, intended))
			default:
				continue
			}
			protective = protective || right.protects != nil && right.protects(value)
		}
	}
	slices.Sort(found)
	return found[:min(len(found), mostMisspellings)], protective
}

// mostEdits is how many letters a misspelling may be off. Letter case and
// punctuation are free.
const mostEdits = 2

// longestKey is more than the length of any key of ours, however it is punctuated.
const longestKey = 48

// intendedKey returns the key of usages that is nearest to key, or "" if none is near.
// It runs for every label and annotation of every pod, and allocates nothing for
// those that look nothing like ours.
func intendedKey(key string) string {
	if len(key) > longestKey {
		return ""
	}
	letters := appendLetters(make([]byte, 0, longestKey), key)
	// Two edits leave one of three pieces of "servicepods.io" whole.
	if !bytes.Contains(letters, []byte("serv")) && !bytes.Contains(letters, []byte("icep")) && !bytes.Contains(letters, []byte("odsio")) {
		return ""
	}
	nearest, least := "", mostEdits+1
	for ours := range usages {
		ourLetters := appendLetters(make([]byte, 0, longestKey), ours)
		if max(len(letters)-len(ourLetters), len(ourLetters)-len(letters)) > mostEdits {
			continue
		}
		edits := levenshtein.ComputeDistance(string(letters), string(ourLetters))
		if edits < least || edits == least && ours < nearest {
			nearest, least = ours, edits
		}
	}
	return nearest
}

// appendLetters appends the ASCII letters and digits of key, in lower case.
func appendLetters(letters []byte, key string) []byte {
	for _, c := range []byte(key) {
		switch {
		case 'a' <= c && c <= 'z', '0' <= c && c <= '9':
			letters = append(letters, c)
		case 'A' <= c && c <= 'Z':
			letters = append(letters, c+'a'-'A')
		}
	}
	return letters
}
