package standin

import (
	"strings"
	"testing"

	"golang.org/x/net/http2"
)

func requestWith(method string, fields ...string) string {
	return method + " /path?q=1 HTTP/1.1\r\nHost: web\r\n" + strings.Join(append(fields, "\r\n"), "\r\n")
}

func TestSniff(t *testing.T) {
	for name, c := range map[string]struct {
		sent string
		want protocol
	}{
		"nothing":               {"", protocolUnknown},
		"half a method":         {"GE", protocolUnknown},
		"half a request line":   {"GET / HTTP/1", protocolUnknown},
		"half a preface":        {"PRI * HTTP/2.0\r\n\r\n", protocolUnknown},
		"a request line":        {"GET / HTTP/1.1\r\n", protocolHTTP1},
		"a bare line feed":      {"GET / HTTP/1.0\n", protocolHTTP1},
		"an endless first line": {"GET /" + strings.Repeat("x", bufferBytes), protocolHTTP1},
		"HTTP/2":                {http2.ClientPreface + "\x00", protocolHTTP2},
		"TLS":                   {tlsHello, protocolTLS},
		"PostgreSQL":            {"\x00\x00\x00\x08\x04\xd2\x16\x2f", protocolOther},
		"Redis":                 {"*1", protocolOther},
		"Redis, inline":         {"GET key\r\n", protocolOther},
		"SSH":                   {"SSH-2", protocolOther},
		"the PROXY protocol":    {"PROXY TCP4 10.0.0.1 10.0.0.2 1 2\r\n" + probeVisit, protocolOther},
	} {
		if got := sniff([]byte(c.sent)); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestClassify(t *testing.T) {
	const (
		html     = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
		chrome   = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36"
		secure   = "Upgrade-Insecure-Requests: 1"
		language = "Accept-Language: en"
	)
	// It asks as a browser does, so that only its name tells it apart.
	agent := func(name string) string { return requestWith("GET", html, language, "User-Agent: "+name) }
	line := func(line string) string { return line + " HTTP/1.1\r\nHost: web\r\n\r\n" }
	for name, c := range map[string]struct {
		sent string
		want caller
	}{
		"nothing":         {"", undecided},
		"half a header":   {"GET / HTTP/1.1\r\nHost: web\r\n", undecided},
		"HTTP/2":          {http2.ClientPreface, visitor},
		"TLS":             {tlsHello, visitor},
		"Redis":           {"*1", visitor},
		"curl":            {requestWith("GET", "Accept: */*"), visitor},
		"bare line feeds": {"GET / HTTP/1.0\n\n", visitor},

		"Chrome, over HTTP":         {requestWith("GET", secure, chrome, html), browser},
		"over HTTPS to a proxy":     {requestWith("GET", html, "sec-fetch-mode: navigate"), browser},
		"with a huge cookie":        {requestWith("GET", chrome, html, language, "Cookie: "+strings.Repeat("x", bufferBytes))[:bufferBytes], browser},
		"a phone named like a bot":  {agent("Mozilla/5.0 (Linux; Android 10; CUBOT X30) Chrome/120.0"), browser},
		"LinkedIn's own browser":    {agent("Mozilla/5.0 (iPhone) Mobile/15E148 [LinkedInApp]/9.29"), browser},
		"the waiting page":          {requestWith("GET", "Accept: application/json", "Servicepods-Page: poll", "Sec-Fetch-Mode: cors"), browser},
		"its second opinion":        {requestWith("HEAD", "Servicepods-Page: poll"), browser},
		"its search for a path":     {requestWith("GET", "Servicepods-Page: search"), bystander},
		"its script":                {line("GET /shop/servicepods-page.js"), bystander},
		"a form":                    {requestWith("POST", secure, chrome, html), visitor},
		"a script's fetch":          {requestWith("GET", chrome, html, language, "Sec-Fetch-Mode: cors"), visitor},
		"the same, over HTTP":       {requestWith("GET", chrome, "Accept: */*", language), visitor},
		"a WebSocket":               {requestWith("GET", chrome, html, language, "Upgrade: websocket"), visitor},
		"Java":                      {requestWith("GET", "User-Agent: Java/17.0.2", "Accept: text/html, image/gif, */*; q=.2"), visitor},
		"Java with another name":    {requestWith("GET", "User-Agent: Mozilla/5.0", "Accept: text/html, image/gif, */*; q=.2"), visitor},
		"a library with no name":    {requestWith("GET", html), visitor},
		"a library with a language": {agent("Ruby"), visitor},
		"someone's API client":      {agent("deploy-bot/1.0"), visitor},

		"the kubelet":              {probeVisit, healthCheck},
		"AWS":                      {requestWith("HEAD", "user-agent: ELB-HealthChecker/2.0"), healthCheck},
		"Route 53":                 {agent("Amazon-Route53-Health-Check-Service (ref 1)"), healthCheck},
		"Google":                   {agent("GoogleHC/1.0"), healthCheck},
		"Azure":                    {agent("Load Balancer Agent"), healthCheck},
		"Front Door":               {agent("Edge Health Probe"), healthCheck},
		"Envoy":                    {agent("Envoy/HC"), healthCheck},
		"Consul":                   {agent("Consul Health Check"), healthCheck},
		"a probe's name in a body": {requestWith("GET") + "User-Agent: kube-probe/1.34\r\n", visitor},

		"an ignored path":           {line("GET /healthz/live?full"), healthCheck},
		"with any method":           {line("POST /healthz"), healthCheck},
		"further along a path":      {line("GET /api/healthz"), visitor},
		"an ignored agent":          {agent("Our-Checker/2"), healthCheck},
		"ignoring a monitor":        {agent("Prometheus/3.0.0 our-checker"), healthCheck},
		"an agent's name as a path": {line("GET /our-checker"), visitor},

		"a monitor":              {agent("Mozilla/5.0+(compatible; UptimeRobot/2.0)"), bystander},
		"any Prometheus scraper": {requestWith("GET", "User-Agent: Alloy/v1.5.0", "X-Prometheus-Scrape-Timeout-Seconds: 10"), bystander},
		"a remote write":         {requestWith("POST", "User-Agent: Prometheus/3.0.0"), visitor},
		"Bing":                   {agent("Mozilla/5.0 (compatible; bingbot/2.0)"), bystander},
		"Baidu":                  {agent("Mozilla/5.0 (compatible; Baiduspider/2.0)"), bystander},
		"Slack":                  {agent("Slackbot-LinkExpanding 1.0"), bystander},
		"Slack's slash command":  {requestWith("POST", "User-Agent: Slackbot 1.0"), visitor},
		"Discord":                {agent("Mozilla/5.0 (compatible; Discordbot/2.0)"), bystander},
		"Twitter":                {agent("Twitterbot/1.0"), bystander},
		"Facebook":               {agent("facebookexternalhit/1.1"), bystander},
		"WhatsApp":               {agent("WhatsApp/2.23.20.0"), bystander},
		"Telegram":               {agent("TelegramBot"), bystander},
		"LinkedIn":               {agent("LinkedInBot/1.0"), bystander},
		"Teams":                  {agent("Mozilla/5.0 (Windows NT 6.1; WOW64) SkypeUriPreview Preview/0.5"), bystander},
		"robots.txt":             {line("GET /robots.txt"), bystander},
		"an icon":                {line("GET /favicon.ico?v=2"), bystander},
		"a longer path":          {line("GET /robots.txt/edit"), visitor},
	} {
		if got := classify(sniff([]byte(c.sent)), []byte(c.sent), []string{"", "/healthz", "our-checker"}); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func TestARequestIsUndecidedUntilItsHeaderEnds(t *testing.T) {
	for n := range len(probeVisit) {
		if sent := []byte(probeVisit[:n]); classify(sniff(sent), sent, nil) != undecided {
			t.Errorf("%q was decided", sent)
		}
	}
}
