//go:build clients

package clients

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"golang.org/x/net/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthv1 "google.golang.org/grpc/health/grpc_health_v1"
)

func listen(t *testing.T, at address) net.Listener {
	listener, err := net.Listen("tcp", at.String())
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestGRPC(t *testing.T) {
	t.Parallel()
	wake(t, "grpc", func(at address) {
		server, listener := grpc.NewServer(), listen(t, at)
		healthv1.RegisterHealthServer(server, health.NewServer())
		t.Cleanup(server.Stop)
		go func() { _ = server.Serve(listener) }()
	}, func(ctx context.Context, at address) error {
		var dialled atomic.Bool
		channel, err := grpc.NewClient("passthrough:///"+at.String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDisableRetry(),
			grpc.WithContextDialer(func(ctx context.Context, address string) (net.Conn, error) {
				if dialled.Swap(true) {
					return nil, errors.New("it needed a second connection")
				}
				return new(net.Dialer).DialContext(ctx, "tcp", address)
			}))
		if err != nil {
			return err
		}
		defer channel.Close()
		_, err = healthv1.NewHealthClient(channel).Check(ctx, &healthv1.HealthCheckRequest{})
		return err
	})
}

func TestHTTPSWithTheApplicationsCertificate(t *testing.T) {
	t.Parallel()
	need(t, "curl")
	// It lends its certificate, for example.com, and is the only one that curl trusts.
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	trusted := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}), 0o600))

	wake(t, "https", func(at address) {
		server, listener := &http.Server{TLSConfig: lender.TLS.Clone()}, listen(t, at)
		server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "hello, "+r.TLS.ServerName) })
		go func() { _ = server.ServeTLS(listener, "", "") }()
	}, func(ctx context.Context, at address) error {
		return prints(ctx, "hello, example.com", "", "curl", "--silent", "--show-error", "--noproxy", "*", "--cacert", trusted,
			"--connect-to", "::"+at.String(), "https://example.com/")
	})
}

func TestWebSocket(t *testing.T) {
	t.Parallel()
	wake(t, "web", func(at address) {
		listener := listen(t, at)
		go func() {
			_ = http.Serve(listener, websocket.Handler(func(conn *websocket.Conn) { _, _ = io.Copy(conn, conn) }))
		}()
	}, func(ctx context.Context, at address) error {
		config, err := websocket.NewConfig("ws://"+at.String(), "http://"+at.String())
		if err != nil {
			return err
		}
		conn, err := config.DialContext(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		for _, sent := range []string{"one", "two"} {
			var got string
			if err := errors.Join(websocket.Message.Send(conn, sent), websocket.Message.Receive(conn, &got)); err != nil {
				return err
			}
			if got != sent {
				return fmt.Errorf("got %q, want %q", got, sent)
			}
		}
		return nil
	})
}
