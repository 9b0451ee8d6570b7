package wake

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"

	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// remembered is how long a reviewed token is believed, and a placeholder's limits
// are kept. Each call still checks that the pod exists.
const remembered = 5 * time.Minute

// callers tells live placeholders from everyone else.
type callers struct {
	cluster *state.Cluster
	tokens  authenticationv1client.TokenReviewInterface
	// reviews bounds what forged tokens can cost the API server.
	reviews *rate.Limiter

	// reviewed holds the digests of good tokens, and limits a *limits for each pod's UID.
	mu               sync.Mutex
	reviewed, limits *cache.Expiring
}

// limits are one placeholder's. A forged token uses up only its reviews, so it cannot
// lock out a placeholder that has called before.
type limits struct{ reviews, calls, writes, warnings *rate.Limiter }

// caller is a placeholder, and the Service that owns it.
type caller struct {
	pod     *state.Pod
	service *state.Service
	*limits
}

func newCallers(cluster *state.Cluster, tokens authenticationv1client.TokenReviewInterface) *callers {
	return &callers{cluster: cluster, tokens: tokens, reviews: rate.NewLimiter(100, 100), reviewed: cache.NewExpiring(), limits: cache.NewExpiring()}
}

// identify asks the API server only about a token that claims to be a live placeholder's.
func (c *callers) identify(ctx context.Context, authorization string) (caller, error) {
	token, _ := strings.CutPrefix(authorization, "Bearer ")
	claimed, ok := claimsOf(token)
	switch {
	case !ok:
		return caller{}, errStranger
	case !c.cluster.Complete():
		return caller{}, errUnavailable
	}
	var from caller
	c.cluster.View(claimed.Namespace, func(ix *state.Index) {
		if from.pod = ix.Pod(claimed.Pod.Name); from.pod != nil {
			from.service = ix.Service(from.pod.CreatedFor)
		}
	})
	if from.service == nil || from.pod.UID != claimed.Pod.UID || !from.pod.Placeholder || from.pod.Finished || from.pod.Owner.UID != from.service.UID {
		return caller{}, errStranger
	}

	from.limits = c.limitsOf(from.pod.UID)
	if err := c.verify(ctx, token, from); err != nil {
		return caller{}, err
	}
	if !from.calls.Allow() {
		return caller{}, errTooMany
	}
	return from, nil
}

func (c *callers) limitsOf(pod types.UID) *limits {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.limits.Get(pod); ok {
		return known.(*limits)
	}
	fresh := &limits{
		reviews: rate.NewLimiter(1, 5), calls: rate.NewLimiter(2*rate.Every(call.Interval), 40),
		writes: rate.NewLimiter(2, 3), warnings: rate.NewLimiter(rate.Every(time.Minute), 1),
	}
	c.limits.Set(pod, fresh, remembered)
	return fresh
}

// verify has the API server check the token's signature, expiry and audience, and the pod that it is bound to.
func (c *callers) verify(ctx context.Context, token string, from caller) error {
	digest := sha256.Sum256([]byte(token))
	if _, known := c.reviewed.Get(digest); known {
		return nil
	}
	if !from.reviews.Allow() || !c.reviews.Allow() {
		return errTooMany
	}
	review, err := c.tokens.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{call.Audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("reviewing a token: %w", err)
	}
	status := review.Status
	boundTo := status.User.Extra["authentication.kubernetes.io/pod-uid"]
	if !status.Authenticated || !slices.Contains(status.Audiences, call.Audience) || !slices.Equal(boundTo, []string{string(from.pod.UID)}) {
		return errStranger
	}
	c.reviewed.Set(digest, true, remembered)
	return nil
}

// claims is what a service-account token says of its pod.
type claims struct {
	Namespace string `json:"namespace"`
	Pod       struct {
		Name string    `json:"name"`
		UID  types.UID `json:"uid"`
	} `json:"pod"`
}

// claimsOf does not check the signature.
func claimsOf(token string) (claims, bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return claims{}, false
	}
	var payload struct {
		Claims claims `json:"kubernetes.io"`
	}
	text, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(text, &payload) != nil {
		return claims{}, false
	}
	return payload.Claims, true
}
