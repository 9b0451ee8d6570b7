package marks

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"servicepods.io/servicepods/internal/printable"
)

// ReadReplicas reads Replicas or LastReplicas. The count is 0 if that is absent or cannot be read.
func ReadReplicas(annotations map[string]string, key string) (count int32, annotated bool) {
	value, annotated := annotations[key]
	if count, valid := parseReplicas(value); valid {
		return count, true
	}
	return 0, annotated
}

// ReadWakeReplicas returns 0 if the annotation is absent, and also with an error.
func ReadWakeReplicas(annotations map[string]string) (int32, error) {
	value, ok := annotations[WakeReplicas]
	if !ok {
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			if intendedKey(key) == WakeReplicas {
				return 0, fmt.Errorf("annotation %s has no effect: write %s", printable.Line(key, longestKey), WakeReplicas)
			}
		}
		return 0, nil
	}
	count, valid := parseReplicas(value)
	if !valid {
		return 0, fmt.Errorf("%s: %s is not a whole number from 1 up, and has no effect", WakeReplicas, printable.Quote(value))
	}
	return count, nil
}

func parseReplicas(value string) (count int32, valid bool) {
	parsed, err := strconv.ParseInt(normalize(value), 10, 32)
	return int32(parsed), err == nil && parsed > 0
}
