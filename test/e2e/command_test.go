package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	certutil "k8s.io/client-go/util/cert"

	"servicepods.io/servicepods/test/kit"
)

var stackTrace = regexp.MustCompile(`goroutine \d+|panic|stacktrace|\.go:\d+`)

func TestVersion(t *testing.T) {
	t.Parallel()
	binary, err := env.Product()
	must(t, err)
	out, err := env.Exec(t.Context(), "", binary, "version")
	must(t, err)
	if !regexp.MustCompile(`^servicepods \d+\.\d+\.\d+.*\n$`).MatchString(out.Stdout) {
		t.Errorf("version printed %q", out.Stdout)
	}
}

func TestCommandLineErrors(t *testing.T) {
	t.Parallel()
	binary, err := env.Product()
	must(t, err)
	dir := t.TempDir()
	write := func(name, text string) string {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	kubeconfig := func(name, server string) string {
		return "--kubeconfig=" + write(name, fmt.Sprintf(`{"apiVersion":"v1","kind":"Config","current-context":"c",
			"clusters":[{"name":"c","cluster":{"server":%q}}],"contexts":[{"name":"c","context":{"cluster":"c"}}]}`, server))
	}
	occupied, closed := httptest.NewServer(http.NotFoundHandler()), httptest.NewServer(nil)
	t.Cleanup(occupied.Close)
	closed.Close()
	// Should a check be missing, the process neither writes nor listens.
	run := func(flags ...string) []string {
		return append([]string{"run", "--dry-run", "--webhook-port=0", "--health-probe-bind-address=0"}, flags...)
	}

	for name, c := range map[string]struct{ args, want []string }{
		"unknown command":    {[]string{"rnu"}, []string{"rnu", "run"}},
		"version flag":       {[]string{"version", "--long"}, []string{"--long", "--help"}},
		"version argument":   {[]string{"version", "now"}, []string{"now"}},
		"unknown flag":       {run("--create-dealy=1s"), []string{"--create-dealy", "--help"}},
		"creation policy":    {run("--creation-policy=Always"), []string{"Always", "IfNoWorkload"}},
		"deletion policy":    {run("--deletion-policy="), []string{"--deletion-policy", "Unowned"}},
		"delay":              {run("--create-delay=3"), []string{"--create-delay", "unit"}},
		"negative delay":     {run("--create-delay=-1s"), []string{"--create-delay", "negative"}},
		"rate":               {run("--create-rate=NaN"), []string{"--create-rate"}},
		"port":               {run("--webhook-port=70000"), []string{"--webhook-port", "range"}},
		"namespace":          {run("--exclude-namespaces=kube-system;default"), []string{"--exclude-namespaces", "kube-system;default"}},
		"image":              {run("--placeholder-image=two words"), []string{"--placeholder-image"}},
		"overrides":          {run(`--placeholder-overrides={"hostNetwork":true}`), []string{"--placeholder-overrides", "hostNetwork"}},
		"log level":          {run("--zap-log-level=loud"), []string{"--zap-log-level", "loud"}},
		"missing kubeconfig": {run("--kubeconfig=" + filepath.Join(dir, "absent")), []string{"kubeconfig", "absent"}},
		"garbled kubeconfig": {run("--kubeconfig=" + write("garbled", "{not yaml")), []string{"kubeconfig", "garbled"}},
		"empty kubeconfig":   {run("--kubeconfig=" + write("empty", "")), []string{"kubeconfig"}},
		"unreachable":        {run(kubeconfig("unreachable", closed.URL)), []string{"cannot reach", closed.URL, "refused"}},
		"not a cluster":      {run(kubeconfig("other", occupied.URL)), []string{occupied.URL}},
		"address in use":     {run("--health-probe-bind-address=" + occupied.Listener.Addr().String()), []string{"address already in use"}},
		"lease namespace":    {run("--dry-run=false", "--leader-elect"), []string{"--leader-election-namespace"}},
	} {
		t.Run(name, func(t *testing.T) {
			out, _ := env.Exec(t.Context(), "", binary, c.args...)
			if out.ExitCode <= 0 || out.Stdout != "" || stackTrace.MatchString(out.Stderr) || strings.Count(out.Stderr, "\n") > 6 {
				t.Errorf("got %+v, want a failure with a few plain lines on standard error", out)
			}
			must(t, kit.Lacking(out.Stderr, c.want...))
		})
	}
}

func TestMalformedAdmissionRequests(t *testing.T) {
	t.Parallel()
	roots, err := certutil.NewPool(filepath.Join(env.Installation.CertDir, "ca.crt"))
	must(t, err)
	serverName := env.Installation.Name + "-webhook." + env.Installation.Namespace + ".svc"
	caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: serverName}}}
	t.Cleanup(caller.CloseIdleConnections)
	review := func(kind, operation, objects string) string {
		return fmt.Sprintf(`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview",
			"request":{"uid":"1","kind":{"version":"v1","kind":%q},"namespace":"default","operation":%q%s}}`, kind, operation, objects)
	}

	for name, c := range map[string]struct {
		body, want string
		// A request that the API server could have sent must not be denied, as that would not fail open.
		allowed bool
	}{
		"empty":         {"", "", false},
		"not JSON":      {"{not json", "parse", false},
		"no request":    {`{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}`, "", true},
		"another kind":  {review("Pod", "CREATE", `,"object":{}`), "Pod", true},
		"no object":     {review("Service", "CREATE", ""), "object", true},
		"no old object": {review("Service", "UPDATE", `,"object":{}`), "oldObject", true},
		"wrong type":    {review("Service", "CREATE", `,"object":{"spec":{"selector":["app"]}}`), "selector", true},
	} {
		t.Run(name, func(t *testing.T) {
			url := fmt.Sprintf("https://127.0.0.1:%d/mutate-service", env.Controller.WebhookPort)
			response, err := caller.Post(url, "application/json", strings.NewReader(c.body))
			must(t, err)
			defer response.Body.Close()
			var answer admissionv1.AdmissionReview
			must(t, json.NewDecoder(response.Body).Decode(&answer))

			message := strings.Join(answer.Response.Warnings, "\n") + answer.Response.Result.Message
			if message == "" || stackTrace.MatchString(message) || len(answer.Response.Patch) > 0 || c.allowed && !answer.Response.Allowed {
				t.Errorf("got %+v, want a plain message and no patch", answer.Response)
			}
			must(t, kit.Lacking(message, c.want))
		})
	}
	if log := env.Controller.Log(); strings.Contains(log, "panic") || strings.Contains(log, "stacktrace") {
		t.Error("the controller logged a stack trace")
	}
}
