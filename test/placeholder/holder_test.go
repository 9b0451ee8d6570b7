package placeholder

import (
	"errors"
	"testing"

	"google.golang.org/grpc/codes"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"servicepods.io/servicepods/internal/wake/call"
	"servicepods.io/servicepods/test/kit"
)

func TestAHeldGRPCCallGetsUnavailableWhenItsPortGoes(t *testing.T) {
	t.Parallel()
	h := StartHolder(t, "web")
	client := dialGRPC(t, func() string { return h.Address })
	result := make(chan error, 1)
	go func() {
		_, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{})
		result <- err
	}()
	kit.Eventually(t, "the call to be held", func() error {
		if h.Visits.Load() == 0 {
			return errors.New("no visit")
		}
		return nil
	})
	awaitExit := h.Terminate()
	h.Change(func(service *call.Service) { service.Ports, service.Reason = nil, "CrashLooping" })
	const want = `Service "shop/web" is not ready yet. This is a placeholder from servicepods. The application keeps crashing. (CrashLooping)`
	if got := status.Convert(<-result); got.Code() != codes.Unavailable || got.Message() != want {
		t.Errorf("got %v", got)
	}
	awaitExit()
}
