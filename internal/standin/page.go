package standin

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// pageField marks a request of an open page. With the value pageSearches, the page is trying out
	// a path, which may lead to another Service than its own, and so must wake nothing.
	pageField, pageSearches = "Servicepods-Page", "search"
	// scriptName is the last segment of any path at which page.js is served.
	scriptName = "servicepods-page.js"

	// briefGap and longGap are how long a page waits through an answer that may be the
	// ingress's or the application's. The long one allows for pulling an image.
	briefGap, longGap = 10 * time.Second, 5 * time.Minute
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string

	pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("page").Parse(pageHTML)) })
)

// view is what can change on an open page. page.html shows it first, and page.js keeps it current.
type view struct {
	// Texts has the text of each element, by its id.
	Texts      map[string]string `json:"texts"`
	Ready      int               `json:"ready"`
	Total      int               `json:"total"`
	GapSeconds float64           `json:"gapSeconds"`
}

func (s situation) view(gap time.Duration) *view {
	v := &view{GapSeconds: gap.Seconds(), Texts: map[string]string{
		"status": "503 · Waiting for the application", "state": "is not ready yet",
		"explanation": s.reason.Sentence(), "reason": string(s.reason), "parts": "",
	}}
	if s.waking {
		v.Texts["status"], v.Texts["state"] = "Waking up", "is starting"
		v.Texts["explanation"], v.Texts["reason"] = "The application was asleep. Your visit is starting it.", ""
	}
	// A count would say nothing of a single part, and mislead if the Service is waiting for none of them.
	if s.parts.Total > 1 && s.parts.Ready < s.parts.Total {
		v.Ready, v.Total, v.Texts["parts"] = s.parts.Ready, s.parts.Total, fmt.Sprintf("%d of %d parts ready", s.parts.Ready, s.parts.Total)
	}
	return v
}

// page renders the waiting page. One that answers anything but a GET never reloads by itself,
// since that would submit the visitor's form.
func (s situation) page(v *view, reloads bool) []byte {
	var out bytes.Buffer
	// The template is a constant, and no string can make it fail.
	_ = pageTemplate().Execute(&out, struct {
		*view
		Namespace, Service, ScriptName string
		Reloads                        bool
		RetryAfter                     int
		Style                          template.CSS
		Script                         template.JS
	}{v, s.service.Namespace, s.service.Name, scriptName, reloads, retryAfterSeconds, template.CSS(pageCSS), template.JS(pageJS)})
	return out.Bytes()
}

func isScriptPath(path string) bool { return strings.HasSuffix(path, "/"+scriptName) }

// serveScript is for a page whose inline script an ingress's policy has blocked.
func serveScript(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	_, _ = io.WriteString(w, pageJS)
}

// pagePolicy is a Content-Security-Policy that allows the page's own style and script. It has
// 'self' because an ingress may add a policy that forbids the inline script, and a browser obeys both.
var pagePolicy = sync.OnceValue(func() string {
	return fmt.Sprintf("default-src 'none'; img-src data:; connect-src 'self'; style-src %s; script-src %s 'self'",
		hashSource(pageCSS), hashSource(pageJS))
})

func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
