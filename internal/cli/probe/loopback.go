package probe

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// forwardTimeout leaves room for the second that a runtime waits for the application to close.
const forwardTimeout = 10 * time.Second

// onLoopback has the container runtime connect to localhost inside the pod, and sends nothing.
func (p *Prober) onLoopback(ctx context.Context, target Target) Attempt {
	ctx, cancel := context.WithTimeout(ctx, forwardTimeout)
	defer cancel()
	// client-go's dialers take no context, so one that hangs is left behind.
	done := make(chan Attempt, 1)
	go func() { done <- readForwardError(p.forward(ctx, target)) }()
	select {
	case attempt := <-done:
		return attempt
	case <-ctx.Done():
		return Attempt{Unknown, "the port-forward got no answer"}
	}
}

// forward returns the runtime's complaint, which is empty if it has connected.
func (p *Prober) forward(ctx context.Context, target Target) (complaint string, err error) {
	conn, err := p.dial(target)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	open := func(kind string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(int(target.Port)))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		stream, err := conn.CreateStream(headers)
		if err == nil {
			// This ends only our half. If it fails, the runtime has been quicker, and its complaint says why.
			_ = stream.Close()
		}
		return stream, err
	}
	complaints, err := open(corev1.StreamTypeError)
	if err != nil {
		return "", err
	}
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return "", err
	}
	// A greeting that nobody reads would hold up the other stream.
	go func() { _, _ = io.Copy(io.Discard, data) }()
	text, err := io.ReadAll(io.LimitReader(complaints, 4<<10))
	select {
	case <-conn.CloseChan():
		if len(text) == 0 {
			return "", errors.New("the port-forward was cut")
		}
	default:
	}
	return string(text), err
}

// dial tries a WebSocket and then SPDY, as kubectl does: gateways and older releases each lack one.
func (p *Prober) dial(target Target) (httpstream.Connection, error) {
	url := p.core.Post().Namespace(target.Namespace).Resource("pods").Name(target.Pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(p.config)
	if err != nil {
		return nil, err
	}
	tunnel, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, p.config)
	if err != nil {
		return nil, err
	}
	direct := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	conn, _, err := portforward.NewFallbackDialerForStreaming(tunnel, direct, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}).Dial(portforward.PortForwardProtocolV1Name)
	return conn, err
}

func readForwardError(complaint string, err error) Attempt {
	switch {
	case err != nil && strings.Contains(err.Error(), "is forbidden"):
		// client-go keeps only the words of the API server's refusal.
		return Attempt{Outcome: Forbidden}
	case err != nil:
		return Attempt{Unknown, err.Error()}
	case strings.Contains(complaint, "connection refused"):
		return Attempt{Outcome: Refused}
	case complaint == "", strings.Contains(complaint, "connection reset by peer"), strings.Contains(complaint, "broken pipe"):
		return Attempt{Outcome: Open}
	}
	return Attempt{Unknown, complaint}
}
