package standin

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/diagnosis"
)

const retryAfterSeconds = 5

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageCSS string
	//go:embed page.js
	pageJS string
)

// facts are all that an answer says. The keys are released, and page.js reads them too.
type facts struct {
	Status      int              `json:"status"`
	Message     string           `json:"message"`
	Namespace   string           `json:"namespace"`
	Service     string           `json:"service"`
	Reason      diagnosis.Reason `json:"reason,omitempty"`
	Explanation string           `json:"explanation"`
}

// answers are ready made for one reason, so nothing from a request can reach one.
type answers struct {
	reason      diagnosis.Reason
	bodies      map[mediaType][]byte
	grpcMessage string
}

func newAnswers(service types.NamespacedName, reason diagnosis.Reason) *answers {
	f := facts{
		Status:      http.StatusServiceUnavailable,
		Message:     fmt.Sprintf("Service %q is not ready yet. This is a placeholder from servicepods.", service),
		Namespace:   service.Namespace,
		Service:     service.Name,
		Reason:      reason,
		Explanation: reason.Sentence(),
	}
	object, _ := json.Marshal(f) // Strings and numbers always encode.
	why := f.Explanation
	if reason != "" {
		why += " (" + string(reason) + ")"
	}
	return &answers{
		reason: reason,
		bodies: map[mediaType][]byte{
			textPlain:       []byte(f.Message + "\n" + why + "\n"),
			applicationJSON: append(object, '\n'),
			textHTML:        renderPage(f),
		},
		grpcMessage: percentEncode(f.Message + " " + why),
	}
}

func renderPage(f facts) []byte {
	var out bytes.Buffer
	// The template is a constant, and no string can make it fail.
	_ = template.Must(template.New("page").Parse(pageHTML)).Execute(&out, struct {
		facts
		RetryAfter int
		Style      template.CSS
		Script     template.JS
	}{f, retryAfterSeconds, template.CSS(pageCSS), template.JS(pageJS)})
	return out.Bytes()
}

// pagePolicy is a Content-Security-Policy that allows the page's own style and script alone.
var pagePolicy = sync.OnceValue(func() string {
	return fmt.Sprintf("default-src 'none'; img-src data:; connect-src 'self'; style-src %s; script-src %s",
		hashSource(pageCSS), hashSource(pageJS))
})

func hashSource(inline string) string {
	sum := sha256.Sum256([]byte(inline))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
