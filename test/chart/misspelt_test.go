package chart

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"servicepods.io/servicepods/internal/marks"
)

// A misspelling that the match condition passed over would get no warning on an update.
func TestTheMatchConditionPassesEveryMisspelling(t *testing.T) {
	t.Parallel()
	config := typed[admissionv1.MutatingWebhookConfiguration](t, withValues("").render(t), webhook)
	_, rest, _ := strings.Cut(config.Webhooks[0].MatchConditions[0].Expression, ".join('').matches('")
	pattern, _, found := strings.Cut(rest, "')")
	if !found {
		t.Fatal("the match condition has no regular expression for keys")
	}
	resembles := regexp.MustCompile(pattern)

	random := rand.New(rand.NewPCG(1, 0))
	for _, key := range []string{
		marks.Enabled, marks.CreationPolicyKey, marks.DeletionPolicyKey, marks.DeletionDelayKey,
		marks.Image, marks.PodTemplate, marks.Restricted, marks.Keep, marks.WakeReplicas, marks.WakeIgnore, marks.SleepAfter,
	} {
		for range 10000 {
			letters := strings.NewReplacer(".", "", "/", "", "-", "").Replace(key)
			for range 2 {
				at := random.IntN(len(letters))
				letters = letters[:at] + []string{"", "x"}[random.IntN(2)] + letters[at+random.IntN(2):]
			}
			inGo := len(marks.Misspellings(marks.OnService, nil, map[string]string{letters: "value"})) > 0
			if !inGo || !resembles.MatchString(letters) {
				t.Fatalf("%s for %s: found in Go: %t; in the chart: %t", letters, key, inGo, resembles.MatchString(letters))
			}
		}
	}
}
