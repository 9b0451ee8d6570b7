package standin

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/wake/call"
)

const yourVisit = "Your visit is starting it."

func TestThePageSaysThatTheVisitIsStartingTheApplicationOnlyIfItIs(t *testing.T) {
	const preview = "GET / HTTP/1.1\r\nHost: web\r\nAccept: text/html\r\nUser-Agent: Slackbot\r\n\r\n"
	r := start(t)
	for _, step := range []struct {
		name, request string
		reason        diagnosis.Reason
		want          string
	}{
		{"a first rollout", pageVisit, diagnosis.Starting, "The application is starting."},
		{"a link preview", preview, diagnosis.ScaledToZero, "The application is scaled to zero."},
		{"a wake that cannot work", pageVisit, diagnosis.WakeBlocked, "cannot be woken"},
		{"a visit", pageVisit, diagnosis.ScaledToZero, yourVisit},
		{"its pods start", pageVisit, diagnosis.Starting, yourVisit},
		{"they run", pageVisit, diagnosis.NotReady, yourVisit},
		{"they crash", pageVisit, diagnosis.CrashLooping, "The application keeps crashing."},
	} {
		r.publish(func() { r.routes.Services[0].Reason = step.reason })
		page := readAnswer(t, r.connect(step.request))
		page, _, _ = strings.Cut(page, "</main>")
		if !strings.HasPrefix(page, "503") || !strings.Contains(page, step.want) || strings.Contains(page, "503 · ") == (step.want == yourVisit) {
			t.Errorf("%s: want %q in\n%s", step.name, step.want, page)
		}
	}

	r.ready()
	r.publish(func() { r.routes.Services[0].Reason, r.webPort().Backends = diagnosis.NotReady, nil })
	if page := readAnswer(t, r.connect(pageVisit)); strings.Contains(page, yourVisit) {
		t.Error("an application that has been up since is taken to be waking")
	}
}

func TestThePageCountsThePartsThatItWaitsFor(t *testing.T) {
	for parts, want := range map[call.Parts]string{
		{}: "", {Total: 1}: "", {Ready: 5, Total: 5}: "",
		{Total: 2}: "0 of 2 parts ready", {Ready: 4, Total: 5}: "4 of 5 parts ready",
	} {
		if got := (situation{parts: parts}).view(briefGap).Texts["parts"]; got != want {
			t.Errorf("%+v: got %q, want %q", parts, got, want)
		}
	}
}

func TestOnlyAPlaceholderBehindTraefikExpectsALongGap(t *testing.T) {
	for _, tc := range []struct {
		leavesEarly bool
		proxy       string
		want        time.Duration
	}{{true, "traefik-0", longGap}, {true, "", briefGap}, {false, "traefik-0", briefGap}} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set(pageField, "poll")
		request.Header.Set("X-Forwarded-Server", tc.proxy)
		var got facts
		must(t, json.Unmarshal(situation{leavesEarly: tc.leavesEarly}.body(applicationJSON, request), &got))
		if got.Page.GapSeconds != tc.want.Seconds() {
			t.Errorf("%+v: got %v s", tc, got.Page.GapSeconds)
		}
	}
}

func TestOnlyThePageOfAGetRefreshes(t *testing.T) {
	for method, want := range map[string]bool{http.MethodGet: true, http.MethodPost: false} {
		page := situation{}.body(textHTML, httptest.NewRequestWithContext(t.Context(), method, "/", nil))
		if got := strings.Contains(string(page), `http-equiv="refresh"`); got != want {
			t.Errorf("the page of a %s refreshes: %t", method, got)
		}
	}
}

// Both may reach the holder of another Service on the same host.
func TestAPagesScriptAndSearchWakeNothing(t *testing.T) {
	r := start(t)
	if got := readAnswer(t, r.connect("GET /shop/"+scriptName+" HTTP/1.0\r\n\r\n")); got != "200 OK: "+pageJS {
		t.Errorf("the script is %q", got)
	}
	expect503(t, r.connect(requestWith("GET", pageField+": "+pageSearches)))
	r.expectNoWake()
}
