package wake

import (
	"context"
	"crypto/sha256"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// accepted is a connection that only has an address. No socket is behind it.
type accepted struct {
	net.Conn
	host   int
	closed bool
}

func (c *accepted) RemoteAddr() net.Addr {
	return &net.TCPAddr{IP: net.IPv4(127, 0, byte(c.host>>8), byte(c.host))}
}

func (c *accepted) Close() error {
	c.closed = true
	return nil
}

func TestConnectionsPastALimitAreClosed(t *testing.T) {
	all := &connections{open: map[netip.Addr]int{}}
	admits := func(host int) bool {
		conn := &accepted{host: host}
		if all.track(conn, http.StateNew); conn.closed {
			all.track(conn, http.StateClosed)
		}
		return !conn.closed
	}
	for host := range 256 {
		for i := range 33 {
			if got := admits(host); got != (i < 32) {
				t.Fatalf("connection %d from address %d is admitted: %t", i+1, host, got)
			}
		}
	}
	if admits(256) {
		t.Error("connection 8,193 is admitted")
	}
	all.track(&accepted{host: 0}, http.StateClosed)
	if !admits(256) {
		t.Error("a closed connection still counts")
	}
}

// approver counts the reviews, and takes every token for that of the pod with the UID "uid".
type approver struct{ reviews int }

func (a *approver) Create(context.Context, *authenticationv1.TokenReview, metav1.CreateOptions) (*authenticationv1.TokenReview, error) {
	a.reviews++
	return &authenticationv1.TokenReview{Status: authenticationv1.TokenReviewStatus{
		Authenticated: true, Audiences: []string{call.Audience},
		User: authenticationv1.UserInfo{Extra: map[string]authenticationv1.ExtraValue{"authentication.kubernetes.io/pod-uid": {"uid"}}},
	}}, nil
}

func TestAKnownTokenIsReviewedAgainWhateverTheLimits(t *testing.T) {
	server := &approver{}
	c := newCallers(&state.Cluster{}, server)
	from := caller{pod: &state.Pod{UID: "uid"}, limits: c.limitsOf(origin{})}
	expect := func(step, token string, want error, reviews int) {
		t.Helper()
		if err := c.verify(t.Context(), token, from); !errors.Is(err, want) || server.reviews != reviews {
			t.Errorf("%s: got %v after %d reviews, want %v after %d", step, err, server.reviews, want, reviews)
		}
	}
	expect("the first call", "known", nil, 1)
	expect("the second", "known", nil, 1)

	c.reviews = rate.NewLimiter(0, 0)
	expect("a new token, with no reviews left", "new", errTooMany, 1)
	c.reviewed.Set(sha256.Sum256([]byte("known")), time.Now().Add(-5*time.Minute), knownGood)
	expect("five minutes later", "known", nil, 2)
}
