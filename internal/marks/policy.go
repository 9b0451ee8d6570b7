package marks

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"servicepods.io/servicepods/internal/printable"
)

// CreationPolicy says while what a Service has a pod of ours.
type CreationPolicy string

// The creation policies, from the most reserved to the least.
const (
	Never        CreationPolicy = "Never"
	IfNoWorkload CreationPolicy = "IfNoWorkload"
	IfNoPods     CreationPolicy = "IfNoPods"
	IfNoneReady  CreationPolicy = "IfNoneReady"
	// OnDemand has the namespace's holder stand in, which holds connections and wakes the workload.
	OnDemand CreationPolicy = "OnDemand"
)

// DeletionPolicy says which pods go with a selector.
type DeletionPolicy string

// The deletion policies, from the most reserved to the least.
const (
	Created DeletionPolicy = "Created"
	Unowned DeletionPolicy = "Unowned"
	// ScaleDown is Unowned, and also scales to zero a workload that the Service gives up.
	ScaleDown DeletionPolicy = "ScaleDown"
	All       DeletionPolicy = "All"
)

// ParseCreationPolicy returns Never with its error.
func ParseCreationPolicy(value string) (CreationPolicy, error) {
	return parsePolicy(value, Never, IfNoWorkload, IfNoPods, IfNoneReady, OnDemand)
}

// ParseDeletionPolicy returns Created with its error.
func ParseDeletionPolicy(value string) (DeletionPolicy, error) {
	return parsePolicy(value, Created, Unowned, ScaleDown, All)
}

// parsePolicy falls back on the first of the valid values.
func parsePolicy[P ~string](value string, valid ...P) (P, error) {
	names := make([]string, len(valid))
	for i, policy := range valid {
		if normalize(value) == normalize(string(policy)) {
			return policy, nil
		}
		names[i] = string(policy)
	}
	return valid[0], fmt.Errorf("%s is not one of %s", printable.Quote(value), strings.Join(names, ", "))
}

// Choices is what a user has set on a Service or a Namespace. A policy is
// empty where the object leaves it open.
type Choices struct {
	OptedOut bool
	Creation CreationPolicy
	Deletion DeletionPolicy
	Delay    Delay
	// SleepAfter is 0 but on a Namespace that sleeps by itself.
	SleepAfter time.Duration
	// WakeIgnore is nil where the object leaves it open.
	WakeIgnore []string
	// Doubtful means that a key of ours has no effect, and may have been meant to protect pods.
	Doubtful bool
	// Problems describes each invalid value, and what it is taken to mean, and
	// each key that was meant as one of ours.
	Problems []string
}

// ReadChoices reads the keys that a Service and a Namespace have in common.
func ReadChoices(on Place, labels, annotations map[string]string) Choices {
	var c Choices
	var err error
	if c.OptedOut, err = OptedOut(labels); err != nil {
		c.Problems, c.Doubtful = append(c.Problems, err.Error()), true
	}
	if value, ok := annotations[CreationPolicyKey]; ok {
		if c.Creation, err = ParseCreationPolicy(value); err != nil {
			c.Problems = append(c.Problems, fmt.Sprintf("%s: %v; using %s", CreationPolicyKey, err, c.Creation))
		}
	}
	if value, ok := annotations[DeletionPolicyKey]; ok {
		if c.Deletion, err = ParseDeletionPolicy(value); err != nil {
			c.Problems = append(c.Problems, fmt.Sprintf("%s: %v; using %s", DeletionPolicyKey, err, c.Deletion))
		}
	}
	if value, ok := annotations[DeletionDelayKey]; ok {
		duration, err := ParseDelay(value)
		c.Delay = Delay{Set: true, Invalid: err != nil, Duration: duration}
		if err != nil {
			c.Problems = append(c.Problems, fmt.Sprintf("%s: %v; using deletion policy %s", DeletionDelayKey, err, Created))
		}
	}
	if value, ok := annotations[SleepAfter]; ok && on == OnNamespace {
		if c.SleepAfter, err = ParseSleepAfter(value); err != nil {
			c.Problems = append(c.Problems, fmt.Sprintf("%s: %v; the namespace stays awake", SleepAfter, err))
		} else {
			c.Creation = cmp.Or(c.Creation, OnDemand)
		}
	}
	if value, ok := annotations[WakeIgnore]; ok {
		if c.WakeIgnore, err = ParseWakeIgnore(value); err != nil {
			c.Problems = append(c.Problems, fmt.Sprintf("%s: %v; it has no effect", WakeIgnore, err))
		}
	}
	misspelt, protective := misspellings(on, labels, annotations)
	c.Problems, c.Doubtful = append(c.Problems, misspelt...), c.Doubtful || protective
	return c
}
