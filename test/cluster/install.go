package cluster

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	certutil "k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/test/toolchain"
)

// Installation is servicepods as its manifests install it. The Deployment's
// pods run nothing; StartController runs a replica in their place.
type Installation struct {
	Namespace string
	Name      string // of the Deployment and the webhook configuration
	// CertDir mirrors the certificate's Secret as a kubelet would mount it.
	CertDir string

	cluster  *Cluster
	balancer *balancer
	scraper  func() (*http.Client, error)
}

// noDelay sets the deletion delay to 0 in the way that docs/kustomize.md gives:
// for the controller, for the commands that read its Deployment, and for the guard.
const noDelay = `patches:
  - target: {kind: Deployment, name: servicepods}
    patch: |-
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --deletion-delay=0}
  - target: {kind: ValidatingAdmissionPolicy, name: servicepods-(services|namespaces)}
    patch: |-
      - {op: replace, path: /spec/variables/0/expression, value: "'0'"}
`

// Install runs kubectl apply -k on config/default, or on config/mutating-policy
// where the cluster can serve it, and adopts the result. The deletion delay is 0
// without Options.ShippedDelay.
func (c *Cluster) Install(ctx context.Context) (*Installation, error) {
	root, err := toolchain.Root()
	if err != nil {
		return nil, err
	}
	if c.options.ShippedDelay {
		return c.install(ctx, root, "")
	}
	return c.install(ctx, root, noDelay)
}

// InstallFrom is Install with the manifests of another source tree, and the delay
// that they have. Applied over an installation, either is an upgrade, and the
// earlier Installation gets no more webhook calls.
func (c *Cluster) InstallFrom(ctx context.Context, root string) (*Installation, error) {
	return c.install(ctx, root, "")
}

func (c *Cluster) install(ctx context.Context, root, additions string) (*Installation, error) {
	base := "default"
	if c.Version >= 36 {
		base = "mutating-policy"
	}
	if c.options.Workloads {
		additions += "components: [config/workloads]\n"
	}
	dir := filepath.Join(root, "config", base)
	if additions != "" {
		var err error
		if dir, err = c.overlay(root, "resources: [config/"+base+"]\n"+additions); err != nil {
			return nil, err
		}
	}
	if _, err := c.Kubectl(ctx, "apply", "--kustomize", dir); err != nil {
		return nil, err
	}
	return c.Adopt(ctx, "servicepods-system", "servicepods")
}

// overlay writes a kustomization and returns its folder. That holds a copy of
// config, since kustomize takes no absolute path.
func (c *Cluster) overlay(root, kustomization string) (string, error) {
	dir, err := os.MkdirTemp(c.Dir, "overlay-")
	if err != nil {
		return "", err
	}
	return dir, errors.Join(
		os.CopyFS(filepath.Join(dir, "config"), os.DirFS(filepath.Join(root, "config"))),
		os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600))
}

// Adopt takes over manifests that are already applied, by Helm for one, given
// their namespace and the chart's full name. Its one change is to lead the
// webhook's Service to loopback; the names in the certificate stay valid. It
// returns when the certificate is issued and injected, and the admission
// policies are in force.
func (c *Cluster) Adopt(ctx context.Context, namespace, name string) (*Installation, error) {
	in := &Installation{Namespace: namespace, Name: name, cluster: c}
	in.scraper = sync.OnceValues(in.newScraper)
	var err error
	if in.CertDir, err = os.MkdirTemp(c.Dir, "certs-"); err != nil {
		return nil, err
	}
	if in.balancer, err = c.startBalancer(); err != nil {
		return nil, err
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name + "-webhook"}}
	external := fmt.Appendf(nil, `{"spec":{"type":"ExternalName","externalName":%q}}`, loopback)
	if err := c.Client.Patch(ctx, service, client.RawPatch(types.MergePatchType, external)); err != nil {
		return nil, err
	}
	if err := in.RouteWebhook(ctx, in.balancer.port); err != nil {
		return nil, err
	}
	if err := in.mountSecret(ctx); err != nil {
		return nil, err
	}
	if err := Await(ctx, "the certificate to be issued and its CA injected", in.trusted); err != nil {
		return nil, err
	}
	return in, in.awaitPolicies(ctx)
}

// RouteWebhook sends the API server's webhook calls to a loopback port. At first
// they go through a balancer to the running replicas; a benchmark skips that
// hop by passing a Controller's WebhookPort.
func (in *Installation) RouteWebhook(ctx context.Context, port int) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var config admissionv1.MutatingWebhookConfiguration
		if err := in.cluster.Client.Get(ctx, client.ObjectKey{Name: in.Name}, &config); err != nil {
			return err
		}
		for _, webhook := range config.Webhooks {
			webhook.ClientConfig.Service.Port = new(int32(port))
		}
		return in.cluster.Client.Update(ctx, &config)
	})
}

// trusted checks that every webhook entry's CA bundle verifies the mounted certificate.
func (in *Installation) trusted(ctx context.Context) error {
	chain, err := certutil.CertsFromFile(filepath.Join(in.CertDir, corev1.TLSCertKey))
	if err != nil {
		return err
	}
	var config admissionv1.MutatingWebhookConfiguration
	if err := in.cluster.Client.Get(ctx, client.ObjectKey{Name: in.Name}, &config); err != nil {
		return err
	}
	for _, webhook := range config.Webhooks {
		roots, err := certutil.NewPoolFromBytes(webhook.ClientConfig.CABundle)
		if err != nil {
			return fmt.Errorf("the CA bundle of %s: %w", webhook.Name, err)
		}
		if _, err := chain[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: in.serverName()}); err != nil {
			return err
		}
	}
	return nil
}

