package holder

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http2"
)

// opening is what the first bytes of a connection show it to be.
type opening int

const (
	// undecided has sent nothing, or what may yet become an HTTP request.
	undecided opening = iota
	otherProtocol
	tlsHandshake
	http2Preface
	// The rest are HTTP/1.
	httpRequest
	pageRequest
	probeRequest
)

func (o opening) isHTTP1() bool { return o >= httpRequest }

// wantsAnswerNow is true of the requests that are not held.
func (o opening) wantsAnswerNow() bool { return o == pageRequest || o == probeRequest }

// probeAgents are parts of a User-Agent, in lower case.
var probeAgents = []string{
	"kube-probe/", "envoy/hc", "consul health check",
	"elb-healthchecker/", "amazon-route53-health-check-service", "googlehc/", "googlestackdrivermonitoring", "load balancer agent", "edge health probe",
	"prometheus/", "blackbox exporter/", "blackbox-exporter/", "vm_promscrape", "datadog agent/",
	"uptime-kuma/", "uptimerobot/", "pingdom",
}

var (
	requestLine      = regexp.MustCompile(`^([A-Z-]+) [^\x00- ]+ HTTP/1\.[01]\r?$`)
	requestLineStart = regexp.MustCompile(`^([A-Z-]*|[A-Z-]+ [^\x00- ]*|[A-Z-]+ [^\x00- ]+ [HTP/1.0]{0,8}\r?)$`)
)

// classify takes all that a client has sent. If that fills the buffer, it judges a
// request by as much of its header as there is.
func classify(sent []byte) opening {
	full := len(sent) >= bufferBytes
	first, rest, whole := bytes.Cut(sent, []byte("\n"))
	switch {
	case bytes.HasPrefix(sent, []byte(http2.ClientPreface)):
		return http2Preface
	case bytes.HasPrefix([]byte(http2.ClientPreface), sent):
		return undecided
	case bytes.HasPrefix(sent, []byte("\x16\x03")):
		return tlsHandshake
	case !whole && !full && requestLineStart.Match(first):
		return undecided
	case !whole || !requestLine.Match(first):
		return otherProtocol
	case !full && !bytes.Contains(sent, []byte("\n\r\n")) && !bytes.Contains(sent, []byte("\n\n")):
		return undecided
	}
	method, _, _ := bytes.Cut(first, []byte(" "))
	return classifyRequest(string(method), header(rest))
}

func classifyRequest(method string, h header) opening {
	agent, mode := h.get("User-Agent"), h.get("Sec-Fetch-Mode")
	isProbe := h.get("X-Prometheus-Scrape-Timeout-Seconds") != "" ||
		slices.ContainsFunc(probeAgents, func(part string) bool { return strings.Contains(agent, part) })
	// Scripts fetch HTML too, and Java's URLConnection asks for it by default. Browsers
	// send the mode only to HTTPS and localhost.
	isPage := strings.Contains(h.get("Accept"), "text/html") && (mode == "" || mode == "navigate") && !strings.HasPrefix(agent, "java/")
	switch {
	case h.get("Upgrade") != "":
		return httpRequest
	case isProbe && (method == http.MethodGet || method == http.MethodHead || method == http.MethodOptions):
		// With any other method, a monitoring agent is delivering data.
		return probeRequest
	case method == http.MethodGet && (isPage || h.get("Servicepods-Page") != ""):
		// The waiting page sends that field as it polls, so that it can follow the reason.
		return pageRequest
	}
	return httpRequest
}

// header is what follows a request line. It is searched and not parsed, because a
// parsed header can take twenty times its size.
type header []byte

// get returns the first value of a field, in lower case.
func (h header) get(name string) string {
	for line := range bytes.Lines(h) {
		key, value, isField := bytes.Cut(line, []byte(":"))
		if !isField {
			break
		}
		if bytes.EqualFold(key, []byte(name)) {
			return strings.ToLower(string(bytes.TrimSpace(value)))
		}
	}
	return ""
}
