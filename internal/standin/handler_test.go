package standin

import (
	"bufio"
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
)

var web = types.NamespacedName{Namespace: "shop", Name: "web"}

func answer(t *testing.T, service types.NamespacedName, accept ...string) *httptest.ResponseRecorder {
	t.Helper()
	h := unavailable(func() situation { return situation{service: service} })
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/any/path", nil)
	request.Header["Accept"] = accept
	response := httptest.NewRecorder()
	h.ServeHTTP(response, request)
	return response
}

func TestRealClientsGetTheirFormat(t *testing.T) {
	for _, tc := range []struct {
		client, accept string
		want           mediaType
	}{
		{"curl, wget and fetch", "*/*", textPlain},
		{"Go", "", textPlain},
		{"Chrome", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7", textHTML},
		{"Firefox and Safari", "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8", textHTML},
		{"a browser's image", "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8", textPlain},
		{"a browser's style sheet", "text/css,*/*;q=0.1", textPlain},
		{"EventSource", "text/event-stream", textPlain},
		{"axios and Angular", "application/json, text/plain, */*", applicationJSON},
		{"jQuery", "application/json, text/javascript, */*; q=0.01", applicationJSON},
		{"HTTPie", "application/json, */*;q=0.5", applicationJSON},
		{"Java", "text/html, image/gif, image/jpeg, *; q=.2, */*; q=.2", textHTML},
		{"Spring", "text/plain, application/json, application/*+json, */*", textPlain},
		{"Prometheus", "application/openmetrics-text;version=1.0.0;q=0.5,text/plain;version=0.0.4;q=0.3,*/*;q=0.2", textPlain},
	} {
		if got := answer(t, web, tc.accept).Header().Get("Content-Type"); got != string(tc.want)+"; charset=utf-8" {
			t.Errorf("%s: got %s, want %s", tc.client, got, tc.want)
		}
	}
}

func TestAcceptChoosesTheFormat(t *testing.T) {
	for accept, want := range map[string]mediaType{
		"":    textPlain,
		"*/*": textPlain,
		"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8": textHTML,
		"application/json, text/plain, */*":                               applicationJSON,
		"*/*, application/json":                                           applicationJSON,
		"application/*":                                                   applicationJSON,
		"text/*":                                                          textPlain,
		"TEXT/HTML; Q=0.5":                                                textHTML,
		"text/html;q=0.2, application/json;q=0.9":                         applicationJSON,
		"image/png":                                                       textPlain,
		";;,, /, text/html":                                               textHTML,
		"image/png\napplication/json":                                     applicationJSON,
	} {
		got := answer(t, web, strings.Split(accept, "\n")...).Header().Get("Content-Type")
		if got != string(want)+"; charset=utf-8" {
			t.Errorf("Accept %q: got %s, want %s", accept, got, want)
		}
	}
}

func TestEveryFormatIsAnUncached503ThatNamesTheService(t *testing.T) {
	for _, media := range []mediaType{textPlain, applicationJSON, textHTML} {
		r := answer(t, web, string(media))
		got := []string{r.Result().Status, r.Header().Get("Retry-After"), r.Header().Get("Cache-Control"), r.Header().Get("Vary")}
		if diff := cmp.Diff([]string{"503 Service Unavailable", "5", "no-store", "Accept"}, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", media, diff)
		}
		if body := r.Body.String(); !strings.Contains(body, "shop") || !strings.Contains(body, "web") {
			t.Errorf("%s does not name the Service: %s", media, body)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	odd := types.NamespacedName{Namespace: `"><img src=x>`, Name: "</title><b>\x1b[2J"}
	if page := answer(t, odd, "text/html").Body.String(); strings.Contains(page, "<img") || strings.Contains(page, "<b>") {
		t.Errorf("markup got into the page:\n%s", page)
	}
	if text := answer(t, odd).Body.String(); strings.Contains(text, "\x1b") {
		t.Errorf("a terminal escape got into the text: %q", text)
	}
	var object struct{ Namespace, Service string }
	if err := json.Unmarshal(answer(t, odd, "application/json").Body.Bytes(), &object); err != nil {
		t.Fatal(err)
	}
	if object.Namespace != odd.Namespace || object.Service != odd.Name {
		t.Errorf("the JSON names %+v", object)
	}
}

// A browser drops an inline style or script that differs from its hash by one byte.
func TestPolicyAllowsThePagesStyleAndScript(t *testing.T) {
	r := answer(t, web, "text/html")
	for _, tag := range []string{"style", "script"} {
		inline := regexp.MustCompile(`(?s)<` + tag + `[^>]*>(.*?)</` + tag + `>`).FindStringSubmatch(r.Body.String())
		if inline == nil || !strings.Contains(r.Header().Get("Content-Security-Policy"), tag+"-src "+hashSource(inline[1])) {
			t.Errorf("the policy does not allow the page's %s", tag)
		}
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte("GET / HTTP/1.1\r\nHost: web\r\nAccept: text/html;q=0.9, */*;q=0.1\r\n\r\n"))
	f.Add([]byte("POST /<script> HTTP/1.0\r\nAccept: application/json;q=\"1\"\r\nContent-Length: 2\r\n\r\nhi"))
	f.Add([]byte("OPTIONS * HTTP/1.1\r\nHost: <b>\r\nAccept: */*;q=-1,\r\nAccept: text/*;q*0=1\r\n\r\n"))
	s := situation{service: web}
	h, v := unavailable(func() situation { return s }), s.view(briefGap)
	bodies := map[mediaType][]string{
		textPlain:       {s.message() + "\n" + s.why() + "\n"},
		applicationJSON: {string(s.json(nil)), string(s.json(v))},
		textHTML:        {string(s.page(v, true)), string(s.page(v, false))},
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		request, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(raw)))
		if err != nil || isScriptPath(request.URL.Path) {
			return // net/http answers the first itself.
		}
		response := httptest.NewRecorder()
		h.ServeHTTP(response, request)
		media, _, _ := strings.Cut(response.Header().Get("Content-Type"), ";")
		if response.Code != http.StatusServiceUnavailable || !slices.Contains(bodies[mediaType(media)], response.Body.String()) {
			t.Errorf("got %d %s %q", response.Code, media, response.Body)
		}
	})
}
