// Package diagnosis says why a Service does not answer. It has no client and no
// clock, so the condition, the command line and the placeholder all agree.
package diagnosis

// Reason is the reason of the Serving condition. It also appears in metric
// labels, JSON output and on placeholders, so none may be renamed.
type Reason string

// The faults that can be diagnosed.
const (
	NoPods           Reason = "NoPods"
	SelectorMismatch Reason = "SelectorMismatch"
	ScaledToZero     Reason = "ScaledToZero"
	PodsRefused      Reason = "PodsRefused"
	ImagePullFailed  Reason = "ImagePullFailed"
	ConfigError      Reason = "ConfigError"
	CrashLooping     Reason = "CrashLooping"
	Unschedulable    Reason = "Unschedulable"
	PortMismatch     Reason = "PortMismatch"
	NotReady         Reason = "NotReady"
	Starting         Reason = "Starting"
	Stuck            Reason = "Stuck"
	Finished         Reason = "Finished"

	// WakeBlocked is what the planner gives in place of ScaledToZero, under the policy OnDemand.
	WakeBlocked Reason = "WakeBlocked"
)

var sentences = map[Reason]string{
	NoPods:           "No pod or workload matches the Service's selector.",
	SelectorMismatch: "The Service's selector matches nothing, and may have a typo.",
	ScaledToZero:     "The application is scaled to zero.",
	PodsRefused:      "The cluster refuses to create the application's pods.",
	ImagePullFailed:  "The application's image cannot be pulled.",
	ConfigError:      "The application's configuration is missing or invalid.",
	CrashLooping:     "The application keeps crashing.",
	Unschedulable:    "No node can run the application.",
	PortMismatch:     "The application does not have the port that the Service names.",
	NotReady:         "The application is running, and is not ready.",
	Starting:         "The application is starting.",
	Stuck:            "The application is waiting for its volumes or its network.",
	Finished:         "The application has run to its end.",
	WakeBlocked:      "The application is asleep, and cannot be woken.",
}

// Sentence explains the reason to anyone, and so names nothing. It takes any
// value: a placeholder reads it from an annotation that others may write.
func (r Reason) Sentence() string {
	if sentence, ok := sentences[r]; ok {
		return sentence
	}
	return "Nothing is ready to answer for the Service."
}
