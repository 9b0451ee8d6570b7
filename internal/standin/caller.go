package standin

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
)

// caller is what a connection is taken for while no pod is ready.
type caller int

const (
	// undecided has sent nothing, or only the start of a request.
	undecided caller = iota
	// healthCheck gets 200, and wakes nothing.
	healthCheck
	// bystander gets the 503, and wakes nothing.
	bystander
	// browser gets the waiting page, and wakes.
	browser
	// visitor is held, and wakes.
	visitor
)

// These are parts of a User-Agent, in lower case.
var (
	healthCheckAgents = []string{
		"kube-probe/", "envoy/hc", "consul health check", "googlehc/", "elb-healthchecker/", "amazon-route53-health-check-service",
		"load balancer agent", "edge health probe", "azure traffic manager endpoint monitor", "cloudflare-traffic-manager/",
	}
	bystanderAgents = []string{
		// Monitors and scrapers.
		"prometheus/", "blackbox exporter/", "blackbox-exporter/", "vm_promscrape", "datadog agent/", "googlestackdrivermonitoring",
		"uptime-kuma/", "uptimerobot/", "pingdom", "statuscake", "site24x7", "better uptime bot", "gatus/", "cloudflare-healthchecks/",
		// Crawlers and scanners, besides those that isBystander knows by their form.
		"googlebot", "applebot/", "duckduckbot", "ccbot/", "crawler", "spider", "censysinspect/", "zgrab/",
		// Link previews.
		"slackbot", "slack-imgproxy", "discordbot", "twitterbot", "facebookexternalhit", "meta-externalagent", "whatsapp/", "telegrambot",
		"linkedinbot", "skypeuripreview", "microsoftpreview", "mattermost-bot", "redditbot", "iframely", "embedly",
	}
)

// classify takes all that a client has sent. If that fills the buffer, it judges a
// request by as much of its header as there is. ignore is as in call.Service.
func classify(speaks protocol, sent []byte, ignore []string) caller {
	switch {
	case speaks == protocolUnknown:
		return undecided
	case speaks != protocolHTTP1:
		return visitor
	case len(sent) < bufferBytes && !bytes.Contains(sent, []byte("\n\r\n")) && !bytes.Contains(sent, []byte("\n\n")):
		return undecided
	}
	r := parseRequest(sent)
	// With any other method, a monitoring agent or a chat service is delivering data.
	reads := r.method == http.MethodGet || r.method == http.MethodHead || r.method == http.MethodOptions
	switch {
	case slices.ContainsFunc(ignore, r.matches), reads && slices.ContainsFunc(healthCheckAgents, r.matches):
		return healthCheck
	case reads && r.isBystander():
		return bystander
	case r.method == http.MethodGet && r.isNavigation(), reads && r.field(pageField) != "":
		return browser
	}
	return visitor
}

// request is the start of one in HTTP/1.
type request struct {
	method, target string
	// agent is in lower case.
	agent string
	// header is searched and not parsed, because a parsed header can take twenty times its size.
	header []byte
}

func parseRequest(sent []byte) request {
	line, header, _ := bytes.Cut(sent, []byte("\n"))
	method, target, _ := splitRequestLine(line)
	r := request{method: string(method), target: string(target), header: header}
	r.agent = strings.ToLower(r.field("User-Agent"))
	return r
}

// field returns the first value of a header field.
func (r request) field(name string) string {
	for line := range bytes.Lines(r.header) {
		key, value, isField := bytes.Cut(line, []byte(":"))
		if !isField {
			break
		}
		if bytes.EqualFold(key, []byte(name)) {
			return string(bytes.TrimSpace(value))
		}
	}
	return ""
}

// matches takes a path prefix, which begins with a slash, or a part of a User-Agent.
func (r request) matches(entry string) bool {
	if strings.HasPrefix(entry, "/") {
		return strings.HasPrefix(r.target, entry)
	}
	return entry != "" && strings.Contains(r.agent, entry)
}

func (r request) isBystander() bool {
	path, _, _ := strings.Cut(r.target, "?")
	// As in "Mozilla/5.0 (compatible; bingbot/2.0)". "bot" alone would match a phone's model, or someone's API client.
	_, product, _ := strings.Cut(r.agent, "compatible;")
	return path == "/robots.txt" || path == "/favicon.ico" || isScriptPath(path) || r.field(pageField) == pageSearches ||
		strings.Contains(product, "bot") || r.field("X-Prometheus-Scrape-Timeout-Seconds") != "" || slices.ContainsFunc(bystanderAgents, r.matches)
}

// isNavigation is false of scripts and HTTP libraries, many of which accept HTML too.
func (r request) isNavigation() bool {
	if !strings.Contains(strings.ToLower(r.field("Accept")), "text/html") || r.field("Upgrade") != "" {
		return false
	}
	if mode := r.field("Sec-Fetch-Mode"); mode != "" {
		return mode == "navigate"
	}
	// Browsers send the mode only to HTTPS and localhost.
	return strings.HasPrefix(r.agent, "mozilla/") && (r.field("Upgrade-Insecure-Requests") != "" || r.field("Accept-Language") != "")
}
