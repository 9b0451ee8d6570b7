package chart

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/toolchain"
)

func kubeVersionOf(c *cluster.Cluster) string {
	return fmt.Sprintf("--kube-version=1.%d.0", int(c.Version))
}

// To semantic versioning, a platform's suffix makes a pre-release.
func TestKubernetesVersions(t *testing.T) {
	t.Parallel()
	for version, supported := range map[string]bool{
		"v1.30.0": true, "v1.30.4-gke.1": true, "v1.30.0-eks-a737599": true, "v1.31.2+k3s1": true, "v1.100.0": true,
		"v1.29.15": false, "v1.29.8-gke.1": false, "v1.29.8-eks-a737599": false, "v1.4.0": false,
	} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			env := []string{"KUBECONFIG=" + versionOnlyCluster(t, version), "KUBECACHEDIR=" + t.TempDir(), "KUBECTL=" + program(t, toolchain.Kubectl)}
			run := func(path string, args ...string) string {
				cmd := exec.CommandContext(t.Context(), path, args...)
				cmd.Env = append([]string{"HOME=" + t.TempDir(), "PATH=" + os.Getenv("PATH")}, env...)
				out, err := cmd.CombinedOutput()
				if err == nil {
					t.Errorf("%s succeeded", path)
				}
				return string(out)
			}
			// Past the version, each stops at the next thing that this cluster lacks.
			helm, deploy := "requires kubeVersion: >=1.30.0-0", "needs Kubernetes 1.30 or later, and context test has "+version
			if supported {
				helm, deploy = "could not find the requested resource", "NotFound"
			}
			if out := run(program(t, toolchain.Helm), "install", "servicepods", chartDir, "--create-namespace"); !strings.Contains(out, helm) {
				t.Errorf("helm printed %q, want %q", out, helm)
			}
			if out := run("../../hack/deploy.sh", "deploy"); !strings.Contains(out, deploy) {
				t.Errorf("deploy.sh printed %q, want %q", out, deploy)
			}
		})
	}
}

// versionOnlyCluster returns the kubeconfig of a server that has a version and
// no objects, and fails the test on a write.
func versionOnlyCluster(t *testing.T, version string) string {
	answers := map[string]string{
		"/version":                           fmt.Sprintf("{\n  \"gitVersion\": %q\n}", version),
		"/api":                               `{"kind":"APIVersions","versions":["v1"]}`,
		"/apis":                              `{"kind":"APIGroupList"}`,
		"/api/v1":                            `{"kind":"APIResourceList","groupVersion":"v1","resources":[{"name":"services","kind":"Service"}]}`,
		"/api/v1/namespaces/default/secrets": `{"kind":"SecretList","apiVersion":"v1"}`,
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("%s %s", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		if answers[r.URL.Path] == "" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answers[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(t, os.WriteFile(path, fmt.Appendf(nil,
		"{kind: Config, apiVersion: v1, current-context: test, contexts: [{name: test, context: {cluster: test}}], clusters: [{name: test, cluster: {server: %q}}]}", server.URL), 0o600))
	return path
}

// An API server drops in silence a field whose feature gate is off.
func keepsEveryField(t *testing.T, c *cluster.Cluster) {
	must(t, c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "fields"}}))
	variants := []string{"--set=networkPolicy.enabled=true,webhook.port=443,optIn=true"}
	for _, file := range platformFiles(t) {
		variants = append(variants, "--values="+file)
	}
	for _, variant := range variants {
		r := release{name: "fields", namespace: "fields", apis: []string{clusterAPI, certManagerAPI}, flags: []string{kubeVersionOf(c), variant}}
		for key, sent := range r.render(t) {
			stored := sent.DeepCopy()
			must(t, c.Client.Create(t.Context(), stored, client.DryRunAll, client.FieldValidation("Strict")))
			for _, path := range lost("", decoded(t, sent), decoded(t, stored)) {
				t.Errorf("%s: %s loses %s", variant, key, path)
			}
		}
	}
}

// decoded gives every number the same type.
func decoded(t *testing.T, object *unstructured.Unstructured) (value any) {
	text, err := json.Marshal(object)
	must(t, err)
	must(t, json.Unmarshal(text, &value))
	return value
}

// lost returns the paths at which stored does not have what was sent.
func lost(path string, sent, stored any) (paths []string) {
	switch sent := sent.(type) {
	case map[string]any:
		fields, _ := stored.(map[string]any)
		for name, value := range sent {
			paths = append(paths, lost(path+"."+name, value, fields[name])...)
		}
	case []any:
		items, _ := stored.([]any)
		if len(items) < len(sent) {
			return []string{path}
		}
		for i, item := range sent {
			paths = append(paths, lost(fmt.Sprintf("%s[%d]", path, i), item, items[i])...)
		}
	default:
		if !cmp.Equal(sent, stored) {
			return []string{path}
		}
	}
	return paths
}
