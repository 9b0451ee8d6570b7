//go:build browser

package browser

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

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
func (b Tab) awaitCheck() {
	b.t.Helper()
	enough := evaluate[int](b, "checks") + 2
	kit.Eventually(b.t, "the page to check again", func() error {
		if n := evaluate[int](b, "checks"); n < enough {
			return fmt.Errorf("%d of %d checks", n, enough)
		}
		return nil
	})
}

// awaitFirstCheck waits until the page has found the address that it checks.
func (b Tab) awaitFirstCheck() {
	b.t.Helper()
	kit.Eventually(b.t, "the stand-in to answer a check", func() error {
		if !evaluate[bool](b, `performance.getEntriesByType("resource").some(e => e.initiatorType == "fetch" && e.responseStatus == 503)`) {
			return errors.New("it has not")
		}
		return nil
	})
}

func evaluate[T any](b Tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	must(b.t, err)
	return value
}

// serve takes over an address until the test ends.
func serve(t *testing.T, address string, handler http.HandlerFunc) {
	t.Helper()
	listener, err := net.Listen("tcp", address)
	must(t, err)
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func TestOpenPageFollowsTheReason(t *testing.T) {
	t.Parallel()
	p, b := placeholder.Start(t, "shop/web"), NewTab(t)
	b.Open("http://" + p.Address)
	b.AwaitText("web is not ready yet", noReason)
	evaluate[bool](b, countChecks)

	p.SetReason("ImagePullFailed")
	b.AwaitText("The application's image cannot be pulled.", "ImagePullFailed")
	p.SetReason("CrashLooping")
	b.AwaitText("The application keeps crashing.", "CrashLooping")
	p.SetReason("<b>visit example.com</b>")
	b.AwaitText(noReason)
	if text := evaluate[string](b, "document.body.innerText"); strings.Contains(text, "example") || strings.Contains(text, "CrashLooping") {
		t.Errorf("the page shows %q", text)
	}
	b.awaitCheck()
}

func TestAHolderHoldsNeitherThePageNorItsChecks(t *testing.T) {
	t.Parallel()
	// Chromium sends Sec-Fetch-Mode to a loopback address, and not to a name without HTTPS.
	for name, byName := range map[string]bool{"by address": false, "by name": true} {
		t.Run(name, func(t *testing.T) {
			h := placeholder.StartHolder(t, "web")
			host, port, _ := strings.Cut(h.Address, ":")
			b := NewTab(t, "MAP web.test "+host)
			if byName {
				host = "web.test"
			}
			b.Open("http://" + host + ":" + port)
			b.AwaitText("web is not ready yet", noReason)
			h.SetReason("Starting")
			b.AwaitText("The application is starting.")
			if h.Visits.Load() == 0 {
				t.Error("the page woke nothing")
			}

			app := httptest.NewServer(application(http.StatusOK))
			defer app.Close()
			h.SetBackend(app.Listener.Addr())
			b.AwaitText("the application at /")
		})
	}
}

// proxyTo is an ingress that the test can take apart.
func proxyTo(p *placeholder.Placeholder) *httputil.ReverseProxy {
	return httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: p.Address})
}

func TestPageWaitsThroughAGapThatBeginsAsItLoads(t *testing.T) {
	t.Parallel()
	p, b := placeholder.Start(t, "shop/web"), NewTab(t)
	p.SetReason("Starting")
	var status atomic.Int32
	status.Store(http.StatusBadGateway)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/cart" {
			proxyTo(p).ServeHTTP(w, r)
			return
		}
		http.Error(w, `{"message": "no upstream"}`, int(status.Load()))
	}))
	defer proxy.Close()
	b.Open(proxy.URL + "/cart")
	evaluate[bool](b, countChecks)
	for _, next := range []int32{http.StatusServiceUnavailable, http.StatusGatewayTimeout} {
		b.awaitCheck()
		status.Store(next)
	}
	b.awaitCheck()
	proxy.Close()
	b.awaitCheck()
	b.AwaitText("The application is starting.")

	serve(t, proxy.Listener.Addr().String(), application(http.StatusOK))
	b.AwaitText("the application at /cart")
}

// Traefik replaces the page's policy, where nginx's add_header leaves it in force too.
func TestPageChecksUnderASecondPolicy(t *testing.T) {
	t.Parallel()
	p, b := placeholder.Start(t, "shop/web"), NewTab(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Content-Security-Policy", "default-src 'self'")
		proxyTo(p).ServeHTTP(w, r)
	}))
	defer proxy.Close()
	b.Open(proxy.URL)
	b.awaitFirstCheck()
}

func application(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(status)
		_, _ = fmt.Fprintln(w, "the application at", r.URL)
	}
}

func TestPageTurnsIntoAnApplicationThatAsksForAPassword(t *testing.T) {
	t.Parallel()
	p, b := placeholder.Start(t, "shop/web"), NewTab(t)
	b.Open("http://" + p.Address)
	b.awaitFirstCheck()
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
	b.AwaitText("the application at /")
}

// typePasswordWhenAsked has to pause every request in order to see a challenge.
func (b Tab) typePasswordWhenAsked(password string) {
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
