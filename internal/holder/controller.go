package holder

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"servicepods.io/servicepods/internal/wake/call"
)

const (
	// connectTimeout is what a replica costs that has died and is still an endpoint.
	connectTimeout = 500 * time.Millisecond
	// callTimeout is longer, because giving up on a call also cancels its write.
	callTimeout    = 3 * time.Second
	maxAnswerBytes = 64 << 10
)

// controller makes the call to the wake listener.
type controller struct {
	address, tokenFile string
	transport          *http.Transport
	// resolved spares the cluster's DNS a search for each poll, and a wake the wait for one.
	resolved atomic.Pointer[[]string]
}

// refusal is an answer other than 200.
type refusal int

func (r refusal) Error() string {
	return fmt.Sprintf("the answer was %d %s", int(r), http.StatusText(int(r)))
}

func newController(address, tokenFile string) *controller {
	c := &controller{address: address, tokenFile: tokenFile}
	// With no client around it, no proxy or redirect can take the token elsewhere.
	c.transport = &http.Transport{DialContext: c.dial, DisableKeepAlives: true, MaxResponseHeaderBytes: maxAnswerBytes}
	return c
}

func (c *controller) call(ctx context.Context, request call.Request) (call.Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if request == (call.Request{}) {
		c.resolved.Store(nil) // Nobody waits for this call.
	}
	token, err := os.ReadFile(c.tokenFile) // The kubelet rotates it.
	if err != nil {
		return call.Answer{}, err
	}
	body, _ := json.Marshal(request) // Booleans always encode.
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.address+call.Path, bytes.NewReader(body))
	if err != nil {
		return call.Answer{}, err
	}
	post.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	post.Header.Set("Content-Type", "application/json")
	response, err := c.transport.RoundTrip(post)
	if err != nil {
		c.resolved.Store(nil)
		return call.Answer{}, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return call.Answer{}, refusal(response.StatusCode)
	}
	var answer call.Answer
	if err := json.NewDecoder(io.LimitReader(response.Body, maxAnswerBytes)).Decode(&answer); err != nil {
		return call.Answer{}, fmt.Errorf("reading the answer: %w", err)
	}
	return answer, nil
}

func (c *controller) dial(ctx context.Context, network, address string) (conn net.Conn, err error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	resolved := c.resolved.Load()
	if resolved == nil {
		// The transport lets a dial outlive its request.
		lookup, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		found, err := net.DefaultResolver.LookupHost(lookup, host)
		if err != nil {
			return nil, err
		}
		resolved = &found
		c.resolved.Store(resolved)
	}
	dialer := net.Dialer{Timeout: connectTimeout}
	for _, ip := range *resolved {
		if conn, err = dialer.DialContext(ctx, network, net.JoinHostPort(ip, port)); err == nil {
			break
		}
	}
	return conn, err
}
