// Package call is the one request that a placeholder makes of the controller, and
// its answer. The two can be of different releases, so fields are only ever added.
//
// It is a POST of a Request in JSON to Path, with the placeholder's token as a
// bearer token. The token says which Service it is about. Any status but 200 is a
// refusal, and 429 and 503 are worth another try.
package call

import (
	"net/netip"
	"time"
)

const (
	// Path is the only one that the listener serves.
	Path = "/wake"
	// Audience is that of the placeholder's token. The API server accepts it for nothing else.
	Audience = "servicepods.io/wake"
	// Interval is the shortest time between calls that the listener's rate limit allows for long.
	Interval = 50 * time.Millisecond
)

// Request with no field set only shows that the controller can be reached.
type Request struct {
	// Wake says that a client has just connected.
	Wake bool `json:"wake,omitempty"`
	// Holding says that a client waits, and so asks for Backends.
	Holding bool `json:"holding,omitempty"`
	// RelayFailed says that the Backends of an earlier answer could not be reached.
	RelayFailed bool `json:"relayFailed,omitempty"`
}

// Answer comes at once, whether or not the application is ready.
type Answer struct {
	// Backends are some of the ready pods that the Service selects.
	Backends []Backend `json:"backends,omitempty"`
	// Starting says that it selects a pod that is not ready yet, and is not known to be unschedulable.
	Starting bool `json:"starting,omitempty"`
}

// Backend is a pod to relay to.
type Backend struct {
	// Addresses has one for each IP family of the pod.
	Addresses []netip.Addr `json:"addresses"`
	// NamedPorts gives the number of each TCP port that it declares with a name.
	NamedPorts map[string]uint16 `json:"namedPorts,omitempty"`
}
