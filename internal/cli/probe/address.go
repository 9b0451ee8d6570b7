package probe

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Patience lies between the API server's 10 s for a TLS handshake and its 30 s for a connection.
// By then it has reported a port that accepts and says nothing, so silence means no connection.
const Patience = 15 * time.Second

// atAddress asks for HTTPS, whatever the port speaks. The API server can only proxy HTTP,
// and waits without end for an answer to that. A TLS handshake has a time limit, and its
// failure shows that the port is open without the application having been sent a request.
func (p *Prober) atAddress(ctx context.Context, target Target) Attempt {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	url := p.core.Get().Namespace(target.Namespace).Resource("pods").Name(fmt.Sprintf("https:%s:%d", target.Pod, target.Port)).
		SubResource("proxy").Suffix("robots.txt").URL()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url.String(), nil)
	if err != nil {
		return Attempt{Unknown, err.Error()}
	}
	request.Header.Set("Accept", "application/json")
	response, err := p.client.Do(request)
	switch {
	case err != nil && ctx.Err() != nil:
		return Attempt{Outcome: TimedOut}
	case err != nil:
		return Attempt{Unknown, err.Error()}
	}
	defer response.Body.Close()
	return readAnswer(response)
}

// readAnswer tells the API server's own answers from those that it passes on.
func readAnswer(response *http.Response) Attempt {
	if response.StatusCode < http.StatusBadRequest {
		return Attempt{Outcome: Open}
	}
	var status metav1.Status
	err := json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&status)
	isStatus := err == nil && status.Kind == "Status"
	aboutPod := isStatus && status.Details != nil && status.Details.Kind == "pods"
	cause, dialled := strings.CutPrefix(status.Message, "error trying to reach service: ")
	switch {
	case isStatus && dialled:
		return readProxyError(cause)
	case aboutPod && status.Reason == metav1.StatusReasonForbidden:
		return Attempt{Outcome: Forbidden}
	case isStatus && !aboutPod && (status.Reason == metav1.StatusReasonForbidden || status.Reason == metav1.StatusReasonNotFound):
		// The application is an API server too, as metrics-server is.
		return Attempt{Outcome: Open}
	case isStatus:
		return Attempt{Unknown, status.Message}
	case response.Header.Get("Audit-Id") == "":
		// The API server puts that on every answer, so this is from a gateway in front of it.
		return Attempt{Unknown, "the way to the API server answers " + response.Status}
	}
	return Attempt{Outcome: Open}
}

// afterConnecting has the starts of the errors that Go's HTTP client gives only once it is connected.
var afterConnecting = []string{
	"tls: ", "remote error: ", "local error: ", "http: ", "http2: ", "net/http: ", "stream error: ",
	"read tcp ", "write tcp ", "EOF", "unexpected EOF",
}

// readProxyError has only words to go by. Those of a tunnel between the API server and the
// nodes, such as Konnectivity or that of k3s, may say nothing about the port.
func readProxyError(cause string) Attempt {
	switch {
	case slices.ContainsFunc(afterConnecting, func(start string) bool { return strings.HasPrefix(cause, start) }):
		return Attempt{Outcome: Open}
	case strings.Contains(cause, "proxy"), strings.Contains(cause, "dial unix"):
	case strings.Contains(cause, "connection refused"):
		return Attempt{Outcome: Refused}
	case strings.Contains(cause, "timed out"), strings.Contains(cause, "i/o timeout"):
		return Attempt{Outcome: TimedOut}
	}
	return Attempt{Unknown, cause}
}
