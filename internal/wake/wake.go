// Package wake is the listener that placeholders call under the policy OnDemand. It
// runs on every replica and does its own write, so a wake needs no leader.
package wake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

const (
	maxBodyBytes = 256
	// callTimeout frees a call from an API server that hangs. The placeholder calls again.
	callTimeout = 5 * time.Second
)

// Setup adds the listener to the manager. The reconciler's watches keep cluster current.
func Setup(mgr manager.Manager, address string, planner *plan.Planner, cluster *state.Cluster) error {
	client, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}
	h := &handler{
		planner: planner, cluster: cluster, client: client, callers: newCallers(cluster, client.AuthenticationV1().TokenReviews()),
		recorder: mgr.GetEventRecorder("servicepods"), log: mgr.GetLogger().WithName("wake"),
	}
	return errors.Join(registerMetrics(), mgr.Add(&manager.Server{Name: "wake", Server: newServer(address, h), ShutdownTimeout: new(callTimeout)}))
}

type handler struct {
	planner  *plan.Planner
	cluster  *state.Cluster
	client   kubernetes.Interface
	callers  *callers
	recorder events.EventRecorder
	log      logr.Logger
}

// refusal is an error whose HTTP status is all that the caller learns.
type refusal int

func (r refusal) Error() string { return http.StatusText(int(r)) }

const (
	errMalformed   refusal = http.StatusBadRequest
	errStranger    refusal = http.StatusForbidden
	errTooMany     refusal = http.StatusTooManyRequests
	errUnavailable refusal = http.StatusServiceUnavailable
)

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	answer, err := h.answer(ctx, w, r)
	if err == nil {
		countCall(http.StatusOK)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(answer) // The caller has gone, and will call again.
		return
	}
	// A refusal is counted and not logged, so that a flood cannot fill the log.
	refused, expected := errors.AsType[refusal](err)
	if !expected {
		h.log.Error(err, "Cannot answer a placeholder")
		refused = errUnavailable
	}
	countCall(int(refused))
	http.Error(w, refused.Error(), int(refused))
}

func (h *handler) answer(ctx context.Context, w http.ResponseWriter, r *http.Request) (call.Answer, error) {
	var request call.Request
	if r.Method != http.MethodPost || r.URL.Path != call.Path || json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBodyBytes)).Decode(&request) != nil {
		return call.Answer{}, errMalformed
	}
	address, _, _ := net.SplitHostPort(r.RemoteAddr) // A TCP connection's always splits.
	from, err := h.callers.identify(ctx, r.Header.Get("Authorization"), address)
	if err != nil {
		return call.Answer{}, err
	}
	if request.RelayFailed {
		h.warn(from, "the placeholder cannot reach the Service's ready pods; a NetworkPolicy must allow that, and they must listen on the target port")
	}
	if request.Wake {
		if err := h.wake(ctx, from); err != nil {
			return call.Answer{}, err
		}
	}
	if !request.Holding {
		return call.Answer{}, nil
	}
	return h.backends(ctx, from.service)
}
