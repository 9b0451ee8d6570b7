// Package wake is the listener that holders call under the policy OnDemand. It
// runs on every replica and does its own write, so a wake needs no leader.
package wake

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// callTimeout frees a call from an API server that hangs. The holder calls again.
const callTimeout = 5 * time.Second

// Setup adds the listener to the manager. The reconciler's watches keep cluster current.
func Setup(mgr manager.Manager, address string, planner *plan.Planner, cluster *state.Cluster) error {
	client, err := kubernetes.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return fmt.Errorf("creating a client: %w", err)
	}
	h := &handler{
		planner: planner, cluster: cluster, client: client, callers: newCallers(cluster, client.AuthenticationV1().TokenReviews()),
		recorder: mgr.GetEventRecorder("servicepods"), log: mgr.GetLogger().WithName("wake"),
		warned: cache.NewExpiring(), stopping: make(chan struct{}),
	}
	server := newServer(address, h)
	server.RegisterOnShutdown(sync.OnceFunc(func() { close(h.stopping) }))
	return errors.Join(registerMetrics(), mgr.Add(&manager.Server{Name: "wake", Server: server, ShutdownTimeout: new(callTimeout)}))
}

type handler struct {
	planner  *plan.Planner
	cluster  *state.Cluster
	client   kubernetes.Interface
	callers  *callers
	recorder events.EventRecorder
	log      logr.Logger
	warned   *cache.Expiring
	// stopping ends the polls that wait, which would hold up a shutdown.
	stopping chan struct{}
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
	w.Header().Set(call.Header, "1")
	var err error = errMalformed
	switch {
	case r.Method != http.MethodPost:
	case r.URL.Path == call.RoutesPath:
		err = serve(h, w, r, call.LongestWait, h.poll)
	case r.URL.Path == call.VisitPath:
		err = serve(h, w, r, 0, h.visit)
	}
	if err == nil {
		countCall(http.StatusOK)
		return
	}
	// A refusal is counted and not logged, so that a flood cannot fill the log.
	refused, expected := errors.AsType[refusal](err)
	if !expected {
		h.log.Error(err, "Cannot answer a holder")
		refused = errUnavailable
	}
	countCall(int(refused))
	http.Error(w, refused.Error(), int(refused))
}

// serve answers one kind of call, which may wait so long. It reads no body until it knows the caller.
func serve[Request, Answer any](h *handler, w http.ResponseWriter, r *http.Request, waits time.Duration, answer func(context.Context, caller, Request) (Answer, error)) error {
	identifying, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	address, _, _ := net.SplitHostPort(r.RemoteAddr) // A TCP connection's always splits.
	from, err := h.callers.identify(identifying, r.Header.Get("Authorization"), address)
	if err != nil {
		return err
	}
	// The review may have used up the server's time for reading.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout))
	var request Request
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, call.MaxBodyBytes))
	if err != nil || json.Unmarshal(body, &request) != nil {
		return errMalformed
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})

	ctx, cancel := context.WithTimeout(r.Context(), waits+callTimeout)
	defer cancel()
	result, err := answer(ctx, from, request)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(result) // The caller has gone, and will call again.
	return nil
}
