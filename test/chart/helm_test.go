// Package chart tests the Helm chart and its renderings with the real helm.
package chart

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"servicepods.io/servicepods/test/toolchain"
)

const (
	chartDir = "../../config/chart"

	// Only a list that was read from a cluster has this.
	clusterAPI = "v1/Service"

	certManagerAPI    = "cert-manager.io/v1"
	prometheusAPI     = "monitoring.coreos.com/v1"
	mutatingPolicyAPI = "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy"

	// The chart looks no further into a bundle than this.
	someCA = "-----BEGIN CERTIFICATE-----"
)

func program(t *testing.T, p toolchain.Program) string {
	t.Helper()
	path, err := toolchain.Path(t.Context(), p)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// offline runs a program that has no cluster to find.
func offline(t *testing.T, p toolchain.Program, stdin string, args ...string) (string, error) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program(t, p), args...)
	cmd.Env = []string{"HOME=" + t.TempDir(), "KUBECONFIG=" + filepath.Join(t.TempDir(), "none")}
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", p, err, stdout, &stderr)
	}
	return string(stdout), err
}

// release is what helm template is given.
type release struct {
	name, namespace string
	values          string // YAML
	apis            []string
	chart           string   // ours, if empty
	flags           []string // they come last, and so can override --kube-version
}

func withValues(values string) release {
	return release{name: "servicepods", namespace: "ops", values: values, apis: []string{clusterAPI, certManagerAPI, prometheusAPI, mutatingPolicyAPI}}
}

func withFlags(flags ...string) release {
	r := withValues("")
	r.flags = flags
	return r
}

func (r release) template(t *testing.T) (string, error) {
	t.Helper()
	args := []string{
		"template", r.name, cmp.Or(r.chart, chartDir), "--namespace", r.namespace,
		"--values=-", "--kube-version=1.36.0", "--api-versions=" + strings.Join(r.apis, ","),
	}
	return offline(t, toolchain.Helm, r.values, append(args, r.flags...)...)
}

// manifests are keyed by kind/name.
type manifests map[string]*unstructured.Unstructured

func (r release) render(t *testing.T) manifests {
	t.Helper()
	text, err := r.template(t)
	if err != nil {
		t.Fatal(err)
	}
	return parse(t, text)
}

func parse(t *testing.T, text string) manifests {
	t.Helper()
	all := manifests{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object unstructured.Unstructured
		if err := decoder.Decode(&object.Object); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		if object.Object == nil {
			continue
		}
		key := object.GetKind() + "/" + object.GetName()
		if all[key] != nil {
			t.Fatalf("%s is rendered twice", key)
		}
		all[key] = &object
	}
}

// typed refuses a field that T does not have.
func typed[T any](t *testing.T, all manifests, key string) *T {
	t.Helper()
	if all[key] == nil {
		t.Fatalf("%s is not rendered", key)
	}
	object := new(T)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(all[key].Object, object, true); err != nil {
		t.Fatalf("%s: %v", key, err)
	}
	return object
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}
