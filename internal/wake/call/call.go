// Package call has the two requests that a holder makes of the controller, and their
// answers. The two can be of different releases, so fields are only ever added.
//
// Each is a POST of JSON, with the holder's token as a bearer token. The token says
// which namespace it is about. Any status but 200 is a refusal.
package call

import (
	"net/netip"
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
)

const (
	// RoutesPath takes a Poll, and answers with Routes.
	RoutesPath = "/routes"
	// VisitPath takes a Visit, and answers with an Outcome.
	VisitPath = "/visit"
	// Header is on every answer of the listener. One without it is a proxy's.
	Header = "Servicepods-Listener"
	// Audience is that of the holder's token. The API server accepts it for nothing else.
	Audience = "servicepods.io/wake"
	// LongestWait is how long the listener keeps a Poll waiting for a change.
	LongestWait = 15 * time.Second
	// Rate is how many calls of each kind a holder may make in a second.
	Rate = 50
	// Burst is how many it may make at once.
	Burst = 100
	// MaxBodyBytes bounds a request, and an answer.
	MaxBodyBytes = 4 << 20
)

// Poll asks what the holder stands in for.
type Poll struct {
	// Known is the Version of the last Routes. The answer waits while that is still true.
	Known string `json:"known,omitempty"`
	// Services are those for which the holder has a port open or a connection held. They
	// are in the answer even if it has left them.
	Services []string `json:"services,omitempty"`
}

// Routes is all that a holder needs to know.
type Routes struct {
	Version string `json:"version"`
	// Services leaves out any that the holder must no longer hold or relay for.
	Services []Service `json:"services,omitempty"`
	// Retired means that another holder has taken over. This one exits when it has no connection left.
	Retired bool `json:"retired,omitempty"`
	// Stopping has the addresses of the pods that sleep is stopping. Their connections wake nothing.
	Stopping []netip.Addr `json:"stopping,omitempty"`
	// Woken means that a wake has overtaken those pods. They may be serving its visitors, and
	// there is something to wait for, so their connections are held like any other.
	Woken bool `json:"woken,omitempty"`
	// Watch is nil unless the namespace sleeps when nobody visits.
	Watch *Watch `json:"watch,omitempty"`
}

// Watch has the holder report its visitors, whether it holds or relays them.
type Watch struct {
	// Rest is how long after it has sent one report the holder need not send another.
	Rest time.Duration `json:"rest"`
	// Insiders has the addresses of the pods that sleep would stop, which are no visitors.
	Insiders []netip.Addr `json:"insiders,omitempty"`
	// Incomplete means that one of those pods has yet to report its address, and may be connecting already.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Service is one that the holder has joined, or has been asked about.
type Service struct {
	Name string `json:"name"`
	// Headless means that clients find the holder through DNS, and so go on coming for longer.
	Headless bool `json:"headless,omitempty"`
	// Going means that a sleep has been asked for, or may yet take its Backends, so that no client should stay with them.
	Going bool `json:"going,omitempty"`
	// Reason is why it does not answer, for the holder's own answers.
	Reason diagnosis.Reason `json:"reason,omitempty"`
	// Parts is zero unless an HTTP port is without Backends.
	Parts Parts `json:"parts,omitzero"`
	// Ignore has the entries of wake-ignore: path prefixes, which begin with a slash, and
	// parts of a User-Agent, in lower case.
	Ignore []string `json:"ignore,omitempty"`
	Ports  []Port   `json:"ports"`
}

// Parts counts the workloads that a wake starts, for the waiting page. Anyone may visit that, so it has no names.
type Parts struct {
	// Ready counts those that have a ready pod.
	Ready int `json:"ready"`
	Total int `json:"total"`
}

// Port is a TCP port of a Service.
type Port struct {
	// Name is the Service port's, which may be empty if it has only one.
	Name string `json:"name,omitempty"`
	// Listen is the holder's port, or zero unless the holder is joined. No two are the same.
	Listen uint16 `json:"listen,omitempty"`
	// HTTP means that it may carry HTTP without TLS, in which the client speaks first.
	HTTP bool `json:"http,omitempty"`
	// Untold means that this is only a guess, so that a long silence may be a client's wait for the server.
	Untold bool `json:"untold,omitempty"`
	// Backends are some of the ready pods that the Service selects.
	Backends []netip.AddrPort `json:"backends,omitempty"`
	// Stopping are some of its pods that sleep is stopping. While there are no Backends, they
	// take the connections of the other such pods, which may have requests to finish.
	Stopping []netip.AddrPort `json:"stopping,omitempty"`
}

// Visit asks that a Service's workloads be woken. It does nothing for those that are up.
type Visit struct {
	Service string `json:"service"`
	// From and Agent are the visitor's address and User-Agent, for the event.
	From  netip.Addr `json:"from,omitzero"`
	Agent string     `json:"agent,omitempty"`
	// Wakes counts the recent visits to this Service that scaled something.
	Wakes int `json:"wakes,omitempty"`
	// Seen makes the call a report for the Watch. It restarts the namespace's clock, and wakes
	// what sleep has stopped, but nothing that someone else has.
	Seen bool `json:"seen,omitempty"`
	// RelayFailed says that the Backends cannot be reached. Such a call wakes nothing, and
	// takes a holder that only watches out of the path.
	RelayFailed bool `json:"relayFailed,omitempty"`
}

// Outcome comes at once, whether or not the application is ready.
type Outcome struct {
	// Scaled means that this call scaled up a workload.
	Scaled bool `json:"scaled,omitempty"`
}
