// Package marks names the keys that servicepods reads and writes, and reads
// their values. The chart's CEL expressions read the same values, and must
// agree with this package on what each one means.
package marks

import (
	"fmt"
	"strings"

	"servicepods.io/servicepods/internal/printable"
)

// Keys that servicepods writes. They are stored in users' clusters, so every
// later release must read them.
const (
	// Finalizer holds a Service until its pods are dealt with.
	Finalizer = "servicepods.io/delete-pods"
	// OriginalSelector annotates a Service with the selector last acted on.
	OriginalSelector = "servicepods.io/original-selector"
	// Restricted annotates a Service whose selector was chosen by someone who
	// may not delete pods.
	Restricted = "servicepods.io/restricted"
	// SweepCutoff is only read, and then removed. With it, 0.2.0 annotated a Service whose
	// selector change was deleting a workload's pods. Newer pods are their replacements.
	SweepCutoff = "servicepods.io/sweep-cutoff"
	// Backed is the type of a Service's status condition.
	Backed = "servicepods.io/Backed"
	// Serving is the type of a condition that, unlike Backed, is not True of a placeholder.
	Serving = "servicepods.io/Serving"
	// Swept is only read, and then removed. It is the type of a condition by which 0.2.0
	// said that the pods of an old selector, its message, were dealt with.
	Swept = "servicepods.io/Swept"
	// Yielded is the type of a condition that a Service has while its placeholder
	// stays away for a workload that could not get a pod.
	Yielded = "servicepods.io/Yielded"
	// DeleteAfter annotates someone else's pod, or a workload, with a Schedule.
	DeleteAfter = "servicepods.io/delete-after"
	// Replicas annotates a workload that we have scaled to zero with the count that it had.
	Replicas = "servicepods.io/replicas"
	// CreatedFor annotates our pod with the name of its Service.
	CreatedFor = "servicepods.io/created-for"
	// Diagnosis annotates a placeholder with the reason of its Service's Serving
	// condition, which it reads through the downward API.
	Diagnosis = "servicepods.io/diagnosis"
	// Holder labels a namespace's holder, with the value "true".
	Holder = "servicepods.io/holder"
	// Retired annotates a holder with the time at which another took over.
	Retired = "servicepods.io/retired"
	// LastReplicas annotates a workload that someone else has scaled to zero with the count
	// that a wake brings back. Unlike Replicas, it makes nothing happen by itself.
	LastReplicas = "servicepods.io/last-replicas"
	// Asleep annotates a workload that a sleep has stopped with a Sleep. Once all are up
	// again, Woken takes its place until the next.
	Asleep = "servicepods.io/asleep"
	Woken  = "servicepods.io/woken"
	// SleepBy annotates a workload that `servicepods sleep` asks to sleep with when that request ends.
	SleepBy = "servicepods.io/sleep-by"
	// LastVisit annotates a holder with the last Visit that it has reported.
	LastVisit = "servicepods.io/last-visit"
)

// domain begins every key of ours.
const domain = "servicepods.io/"

// written has the annotations and the label above. They turn up wherever people copy metadata.
var written = []string{OriginalSelector, SweepCutoff, DeleteAfter, Replicas, CreatedFor, Diagnosis, Holder, Retired, LastReplicas, Asleep, Woken, SleepBy, LastVisit}

// FieldManager is our name in an object's managedFields.
const FieldManager = "servicepods"

// Keys that users write.
const (
	// Enabled, as a label with the value "false", opts a Service or a Namespace out.
	// Under --opt-in, a Namespace joins with the value "true".
	Enabled = "servicepods.io/enabled"
	// CreationPolicyKey annotates a Service or a Namespace with a CreationPolicy.
	CreationPolicyKey = "servicepods.io/creation-policy"
	// DeletionPolicyKey annotates a Service or a Namespace with a DeletionPolicy.
	DeletionPolicyKey = "servicepods.io/deletion-policy"
	// DeletionDelayKey annotates a Service or a Namespace with how long other
	// people's pods outlive their selector.
	DeletionDelayKey = "servicepods.io/deletion-delay"
	// Image annotates a Service with an image to run in place of the placeholder.
	Image = "servicepods.io/image"
	// PodTemplate annotates a Service with the name of a PodTemplate to run in
	// place of the placeholder.
	PodTemplate = "servicepods.io/pod-template"
	// WakeReplicas annotates a workload with the count that a connection scales it to.
	WakeReplicas = "servicepods.io/wake-replicas"
	// SleepAfter annotates a Namespace with how long it stays awake with no visit.
	SleepAfter = "servicepods.io/sleep-after"
	// WakeIgnore annotates a Service or a Namespace with the requests that wake nothing.
	WakeIgnore = "servicepods.io/wake-ignore"
	// Keep annotates or labels someone else's pod that must never be deleted, or a
	// workload that must never be scaled down.
	Keep = "servicepods.io/keep"
)

// IsSet reads Restricted. It protects pods, so anything but "false"
// counts as true.
func IsSet(annotations map[string]string, key string) bool {
	value, ok := annotations[key]
	return ok && normalize(value) != "false"
}

// OptedOut reads the Enabled label. Only the exact value counts, because the
// webhook's namespace selector can match no other way; a value that is neither
// true nor false comes back as an error, to be shown to the user.
func OptedOut(labels map[string]string) (bool, error) {
	value, ok := labels[Enabled]
	if !ok || value == "false" || normalize(value) == "true" {
		return value == "false", nil
	}
	return false, fmt.Errorf(`label %s=%s does not opt out: the value must be exactly "false"`, Enabled, printable.Quote(value))
}

// SameValue compares two annotation values as the guard does.
func SameValue(a, b string) bool { return normalize(a) == normalize(b) }

// normalize is CEL's trim().lowerAscii(). Unicode case folding would accept
// spellings that the admission policy reads differently.
func normalize(value string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSpace(value))
}
