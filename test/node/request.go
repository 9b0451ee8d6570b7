//go:build node

package node

import (
	"context"
	"io"
	"net"
	"net/http"
	"time"

	"servicepods.io/servicepods/test/node/sandbox"
)

// poller dials where nothing may answer: a dead pod, or a ClusterIP that has no rule yet.
// Connection tracking remembers such an attempt for minutes, and a client that reused
// its address and port would be lost the same way. So it has an address of its own.
var poller = &net.Dialer{Timeout: 100 * time.Millisecond, LocalAddr: &net.TCPAddr{IP: net.ParseIP(sandbox.SecondAddress)}}

// Every request is a new connection, so that kube-proxy's rules choose anew.
var web = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DialContext: poller.DialContext}}

type answer struct {
	status int
	header http.Header
	body   string
}

func get(ctx context.Context, address string) (answer, error) {
	return request(ctx, http.MethodGet, address)
}

func request(ctx context.Context, method, address string) (answer, error) {
	req, err := http.NewRequestWithContext(ctx, method, "http://"+address, nil)
	if err != nil {
		return answer{}, err
	}
	response, err := web.Do(req)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	return answer{response.StatusCode, response.Header, string(body)}, err
}
