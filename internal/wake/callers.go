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

const (
	// remembered is how long a reviewed token is believed, and a caller's limits are
	// kept. Each call still checks that the pod exists.
	remembered = 5 * time.Minute
	// knownGood is how long after a review a token can be reviewed again, however many forged ones there are.
	knownGood = time.Hour
)

// callers tells live holders from everyone else.
type callers struct {
	cluster *state.Cluster
	tokens  authenticationv1client.TokenReviewInterface
	// reviews bounds what forged tokens can cost the API server.
	reviews *rate.Limiter

	// reviewed holds the time of each good token's review, by its digest, and limits a *limits for each origin.
	mu               sync.Mutex
	reviewed, limits *cache.Expiring
}

// origin is who a caller claims to be, and where it calls from. The address proves
// nothing. It keeps a token that was forged elsewhere from using up a holder's limits.
type origin struct {
	pod     types.UID
	address string
}

// limits are the rates that one origin is allowed.
type limits struct{ reviews, calls, writes *rate.Limiter }

// caller is a holder.
type caller struct {
	pod *state.Pod
	*limits
}

func newCallers(cluster *state.Cluster, tokens authenticationv1client.TokenReviewInterface) *callers {
	return &callers{cluster: cluster, tokens: tokens, reviews: rate.NewLimiter(100, 100), reviewed: cache.NewExpiring(), limits: cache.NewExpiring()}
}

// identify asks the API server only about a token that claims to be a live holder's.
func (c *callers) identify(ctx context.Context, authorization, address string) (caller, error) {
	token, _ := strings.CutPrefix(authorization, "Bearer ")
	claimed, ok := claimsOf(token)
	switch {
	case !ok:
		return caller{}, errStranger
	case !c.cluster.Complete():
		return caller{}, errUnavailable
	}
	var from caller
	c.cluster.View(claimed.Namespace, func(ix *state.Index) { from.pod = ix.Pod(claimed.Pod.Name) })
	if from.pod == nil || from.pod.UID != claimed.Pod.UID || from.pod.Holder() == nil || from.pod.Finished {
		return caller{}, errStranger
	}

	from.limits = c.limitsOf(origin{from.pod.UID, address})
	if err := c.verify(ctx, token, from); err != nil {
		return caller{}, err
	}
	if !from.calls.Allow() {
		return caller{}, errTooMany
	}
	return from, nil
}

func (c *callers) limitsOf(from origin) *limits {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.limits.Get(from); ok {
		return known.(*limits)
	}
	fresh := &limits{
		reviews: rate.NewLimiter(1, 5), calls: rate.NewLimiter(2*call.Rate, 2*call.Burst),
		// A whole environment may wake at once.
		writes: rate.NewLimiter(10, call.Burst),
	}
	c.limits.Set(from, fresh, remembered)
	return fresh
}

// verify has the API server check the token's signature, expiry and audience, and the pod that it is bound to.
func (c *callers) verify(ctx context.Context, token string, from caller) error {
	digest := sha256.Sum256([]byte(token))
	switch reviewedAt, known := c.reviewed.Get(digest); {
	case known && time.Since(reviewedAt.(time.Time)) < remembered:
		return nil
	case !from.reviews.Allow() || !known && !c.reviews.Allow():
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
		c.reviewed.Delete(digest)
		return errStranger
	}
	c.reviewed.Set(digest, time.Now(), knownGood)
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
