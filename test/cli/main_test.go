// Package cli tests plan and status: the real binary, against an installation.
package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

var env kit.Env

func TestMain(m *testing.M) { env.Main(m, kit.Options{}) }

func product(t *testing.T) string {
	t.Helper()
	path, err := env.Product()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// run runs servicepods, and fails the test unless it ends with the exit code.
func run(t *testing.T, user *cluster.User, code int, stdin string, args ...string) cluster.Output {
	t.Helper()
	out, err := user.Exec(t.Context(), stdin, product(t), args...)
	if out.ExitCode != code {
		t.Fatalf("servicepods %v: exit code %d, want %d (%v)\n%s", args, out.ExitCode, code, err, out.Stdout)
	}
	return out
}

// manifests writes objects as a user would: with no status, and no empty fields.
func manifests(t *testing.T, objects ...client.Object) string {
	t.Helper()
	var text strings.Builder
	for _, object := range objects {
		kind, err := env.Client.GroupVersionKindFor(object)
		if err != nil {
			t.Fatal(err)
		}
		object.GetObjectKind().SetGroupVersionKind(kind)
		document, err := yaml.Marshal(object)
		if err != nil {
			t.Fatal(err)
		}
		withoutStatus, _, _ := strings.Cut(string(document), "\nstatus:")
		fmt.Fprintf(&text, "---\n%s\n", withoutStatus)
	}
	return text.String()
}

// forecast is plan's JSON, spelled out so that a change to it fails the tests.
type forecast struct {
	Settings  struct{ Source, CreationPolicy, DeletionPolicy, DeletionDelay string }
	Changes   bool
	Actions   []struct{ Namespace, Service, Action, Pod, Labels, Delay, DeleteAfter, Reason, Message string }
	Deletable []struct {
		Namespace, Pod, Delay string
		Services, DeletedBy   []string
	}

	stderr string
}

func plan(t *testing.T, user *cluster.User, ns *kit.Namespace, stdin string, args ...string) forecast {
	t.Helper()
	if stdin != "" {
		args = append(args, "-f", "-")
	}
	out, err := user.Exec(t.Context(), stdin, product(t), append([]string{"plan", "-n", ns.Name, "-o", "json"}, args...)...)
	f := forecast{stderr: out.Stderr}
	decode(t, out.Stdout, &f, err)
	if want := map[bool]int{false: 0, true: 1}[f.Changes]; out.ExitCode != want {
		t.Fatalf("exit code %d, want %d:\n%s", out.ExitCode, want, out.Stdout)
	}
	return f
}

func decode[T any](t *testing.T, text string, into *T, cause error) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		t.Fatalf("%v (%v):\n%s", err, cause, text)
	}
}

// expect compares the actions, each written as "service action pod labels reason delay".
func (f forecast) expect(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, a := range f.Actions {
		got = append(got, strings.Join(strings.Fields(strings.Join([]string{a.Service, a.Action, a.Pod, a.Labels, a.Reason, a.Delay}, " ")), " "))
	}
	slices.Sort(got)
	slices.Sort(want)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("plan's actions (-want +got):\n%s%s", diff, f.stderr)
	}
}

// comesTrue makes a change, and waits until the pods that are gone and the pods
// of ours that are new are exactly those of the forecast, with nothing left to do.
func (f forecast) comesTrue(t *testing.T, ns *kit.Namespace, change func()) {
	t.Helper()
	var want []string
	for _, a := range f.Actions {
		switch a.Action {
		case "Delete":
			want = append(want, "deleted "+a.Pod)
		case "Create":
			want = append(want, "created for "+a.Service+" "+a.Labels)
		}
	}
	slices.Sort(want)
	before := ns.Pods("")
	change()
	happened := func() error {
		after := ns.Pods("")
		var got []string
		for _, pod := range before {
			if !slices.Contains(kit.Names(after), pod.Name) {
				got = append(got, "deleted "+pod.Name)
			}
		}
		for _, pod := range after {
			if service := pod.Annotations[kit.CreatedFor]; service != "" && !slices.Contains(kit.Names(before), pod.Name) {
				got = append(got, "created for "+service+" "+labels.Set(pod.Labels).String())
			}
		}
		if slices.Sort(got); !slices.Equal(want, got) {
			return fmt.Errorf("plan said %q, and so far: %q", want, got)
		}
		return nil
	}
	kit.Eventually(t, "what plan said", happened)
	ns.Settle()
	if err := happened(); err != nil {
		t.Error(err)
	}
	if left := plan(t, env.User, ns, ""); left.Changes {
		t.Errorf("plan still sees changes: %+v", left.Actions)
	}
}

// viewer has what plan and status read of Kubernetes' view role, which lacks PodTemplates.
func viewer(more ...rbacv1.PolicyRule) []rbacv1.PolicyRule {
	return append(more, rbacv1.PolicyRule{
		Verbs:     []string{"get", "list", "watch"},
		APIGroups: []string{"", "apps", "batch", "policy", "discovery.k8s.io", "networking.k8s.io"},
		Resources: []string{
			"services", "pods", "namespaces", "poddisruptionbudgets", "endpointslices", "networkpolicies", "ingresses", "events",
			"deployments", "replicasets", "replicationcontrollers", "statefulsets", "daemonsets", "jobs", "cronjobs",
		},
	})
}
