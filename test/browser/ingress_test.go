//go:build browser

package browser

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/wake/call"
	"servicepods.io/servicepods/test/placeholder"
)

const (
	// secret is in both the path and the query of link, which is good for one use.
	secret = "s3cret"
	link   = "/shop/sign-in/" + secret + "/?token=" + secret

	shopOnly = "PathPrefix(`/shop`)"
	onlySelf = `{headers: {contentSecurityPolicy: "default-src 'self'"}}`
	onItsWay = "The application seems to be on its way."
)

// witness is an application that treats all methods alike, and notes each request.
type witness struct {
	*httptest.Server
	address string

	mu       sync.Mutex
	requests []*http.Request
}

func startWitness(t *testing.T, handler http.HandlerFunc) *witness {
	w := &witness{}
	w.Server = httptest.NewServer(http.HandlerFunc(func(answer http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		w.requests = append(w.requests, r.Clone(t.Context()))
		w.mu.Unlock()
		handler(answer, r)
	}))
	t.Cleanup(w.Close)
	w.address = w.Listener.Addr().String()
	return w
}

// expectSecretIn compares the methods of the requests that had the secret in their target, and fails
// if a check had it as its referrer.
func (w *witness) expectSecretIn(t *testing.T, want ...string) {
	t.Helper()
	w.mu.Lock()
	defer w.mu.Unlock()
	var got []string
	for _, r := range w.requests {
		if strings.Contains(r.RequestURI, secret) || r.Header.Get("Servicepods-Page") != "" && r.Referer() != "" {
			got = append(got, r.Method)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("the application saw the link in %q, want %q", got, want)
	}
}

func (w *witness) checksWithCookies() (n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.requests {
		if r.Header.Get("Servicepods-Page") != "" && len(r.Cookies()) > 0 {
			n++
		}
	}
	return n
}

func TestThePageOutlastsTheGapAndTheLinkIsUsedOnce(t *testing.T) {
	t.Parallel()
	other := startWitness(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprint(w, "<p>another application") })
	signIn := startWitness(t, func(w http.ResponseWriter, r *http.Request) {
		if len(r.Cookies()) == 0 {
			http.Redirect(w, r, other.URL, http.StatusFound)
		}
	})
	for name, c := range map[string]struct {
		match, middleware string
		beside            []rule
	}{
		"the whole host":             {match: everything},
		"a prefix that is stripped":  {match: shopOnly, middleware: "{stripPrefix: {prefixes: [/shop]}}"},
		"beside another application": {match: shopOnly, beside: []rule{{match: everything, to: other.address}}},
		"default-src 'self'":         {match: shopOnly, middleware: onlySelf},
		"a sign-in at the ingress":   {match: shopOnly, middleware: "{forwardAuth: {address: '" + signIn.URL + "'}}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, i, b := placeholder.Start(t, "shop/web"), startIngress(t), NewTab(t)
			app := startWitness(t, application(http.StatusOK))
			i.route(c.beside...)
			b.Open(i.url)
			evaluate[string](b, `document.cookie = "session=1"`)
			i.route(append(c.beside, rule{c.match, p.Address, c.middleware})...)
			b.Open(i.url + link + "#total")
			b.awaitFirstCheck()
			evaluate[bool](b, countChecks)
			if display := evaluate[string](b, "getComputedStyle(document.body).display"); display != "grid" {
				t.Error("the page has no style")
			}

			p.Kill() // Traefik answers 502.
			b.awaitCheck()
			i.route(c.beside...)
			b.AwaitText(onItsWay)
			b.awaitCheck()

			i.route(append(c.beside, rule{c.match, app.address, c.middleware})...)
			b.AwaitText("the application at /", "?token="+secret)
			app.expectSecretIn(t, http.MethodGet)
			other.expectSecretIn(t)
			if got := evaluate[string](b, "location.hash"); got != "#total" {
				t.Errorf("the fragment is %q", got)
			}
			if n := app.checksWithCookies(); (n > 0) != strings.Contains(c.middleware, "forwardAuth") {
				t.Errorf("%d checks had the visitor's cookie", n)
			}
		})
	}
}

func TestThePageEndsOnWhateverTheApplicationAnswers(t *testing.T) {
	t.Parallel()
	p, i, b := placeholder.Start(t, "shop/web"), startIngress(t), NewTab(t)
	elsewhere := startWitness(t, application(http.StatusOK))
	inGo := http.NewServeMux()
	inGo.Handle("/{$}", application(http.StatusOK))
	inGo.Handle("/shop/sign-in/", application(http.StatusOK))
	for name, c := range map[string]struct {
		application http.HandlerFunc
		want        string
	}{
		"its own 404": {func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusNotFound)
			_, _ = fmt.Fprint(w, "<p>no such order")
		}, "no such order"},
		"Traefik's very 404, but for its own pages": {inGo.ServeHTTP, "the application at " + link},
		"401":                         {application(http.StatusUnauthorized), "the application at " + link},
		"500":                         {application(http.StatusInternalServerError), "the application at " + link},
		"a sign-in on another origin": {http.RedirectHandler(elsewhere.URL+"/sign-in", http.StatusFound).ServeHTTP, "the application at /sign-in"},
	} {
		t.Run(name, func(t *testing.T) {
			i.t = t
			b, app := Tab{t, b.ctx}, startWitness(t, c.application)
			i.route(rule{match: everything, to: p.Address})
			b.Open(i.url + link)
			b.awaitFirstCheck()
			i.route(rule{match: everything, to: app.address})
			b.AwaitText(c.want)
			app.expectSecretIn(t, http.MethodGet)
		})
	}
}

