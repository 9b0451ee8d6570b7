//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/chromedp"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/placeholder"
)

const noReason = "Nothing is ready to answer for the Service."

// countChecks marks this load of the page, and counts its checks that have ended.
const countChecks = `{
	window.checks = 0;
	const fetch = window.fetch;
	window.fetch = (...args) => fetch(...args).finally(() => window.checks++);
	true
}`

// awaitCheck waits until the page has acted on a whole check from now on. It
// fails if the page was loaded again since countChecks.
func (b tab) awaitCheck() {
	b.t.Helper()
	enough := evaluate[int](b, "checks") + 2
	kit.Eventually(b.t, "the page to check again", func() error {
		if n := evaluate[int](b, "checks"); n < enough {
			return fmt.Errorf("%d of %d checks", n, enough)
		}
		return nil
	})
}

func TestOpenPageFollowsTheReason(t *testing.T) {
	p, b := placeholder.Start(t, "shop/web"), newTab(t)
	b.do(chromedp.Navigate("http://" + p.Address))
	b.awaitText("web is not ready yet", noReason)
	evaluate[bool](b, countChecks)

	p.SetReason("ImagePullFailed")
	b.awaitText("The application's image cannot be pulled.", "ImagePullFailed")
	p.SetReason("CrashLooping")
	b.awaitText("The application keeps crashing.", "CrashLooping")
	p.SetReason("<b>visit example.com</b>")
	b.awaitText(noReason)
	if text := evaluate[string](b, "document.body.innerText"); strings.Contains(text, "example") || strings.Contains(text, "CrashLooping") {
		t.Errorf("the page shows %q", text)
	}
	b.awaitCheck()
}

func TestAHolderHoldsNeitherThePageNorItsChecks(t *testing.T) {
	// Chromium sends Sec-Fetch-Mode to a loopback address, and not to a name without HTTPS.
	for name, byName := range map[string]bool{"by address": false, "by name": true} {
		t.Run(name, func(t *testing.T) {
			h := placeholder.StartHolder(t, "web")
			host, port, _ := strings.Cut(h.Address, ":")
			b := newTab(t, "MAP web.test "+host)
			if byName {
				host = "web.test"
			}
			b.do(chromedp.Navigate("http://" + host + ":" + port))
			b.awaitText("web is not ready yet", noReason)
			h.SetReason("Starting")
			b.awaitText("The application is starting.")
			if h.Visits.Load() == 0 {
				t.Error("the page woke nothing")
			}

			app := httptest.NewServer(application(http.StatusOK))
			defer app.Close()
			h.SetBackend(app.Listener.Addr())
			b.awaitText("the application at /")
		})
	}
}

func TestPageWaitsThroughAGap(t *testing.T) {
	p, b := placeholder.Start(t, "shop/web"), newTab(t)
	p.SetReason("Starting")
	b.do(chromedp.Navigate("http://" + p.Address))
	evaluate[bool](b, countChecks)

	p.Kill()
	b.awaitCheck()
	stopProxy := serve(t, p.Address, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"message": "no upstream"}`, http.StatusBadGateway)
	})
	b.awaitCheck()
	b.awaitText("The application is starting.")

	stopProxy()
	serve(t, p.Address, application(http.StatusOK))
	b.awaitText("the application at /")
}

func application(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintln(w, "the application at", r.URL)
	}
}

func TestPageTurnsIntoTheApplication(t *testing.T) {
	const path = "/cart?item=1"
	elsewhere := httptest.NewServer(application(http.StatusOK))
	t.Cleanup(elsewhere.Close)
	b := newTab(t)
	for name, c := range map[string]struct {
		application http.HandlerFunc
		wantPath    string
	}{
		"200":                        {application(http.StatusOK), path},
		"404":                        {application(http.StatusNotFound), path},
		"401":                        {application(http.StatusUnauthorized), path},
		"500":                        {application(http.StatusInternalServerError), path},
		"redirect to another origin": {http.RedirectHandler(elsewhere.URL+"/sign-in", http.StatusFound).ServeHTTP, "/sign-in"},
	} {
		t.Run(name, func(t *testing.T) {
			p, b := placeholder.Start(t, "shop/web"), tab{t, b.ctx}
			b.do(chromedp.Navigate("http://" + p.Address + path + "#total"))
			b.awaitText(noReason)
			p.Kill()
			serve(t, p.Address, c.application)
			b.awaitText("the application at " + c.wantPath)
		})
	}
}

func TestPageWithoutScriptsRefreshes(t *testing.T) {
	p, b := placeholder.Start(t, "shop/web"), newTab(t)
	_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: true})
	must(t, err)
	b.do(chromedp.Navigate("http://" + p.Address))
	p.SetReason("ScaledToZero")
	b.awaitText("The application is scaled to zero.")
}

// With a Basic challenge, the check itself makes the browser ask for a password.
func TestPageTurnsIntoAnApplicationThatAsksForAPassword(t *testing.T) {
	p, b := placeholder.Start(t, "shop/web"), newTab(t)
	b.do(chromedp.Navigate("http://" + p.Address))
	b.typePasswordWhenAsked("secret")
	p.Kill()
	serve(t, p.Address, func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "secret" {
			w.Header().Set("WWW-Authenticate", `Basic realm="shop"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		application(http.StatusOK)(w, r)
	})
	b.awaitText("the application at /")
}

// typePasswordWhenAsked has to pause every request in order to see a challenge.
func (b tab) typePasswordWhenAsked(password string) {
	paused, asked := chromedp.Events(b.ctx, fetch.RequestPaused), chromedp.Events(b.ctx, fetch.AuthRequired)
	go func() {
		for event, err := range paused {
			if err != nil {
				return
			}
			_, _ = chromedp.Call(b.ctx, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: event.RequestID})
		}
	}()
	go func() {
		for event, err := range asked {
			if err != nil {
				return
			}
			_, _ = chromedp.Call(b.ctx, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{
				RequestID:             event.RequestID,
				AuthChallengeResponse: &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: "visitor", Password: password},
			})
		}
	}()
	_, err := chromedp.Call(b.ctx, fetch.Enable, fetch.EnableParams{HandleAuthRequests: new(true)})
	must(b.t, err)
}