func (in *Installation) serverName() string {
	return in.Name + "-webhook." + in.Namespace + ".svc"
}

// awaitPolicies waits out the second or so that the API server takes to compile
// admission policies, by dry runs that each of them must act on.
func (in *Installation) awaitPolicies(ctx context.Context) error {
	c := in.cluster
	namespace, err := in.probeNamespace(ctx)
	if err != nil {
		return err
	}
	if c.Client.Get(ctx, client.ObjectKey{Name: in.Name + "-services"}, &admissionv1.ValidatingAdmissionPolicy{}) == nil {
		err := Await(ctx, "the validating policy", func(ctx context.Context) error {
			service := probe(namespace)
			service.Annotations = map[string]string{"servicepods.io/deletion-policy": "invalid"}
			err := c.Client.Create(ctx, service, client.DryRunAll)
			if err == nil || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy") {
				return errors.Join(errors.New("it did not refuse an invalid value"), err)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	if err := in.awaitOrphaningPolicy(ctx, namespace); err != nil {
		return err
	}
	if err := c.Client.Get(ctx, client.ObjectKey{Name: in.Name + "-restrict"}, &admissionv1.MutatingAdmissionPolicy{}); meta.IsNoMatchError(err) {
		return nil
	} else if err != nil {
		return client.IgnoreNotFound(err)
	}
	user, err := c.NewUser("probe")
	if err != nil {
		return err
	}
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"create"}}
	if err := c.Grant(ctx, user.Name, namespace, rule); err != nil {
		return err
	}
	return Await(ctx, "the mutating policy", func(ctx context.Context) error {
		return dryRunAdds(ctx, user, namespace, "servicepods.io/restricted")
	})
}

// awaitOrphaningPolicy needs a stored Service. One with no selector gets no finalizer.
func (in *Installation) awaitOrphaningPolicy(ctx context.Context, namespace string) error {
	c := in.cluster
	if err := c.Client.Get(ctx, client.ObjectKey{Name: in.Name + "-orphaning"}, &admissionv1.ValidatingAdmissionPolicy{}); err != nil {
		return client.IgnoreNotFound(err)
	}
	user, err := c.NewUser("orphaning-probe")
	if err != nil {
		return err
	}
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"services"}, Verbs: []string{"delete"}}
	if err := c.Grant(ctx, user.Name, namespace, rule); err != nil {
		return err
	}
	return Await(ctx, "the policy on orphaning", func(ctx context.Context) error {
		service := probe(namespace)
		service.Spec.Selector, service.Annotations = nil, map[string]string{"servicepods.io/restricted": "true"}
		if err := c.Client.Create(ctx, service); err != nil {
			return err
		}
		refusal := user.Client.Delete(ctx, service, client.DryRunAll, client.PropagationPolicy(metav1.DeletePropagationOrphan))
		if err := c.Client.Delete(ctx, service); err != nil {
			return err
		}
		if refusal == nil || !strings.Contains(refusal.Error(), "ValidatingAdmissionPolicy") {
			return errors.Join(errors.New("it did not refuse to orphan a restricted Service"), refusal)
		}
		return nil
	})
}

// probeNamespace returns a namespace that the installation covers, and creates
// it if need be.
func (in *Installation) probeNamespace(ctx context.Context) (string, error) {
	pod, err := in.podTemplate(ctx)
	if err != nil {
		return "", err
	}
	return in.cluster.coveredNamespace(ctx, pod.Spec.Containers[0].Args)
}

func (c *Cluster) coveredNamespace(ctx context.Context, args []string) (string, error) {
	s, err := settings.FromArgs(slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return !strings.Contains(arg, "namespaces=") }))
	if err != nil {
		return "", err
	}
	optIn := flagValue(args, "--opt-in") == "true"
	candidates := s.Namespaces
	if len(candidates) == 0 {
		if !optIn && s.Covers(metav1.NamespaceDefault) {
			return metav1.NamespaceDefault, nil
		}
		candidates = []string{"*"}
	}
	// A namespace of our own, where the list allows it, leaves the test's as they are.
	name := candidates[max(0, slices.IndexFunc(candidates, func(c string) bool { return strings.HasSuffix(c, "*") }))]
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: strings.Replace(name, "*", "probe", 1)}}
	if optIn {
		namespace.Labels = map[string]string{"servicepods.io/enabled": "true"}
	}
	return namespace.Name, client.IgnoreAlreadyExists(c.Client.Create(ctx, namespace))
}

func probe(namespace string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "probe-"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "probe"}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
}

// dryRunAdds checks that admission gives a new Service an annotation.
func dryRunAdds(ctx context.Context, user *User, namespace, key string) error {
	service := probe(namespace)
	if err := user.Client.Create(ctx, service, client.DryRunAll); err != nil {
		return err
	}
	if service.Annotations[key] == "" {
		return fmt.Errorf("a dry run came back without %s", key)
	}
	return nil
}
