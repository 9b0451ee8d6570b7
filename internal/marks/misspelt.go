package marks

import (
	"bytes"
	"fmt"
	"slices"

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
}

// usages has every key that users write. The chart's servicepods.cel.resemblesOurs
// lists them too.
var usages = map[string]usage{
	Enabled:           {label, []Place{OnService, OnNamespace}},
	CreationPolicyKey: {annotation, []Place{OnService, OnNamespace}},
	DeletionPolicyKey: {annotation, []Place{OnService, OnNamespace}},
	DeletionDelayKey:  {annotation, []Place{OnService, OnNamespace}},
	Image:             {annotation, []Place{OnService}},
	PodTemplate:       {annotation, []Place{OnService}},
	Restricted:        {annotation, []Place{OnService}},
	Keep:              {annotation, []Place{onPod}},
	WakeReplicas:      {annotation, []Place{onWorkload}},
}

// mostMisspellings bounds what one object adds to its record, a warning or an event.
const mostMisspellings = 5

// Misspellings describes the keys that were meant as ours and have no effect: those
// that are misspelt, in the wrong field or on the wrong kind of object. Each
// description gives the right form.
func Misspellings(on Place, labels, annotations map[string]string) []string {
	metadata := map[field]map[string]string{label: labels, annotation: annotations}
	var found []string
	for _, in := range []field{label, annotation} {
		for key, value := range metadata[in] {
			intended := intendedKey(key)
			if intended == "" {
				continue
			}
			right := usages[intended]
			belongsHere := slices.Contains(right.places, on)
			inForce, set := metadata[right.field][intended]
			written := fmt.Sprintf("%s %s", in, printable.Line(key, longestKey))
			switch {
			case !belongsHere:
				found = append(found, fmt.Sprintf("%s has no effect on a %s: put the %s %s on a %s", written, on, right.field, intended, right.places[0]))
			case !set || inForce != value:
				found = append(found, fmt.Sprintf("%s has no effect: write the %s %s", written, right.field, intended))
			}
		}
	}
	slices.Sort(found)
	return found[:min(len(found), mostMisspellings)]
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