func TestAnApplicationThatAnswersJustAsTraefikDoesIsOpenedInTheEnd(t *testing.T) {
	t.Parallel()
	p, i, b := placeholder.Start(t, "shop/web"), startIngress(t), NewTab(t)
	const skipAhead = `{ const now = performance.now.bind(performance); performance.now = () => now() + %d * 60000; true }`
	for _, end := range []string{fmt.Sprintf(skipAhead, 1), `document.querySelector("button").click(); true`} {
		app := startWitness(t, http.NotFound)
		i.route(rule{match: everything, to: p.Address})
		b.Open(i.url + link)
		b.awaitFirstCheck()
		evaluate[bool](b, countChecks)
		i.route(rule{match: everything, to: app.address})
		b.AwaitText(onItsWay, "Open it now")
		evaluate[bool](b, fmt.Sprintf(skipAhead, 4))
		b.awaitCheck()
		b.awaitCheck()
		app.expectSecretIn(t)

		evaluate[bool](b, end)
		b.AwaitText("404 page not found")
		app.expectSecretIn(t, http.MethodGet)
	}
}

func TestAPageThatCannotCheckReloads(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		match, middleware string
		noScripts         bool
	}{
		"JavaScript is off":        {match: everything, noScripts: true},
		"a policy against scripts": {match: everything, middleware: `{headers: {contentSecurityPolicy: "script-src 'none'"}}`},
		"one exact path":           {match: "Path(`/shop/sign-in`)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, i, b := placeholder.Start(t, "shop/web"), startIngress(t), NewTab(t)
			app := startWitness(t, application(http.StatusOK))
			_, err := chromedp.Call(b.ctx, emulation.SetScriptExecutionDisabled, emulation.SetScriptExecutionDisabledParams{Value: c.noScripts})
			must(t, err)
			i.route(rule{c.match, p.Address, c.middleware})
			b.Open(i.url + "/shop/sign-in?token=" + secret + "#total")
			p.SetReason("CrashLooping")
			b.AwaitText("The application keeps crashing.")
			i.route(rule{c.match, app.address, c.middleware})
			b.AwaitText("the application at /shop/sign-in")
			app.expectSecretIn(t, http.MethodGet)
		})
	}
}

// submitForm posts to link, and waits for the page that answers.
func (b Tab) submitForm() {
	b.t.Helper()
	evaluate[bool](b, fmt.Sprintf(`document.body.appendChild(Object.assign(document.createElement("form"), {method: "post", action: %q})).submit(); true`, link))
	b.AwaitText("What you sent has not reached the application")
}

func TestAFormIsSentAgainOnlyByItsVisitor(t *testing.T) {
	t.Parallel()
	p, i, b := placeholder.Start(t, "shop/web"), startIngress(t), NewTab(t)
	app := startWitness(t, application(http.StatusOK))
	i.route(rule{match: everything, to: p.Address})
	b.Open(i.url)
	b.submitForm()
	b.awaitFirstCheck()
	i.route(rule{match: everything, to: app.address})
	b.AwaitText("web is ready", "Send it again")
	app.expectSecretIn(t)

	evaluate[bool](b, `document.querySelector("button").click(); true`)
	b.AwaitText("the application at " + link)
	app.expectSecretIn(t, http.MethodPost)
}

func setProgress(h *placeholder.Holder, reason diagnosis.Reason, ready, total int) {
	h.Change(func(s *call.Service) { s.Reason, s.Parts = reason, call.Parts{Ready: ready, Total: total} })
}

func TestThePageFollowsAWake(t *testing.T) {
	t.Parallel()
	const yourVisit = "Your visit is starting it."
	h, neighbour, i, b := placeholder.StartHolder(t, "web"), placeholder.StartHolder(t, "blog"), startIngress(t), NewTab(t)
	app := startWitness(t, application(http.StatusOK))
	setProgress(h, diagnosis.ScaledToZero, 0, 3)
	i.route(rule{shopOnly, h.Address, onlySelf}, rule{match: everything, to: neighbour.Address})
	b.Open(i.url + link)
	b.AwaitText("web is starting", yourVisit, "0 of 3 parts ready")
	if text := evaluate[string](b, "document.body.innerText"); strings.Contains(text, "503") || strings.Contains(text, "zero") {
		t.Errorf("the page shows %q", text)
	}
	evaluate[bool](b, countChecks)

	setProgress(h, diagnosis.CrashLooping, 1, 3)
	b.AwaitText("web is not ready yet", "The application keeps crashing.", "1 of 3 parts ready")
	setProgress(h, diagnosis.Starting, 2, 3)
	b.AwaitText("web is starting", yourVisit, "2 of 3 parts ready")
	if got := evaluate[string](b, `document.title + " " + document.querySelector("progress").position.toFixed(2)`); got != "web is starting 0.67" {
		t.Errorf("the title and the bar are %q", got)
	}
	b.awaitCheck()

	h.SetBackend(app.Listener.Addr())
	b.AwaitText("the application at " + link)
	app.expectSecretIn(t, http.MethodGet)
	if own, others := h.Visits.Load(), neighbour.Visits.Load(); own == 0 || others != 0 {
		t.Errorf("the page made %d visits to its Service, and %d to the neighbour", own, others)
	}
}
