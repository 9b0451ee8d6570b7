// Package lifecycle tests what an operator does: installing with Helm,
// certificates, metrics, doctor and uninstalling. A cluster takes one
// installation, so the tests take turns.
package lifecycle

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// The release is not called servicepods, so that nothing passes by assuming so.
const (
	releaseName = "blue"
	fullname    = "blue-servicepods"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	var err error
	if shared, err = cluster.Start(context.Background(), cluster.Options{}); err != nil {
		fmt.Fprintln(os.Stderr, "starting the cluster:", err)
		os.Exit(1)
	}
	defer shared.Stop()
	m.Run()
}

// release is the chart, installed for one test and covering one namespace.
type release struct {
	kit.Env
	// home is the controller's namespace, and apps the one it covers.
	home, apps *kit.Namespace
}

// newRelease makes the namespaces, and installs nothing yet.
func newRelease(t *testing.T) *release {
	t.Helper()
	r := &release{Env: kit.Env{Cluster: shared}}
	r.home = r.Namespace(t, kit.Label("pod-security.kubernetes.io/enforce", "restricted"))
	r.apps = r.Namespace(t)
	return r
}

// install runs helm install, and starts no replica.
func (r *release) install(t *testing.T, values ...string) *release {
	t.Helper()
	return r.installFrom(t, nil, values...)
}

// installFrom is install with more of Helm's flags.
func (r *release) installFrom(t *testing.T, flags []string, values ...string) *release {
	t.Helper()
	r.removeAtTheEnd(t, releaseName)
	values = append([]string{"deletionDelay=0", "createDelay=0", "createRate=0", "namespaces={" + r.apps.Name + "}"}, values...)
	must(t, r.helm(t.Context(), append([]string{"install", releaseName, "../../config/chart", "--set=" + strings.Join(values, ",")}, flags...)...))
	var err error
	r.Installation, err = r.Adopt(t.Context(), r.home.Name, fullname)
	must(t, err)
	return r
}

func (r *release) removeAtTheEnd(t *testing.T, name string) {
	t.Cleanup(func() {
		ctx := context.WithoutCancel(t.Context())
		must(t, r.helm(ctx, "uninstall", name, "--no-hooks", "--ignore-not-found", "--cascade=foreground", kit.HelmAwaitsDeletion))
		must(t, r.home.Client.DeleteAllOf(ctx, &corev1.Pod{}))
		_, err := servicepods(ctx, shared.User, "uninstall", "--yes")
		must(t, err)
	})
}

func (r *release) helm(ctx context.Context, args ...string) error {
	helm, err := toolchain.Path(ctx, toolchain.Helm)
	if err == nil {
		_, err = r.Exec(ctx, "", helm, append(args, "--namespace="+r.home.Name)...)
	}
	return err
}

// token returns one for a ServiceAccount of the controller's namespace.
func (r *release) token(t *testing.T, account string) string {
	t.Helper()
	request, err := r.Clientset.CoreV1().ServiceAccounts(r.home.Name).CreateToken(t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	must(t, err)
	return request.Status.Token
}

func servicepods(ctx context.Context, user *cluster.User, args ...string) (cluster.Output, error) {
	binary, err := shared.Product()
	if err != nil {
		return cluster.Output{}, err
	}
	return user.Exec(ctx, "", binary, args...)
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func jsonPatch(patch string) client.Patch {
	return client.RawPatch(types.JSONPatchType, []byte(patch))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func (r *release) account(name string) string {
	return "system:serviceaccount:" + r.home.Name + ":" + name
}
