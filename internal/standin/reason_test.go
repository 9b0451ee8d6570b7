package standin

import (
	"encoding/json"
	"html"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/internal/diagnosis"
)

const message = `Service "shop/web" is not ready yet. This is a placeholder from servicepods.`

// withFile returns a function that writes a file and gives one handler's answers to it.
func withFile(t *testing.T) func(content string) map[mediaType]string {
	file := filepath.Join(t.TempDir(), "diagnosis")
	h := unavailable(func() situation { return situation{service: web, reason: reasonIn(file)()} })
	return func(content string) map[mediaType]string {
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		bodies := map[mediaType]string{}
		for _, offer := range offers {
			request.Header.Set("Accept", offer)
			response := httptest.NewRecorder()
			h.ServeHTTP(response, request)
			bodies[mediaType(offer)] = response.Body.String()
		}
		return bodies
	}
}

func TestAnswersFollowTheReason(t *testing.T) {
	answersTo := withFile(t)
	for _, reason := range []diagnosis.Reason{diagnosis.ImagePullFailed, diagnosis.CrashLooping, "FromALaterRelease"} {
		bodies := answersTo(string(reason))
		if want := message + "\n" + reason.Sentence() + " (" + string(reason) + ")\n"; bodies[textPlain] != want {
			t.Errorf("the text is %q, want %q", bodies[textPlain], want)
		}
		if page := html.UnescapeString(bodies[textHTML]); !strings.Contains(page, reason.Sentence()) || !strings.Contains(page, string(reason)) {
			t.Errorf("the page does not explain %s:\n%s", reason, page)
		}
		var object map[string]any
		if err := json.Unmarshal([]byte(bodies[applicationJSON]), &object); err != nil {
			t.Fatal(err)
		}
		want := map[string]any{
			"status": 503.0, "message": message, "namespace": "shop", "service": "web",
			"reason": string(reason), "explanation": reason.Sentence(),
		}
		if diff := cmp.Diff(want, object); diff != "" {
			t.Errorf("JSON (-want +got):\n%s", diff)
		}
	}
}

func TestNothingButAPlainWordReachesAnAnswer(t *testing.T) {
	withNoFile := map[mediaType]string{}
	for _, offer := range offers {
		withNoFile[mediaType(offer)] = answer(t, web, offer).Body.String()
	}
	if want := message + "\n" + diagnosis.Reason("").Sentence() + "\n"; withNoFile[textPlain] != want {
		t.Errorf("with no file, the text is %q, want %q", withNoFile[textPlain], want)
	}
	answersTo := withFile(t)
	for _, content := range []string{
		"", "two words", "<b>", "example.com", "Starting\nmore", "Starting\n\n", "\x1b[2J", "Stärting", "\xff", "5550100",
		strings.Repeat("a", 41), "Starting" + strings.Repeat(" ", 1<<18),
	} {
		answersTo("CrashLooping")
		if diff := cmp.Diff(withNoFile, answersTo(content)); diff != "" {
			t.Errorf("%.50q (-want +got):\n%s", content, diff)
		}
	}
}
