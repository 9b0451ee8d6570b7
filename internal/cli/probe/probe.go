// Package probe connects to pods' ports through the API server, with the user's own rights.
// pods/proxy leads to a pod's address, as a Service does, and pods/portforward to its loopback.
package probe

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Target is a TCP port of a pod.
type Target struct {
	Namespace, Pod string
	Port           int32
}

// Outcome appears in JSON output.
type Outcome string

// The outcomes.
const (
	Open         Outcome = "Open"
	Refused      Outcome = "Refused"
	LoopbackOnly Outcome = "LoopbackOnly"
	TimedOut     Outcome = "TimedOut"
	// Forbidden means that the user lacks a right, and Unknown that something else was in the way.
	Forbidden Outcome = "Forbidden"
	Unknown   Outcome = "Unknown"
	// LeftOut means that the port was not tried.
	LeftOut Outcome = "LeftOut"
)

// IsFault reports whether the port was tried, and did not answer.
func (o Outcome) IsFault() bool { return o == Refused || o == LoopbackOnly || o == TimedOut }

// Attempt is one connection. Detail is another program's words, and may hold anything.
type Attempt struct {
	Outcome Outcome
	Detail  string
}

// Result is what was found at the pod's address and, if the port did not answer there, on its loopback.
type Result struct{ Address, Loopback Attempt }

// Outcome sums the two up.
func (r Result) Outcome() Outcome {
	if r.Address.Outcome == Refused && r.Loopback.Outcome == Open {
		return LoopbackOnly
	}
	return r.Address.Outcome
}

const (
	// Deadline bounds a whole run.
	Deadline = 45 * time.Second
	// atOnce is how many ports are tried at a time.
	atOnce = 32
)

// Check tries one port.
type Check func(context.Context, Target) Result

// All tries the targets in order, a few at a time. Those that Deadline cuts off are LeftOut.
func All(ctx context.Context, targets []Target, check Check) []Result {
	ctx, cancel := context.WithTimeout(ctx, Deadline)
	defer cancel()
	results := make([]Result, len(targets))
	var running errgroup.Group
	running.SetLimit(atOnce)
	for i, target := range targets {
		running.Go(func() error {
			if ctx.Err() == nil {
				results[i] = check(ctx, target)
			}
			if ctx.Err() != nil {
				results[i] = Result{Address: Attempt{Outcome: LeftOut}}
			}
			return nil
		})
	}
	_ = running.Wait() // Nothing returns an error.
	return results
}

// Prober is one user's way to the pods.
type Prober struct {
	config *rest.Config
	core   rest.Interface
	client *http.Client
}

// New makes no request.
func New(config *rest.Config) (*Prober, error) {
	shared, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, err := corev1client.NewForConfigAndClient(config, shared)
	if err != nil {
		return nil, err
	}
	client := *shared
	// A redirect is the application's, and to follow it would send the user's token wherever that says.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Prober{config: config, core: core.RESTClient(), client: &client}, nil
}

// Check tries one port.
func (p *Prober) Check(ctx context.Context, target Target) Result {
	return check(ctx, target, p.atAddress, p.onLoopback)
}

func check(ctx context.Context, target Target, atAddress, onLoopback func(context.Context, Target) Attempt) Result {
	result := Result{Address: atAddress(ctx, target)}
	if outcome := result.Address.Outcome; outcome == Open || outcome == Forbidden {
		return result
	}
	result.Loopback = onLoopback(ctx, target)
	if result.Outcome() == LoopbackOnly {
		// An application that is starting may have begun to listen between the two.
		result.Address = atAddress(ctx, target)
	}
	return result
}
