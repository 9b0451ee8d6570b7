package placeholder

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"
)

// dialGRPC returns a channel whose connections go wherever address then says, as
// those to a ClusterIP do.
func dialGRPC(t *testing.T, address func() string) healthv1.HealthClient {
	channel, err := grpc.NewClient("passthrough:///web", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", address())
		}))
	must(t, err)
	t.Cleanup(func() { _ = channel.Close() })
	return healthv1.NewHealthClient(channel)
}

func TestGRPCClientGetsUnavailable(t *testing.T) {
	t.Parallel()
	p := Start(t, "shop/web")
	p.SetReason("CrashLooping")
	client := dialGRPC(t, func() string { return p.Address })
	check := func(call string, err error) {
		const want = `Service "shop/web" is not ready yet. This is a placeholder from servicepods. The application keeps crashing. (CrashLooping)`
		if got := status.Convert(err); got.Code() != codes.Unavailable || got.Message() != want {
			t.Errorf("%s: %v", call, err)
		}
	}

	for range 200 {
		_, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{})
		check("a unary call", err)
	}
	_, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{Service: strings.Repeat("x", 3<<20)})
	check("a large message", err)
	stream, err := client.Watch(t.Context(), &healthv1.HealthCheckRequest{})
	must(t, err)
	_, err = stream.Recv()
	check("a stream", err)

	// A call that meets GOAWAY twice gets gRPC's own message.
	var calls sync.WaitGroup
	for range 100 {
		calls.Go(func() {
			if _, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{}); status.Code(err) != codes.Unavailable {
				t.Errorf("one of many calls at once: %v", err)
			}
		})
	}
	calls.Wait()
}

func TestGRPCChannelReachesTheApplicationWithItsNextCall(t *testing.T) {
	t.Parallel()
	p := Start(t, "shop/web")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	application := grpc.NewServer()
	healthv1.RegisterHealthServer(application, health.NewServer())
	go func() { _ = application.Serve(listener) }()
	t.Cleanup(application.Stop)

	for range 50 {
		var handedOver atomic.Bool
		client := dialGRPC(t, func() string {
			if handedOver.Load() {
				return listener.Addr().String()
			}
			return p.Address
		})
		if _, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{}); status.Code(err) != codes.Unavailable {
			t.Fatalf("before the hand-over: %v", err)
		}
		handedOver.Store(true)
		_, err := client.Check(t.Context(), &healthv1.HealthCheckRequest{})
		must(t, err)
	}
}

func TestAnswersAfterSIGTERMAndThenExits(t *testing.T) {
	t.Parallel()
	p := Start(t, "shop/web")
	awaitExit := p.Terminate()
	for range 200 {
		response, err := http.Get("http://" + p.Address)
		must(t, err)
		must(t, response.Body.Close())
		if response.StatusCode != http.StatusServiceUnavailable {
			t.Fatal(response.Status)
		}
	}
	awaitExit()
}
