package standin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"servicepods.io/servicepods/internal/wake/call"
)

const (
	// connectTimeout is what a replica costs that has died and is still an endpoint.
	connectTimeout = 500 * time.Millisecond
	// callTimeout is longer, because giving up on a visit also cancels its write.
	callTimeout = 3 * time.Second
	// contactLasts keeps a holder ready through a restart of the controller.
	contactLasts = 30 * time.Second
	// lookupLasts is the least time between DNS searches, once one has succeeded.
	lookupLasts = 30 * time.Second
)

// backOff is the pause after so many failed calls in a row. The first retries are quick:
// another replica may answer, or one whose cache has yet to show this pod.
func backOff(failures int) time.Duration {
	return min(25*time.Millisecond<<min(failures, 10), 3*time.Second)
}

// controller makes the calls to the wake listener.
type controller struct {
	address, tokenFile string
	transport          http.RoundTripper
	lookUp             func(ctx context.Context, host string) ([]string, error)
	polls, visits      *rate.Limiter
	lastContact        atomic.Pointer[time.Time]
	// lost means that the last call did not reach the listener, whose address may have changed.
	lost atomic.Bool

	resolving  sync.Mutex
	resolved   []string
	lookupErr  error
	lookedUpAt time.Time
	lookupGap  time.Duration
}

func newController(address, tokenFile string) *controller {
	c := &controller{
		address: address, tokenFile: tokenFile, lookUp: net.DefaultResolver.LookupHost,
		// Calls that are delayed arrive in bunches, so these leave a margin.
		polls: rate.NewLimiter(call.Rate/2, call.Burst/2), visits: rate.NewLimiter(call.Rate, call.Burst/2),
	}
	// With no client around it, no proxy or redirect can take the token elsewhere.
	c.transport = &http.Transport{DialContext: c.dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes}
	return c
}

func (c *controller) poll(ctx context.Context, poll call.Poll) (routes call.Routes, err error) {
	if err = c.polls.Wait(ctx); err == nil {
		err = c.post(ctx, call.RoutesPath, call.LongestWait+callTimeout, poll, &routes)
	}
	return routes, err
}

func (c *controller) visit(ctx context.Context, visit call.Visit) (outcome call.Outcome, err error) {
	if err = c.visits.Wait(ctx); err == nil {
		err = c.post(ctx, call.VisitPath, callTimeout, visit, &outcome)
	}
	return outcome, err
}

// inContact counts a busy listener as reached, and one that does not know this pod as not.
func (c *controller) inContact() bool {
	last := c.lastContact.Load()
	return last != nil && time.Since(*last) < contactLasts
}

func (c *controller) post(ctx context.Context, path string, timeout time.Duration, question, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	token, err := os.ReadFile(c.tokenFile) // The kubelet rotates it.
	if err != nil {
		return err
	}
	body, _ := json.Marshal(question) // Both kinds always encode.
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	post.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	post.Header.Set("Content-Type", "application/json")
	response, err := c.transport.RoundTrip(post)
	reached := err == nil && len(response.Header.Values(call.Header)) > 0
	c.lost.Store(!reached)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !reached {
		return fmt.Errorf("something other than the controller answered with %s", response.Status)
	}
	if response.StatusCode != http.StatusOK {
		return errors.New("the answer was " + response.Status)
	}
	// A refusal is no contact. A holder that stayed ready would be given ports that it never hears of.
	c.lastContact.Store(new(time.Now()))
	return json.NewDecoder(io.LimitReader(response.Body, call.MaxBodyBytes)).Decode(answer)
}

func (c *controller) dial(ctx context.Context, network, address string) (socket net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := c.resolve(ctx, host)
	// A poll is silent while it waits. These probes find within 3 s that its replica has died.
	dialer := net.Dialer{Timeout: connectTimeout, KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: time.Second, Interval: time.Second, Count: 2}}
	for _, ip := range ips {
		if socket, err = dialer.DialContext(ctx, network, net.JoinHostPort(ip, port)); err == nil {
			break
		}
	}
	return socket, err
}

// resolve spares the cluster's DNS a search for each call, and a wake the wait for one.
// It returns the last addresses that it found, also beside an error.
func (c *controller) resolve(ctx context.Context, host string) ([]string, error) {
	c.resolving.Lock()
	defer c.resolving.Unlock()
	if (c.resolved == nil || c.lost.Load()) && time.Since(c.lookedUpAt) >= c.lookupGap {
		ctx, cancel := context.WithTimeout(ctx, callTimeout) // The transport lets a dial outlive its request.
		defer cancel()
		found, err := c.lookUp(ctx, host)
		c.lookedUpAt, c.lookupErr, c.lookupGap = time.Now(), err, min(cmp.Or(2*c.lookupGap, time.Second/2), lookupLasts)
		if err == nil {
			c.resolved, c.lookupGap = found, lookupLasts
		}
	}
	return c.resolved, c.lookupErr
}
