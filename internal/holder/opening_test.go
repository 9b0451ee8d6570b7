package holder

import (
	"strings"
	"testing"

	"golang.org/x/net/http2"
)

func request(method string, fields ...string) string {
	return method + " /path?q=1 HTTP/1.1\r\nHost: web\r\n" + strings.Join(append(fields, "\r\n"), "\r\n")
}

func TestClassify(t *testing.T) {
	const browser = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
	for name, c := range map[string]struct {
		sent string
		want opening
	}{
		"nothing":                {"", undecided},
		"half a method":          {"GE", undecided},
		"half a request line":    {"GET / HTTP/1", undecided},
		"half a header":          {"GET / HTTP/1.1\r\nHost: web\r\n", undecided},
		"half a preface":         {"PRI * HTTP/2.0\r\n\r\n", undecided},
		"HTTP/2":                 {http2.ClientPreface + "\x00", http2Preface},
		"TLS":                    {tlsHello, tlsHandshake},
		"PostgreSQL":             {"\x00\x00\x00\x08\x04\xd2\x16\x2f", otherProtocol},
		"Redis":                  {"*1", otherProtocol},
		"Redis, inline":          {"GET key\r\n", otherProtocol},
		"SSH":                    {"SSH-2", otherProtocol},
		"the PROXY protocol":     {"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n" + probeVisit, otherProtocol},
		"an endless first line":  {"GET /" + strings.Repeat("x", bufferBytes), otherProtocol},
		"curl":                   {request("GET", "Accept: */*"), httpRequest},
		"bare line feeds":        {"GET / HTTP/1.0\n\n", httpRequest},
		"a browser":              {request("GET", browser), pageRequest},
		"over HTTPS to a proxy":  {request("GET", browser, "sec-fetch-mode: navigate"), pageRequest},
		"with a huge cookie":     {request("GET", browser, "Cookie: "+strings.Repeat("x", bufferBytes))[:bufferBytes], pageRequest},
		"the waiting page":       {request("GET", "Accept: application/json", "Servicepods-Page: poll", "Sec-Fetch-Mode: cors"), pageRequest},
		"a form":                 {request("POST", browser), httpRequest},
		"a script's fetch":       {request("GET", browser, "Sec-Fetch-Mode: cors"), httpRequest},
		"Java":                   {request("GET", "User-Agent: Java/17.0.2", "Accept: text/html, image/gif, */*; q=.2"), httpRequest},
		"a WebSocket":            {request("GET", browser, "Upgrade: websocket"), httpRequest},
		"the kubelet":            {probeVisit, probeRequest},
		"a load balancer":        {request("HEAD", "user-agent: ELB-HealthChecker/2.0"), probeRequest},
		"a monitor, as browser":  {request("GET", browser, "User-Agent: Mozilla/5.0+(compatible; UptimeRobot/2.0)"), probeRequest},
		"any Prometheus scraper": {request("GET", "User-Agent: Alloy/v1.5.0", "X-Prometheus-Scrape-Timeout-Seconds: 10"), probeRequest},
		"a remote write":         {request("POST", "User-Agent: Prometheus/3.0.0"), httpRequest},
		"a probe's name in body": {request("GET") + "User-Agent: kube-probe/1.34\r\n", httpRequest},
	} {
		if got := classify([]byte(c.sent)); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestARequestIsUndecidedUntilItsHeaderEnds(t *testing.T) {
	for n := range len(probeVisit) {
		if got := classify([]byte(probeVisit[:n])); got != undecided {
			t.Errorf("%q: got %d", probeVisit[:n], got)
		}
	}
}
