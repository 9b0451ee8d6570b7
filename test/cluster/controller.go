package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/proxy"
)

// tokenSeconds outlasts any use of a cluster: nothing here renews a token.
const tokenSeconds int64 = 30 * 24 * 3600

// ControllerOptions change how a replica runs.
type ControllerOptions struct {
	// Args replace the Deployment's flags of the same name. Write them as
	// --name=value. A replica that follows a killed leader waits for its lease
	// to expire unless it has --leader-elect=false.
	Args []string
	// Binary is the path of a servicepods to run in place of the checkout's.
	Binary string
	// Env adds NAME=value entries to the container's own.
	Env []string
	// Via is a proxy to reach the API server through.
	Via *proxy.Proxy
	// NoWait returns as soon as the process has started, ready or not.
	NoWait bool
}

// Controller is one replica: the real binary, with the Deployment's arguments
// and its ServiceAccount's token. To restart it, Stop or Kill it and start another.
type Controller struct {
	*Process
	WebhookPort int
	HealthURL   string // has /healthz and /readyz under it
	MetricsURL  string
	// WakeAddress is the HOST:PORT of its wake listener, and empty without --scale-workloads.
	WakeAddress string

	installation *Installation
	args         []string
}

// Product returns the path of the servicepods binary, built on first use.
func (c *Cluster) Product() (string, error) { return c.product() }

// NewProxy starts a proxy to the API server, for ControllerOptions.Via. It
// stops with the cluster, if it is not closed before.
func (c *Cluster) NewProxy() (*proxy.Proxy, error) {
	p, err := proxy.Start(c.url, c.ca.pem)
	if err == nil {
		context.AfterFunc(c.life, p.Close)
	}
	return p, err
}

// StartController starts a replica and waits until it is ready, has filled its
// cache, and is marking Services through the API server.
func (in *Installation) StartController(ctx context.Context, opts ControllerOptions) (*Controller, error) {
	binary := opts.Binary
	if binary == "" {
		var err error
		if binary, err = in.cluster.Product(); err != nil {
			return nil, err
		}
	}
	pod, err := in.podTemplate(ctx)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := in.kubeconfig(ctx, pod.Spec.ServiceAccountName, opts.Via)
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(4)
	if err != nil {
		return nil, err
	}
	args, env := in.commandLine(pod)
	args = override(args,
		"--kubeconfig="+kubeconfig, "--cert-dir="+in.CertDir, "--leader-election-namespace="+in.Namespace,
		"--webhook-bind-host="+loopback, "--webhook-port="+strconv.Itoa(ports[0]),
		"--health-probe-bind-address="+onLoopback(ports[1]), "--metrics-bind-address="+onLoopback(ports[2]))
	r := &Controller{
		WebhookPort:  ports[0],
		HealthURL:    "http://" + onLoopback(ports[1]),
		MetricsURL:   "http://" + onLoopback(ports[2]) + "/metrics",
		installation: in,
		args:         override(args, opts.Args...),
	}
	if flagValue(r.args, "--metrics-secure") == "true" {
		r.MetricsURL = strings.Replace(r.MetricsURL, "http", "https", 1)
	}
	if flagValue(r.args, "--scale-workloads") == "true" {
		r.WakeAddress = cmp.Or(flagValue(opts.Args, "--wake-bind-address"), onLoopback(ports[3]))
		r.args = override(r.args, "--wake-bind-address="+r.WakeAddress)
	}
	if r.Process, err = in.cluster.run(append(env, opts.Env...), binary, r.args); err != nil {
		return nil, err
	}
	in.balancer.add(r)
	if opts.NoWait {
		return r, nil
	}
	if err := r.AwaitReady(ctx); err != nil {
		r.Kill()
		return nil, err
	}
	return r, nil
}

// AwaitReady is the wait that ControllerOptions.NoWait skips.
func (r *Controller) AwaitReady(ctx context.Context) error {
	if err := r.Await(ctx, "/readyz", r.Ready); err != nil {
		return err
	}
	if err := r.AwaitLog(ctx, "Watching the cluster"); err != nil {
		return err
	}
	if flagValue(r.args, "--webhook-port") == "0" || flagValue(r.args, "--dry-run") == "true" {
		return nil
	}
	c := r.installation.cluster
	namespace, err := c.coveredNamespace(ctx, r.args)
	if err != nil {
		return err
	}
	// The webhook fails open, so only its marks show that it is being called.
	return r.Await(ctx, "the webhook", func(ctx context.Context) error {
		return dryRunAdds(ctx, c.User, namespace, "servicepods.io/original-selector")
	})
}

// Replicas returns the replicas that are running.
func (in *Installation) Replicas() []*Controller { return in.balancer.next() }

func (in *Installation) podTemplate(ctx context.Context) (*corev1.PodTemplateSpec, error) {
	var deployment appsv1.Deployment
	err := in.cluster.Client.Get(ctx, client.ObjectKey{Namespace: in.Namespace, Name: in.Name}, &deployment)
	return &deployment.Spec.Template, err
}

func (in *Installation) kubeconfig(ctx context.Context, account string, via *proxy.Proxy) (string, error) {
	c := in.cluster
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(tokenSeconds)}}
	token, err := c.Clientset.CoreV1().ServiceAccounts(in.Namespace).CreateToken(ctx, account, request, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("a token for ServiceAccount %s: %w", account, err)
	}
	server, ca := c.url, c.ca.pem
	if via != nil {
		server, ca = via.URL, via.CA
	}
	return c.writeKubeconfig(server, ca, &clientcmdapi.AuthInfo{Token: token.Status.Token})
}

// commandLine resolves the container's environment and the $(NAME) references in
// its arguments, as far as they have a meaning outside a pod.
func (in *Installation) commandLine(pod *corev1.PodTemplateSpec) (args, env []string) {
	container := pod.Spec.Containers[0]
	fields := map[string]string{"metadata.namespace": in.Namespace}
	for key, value := range pod.Annotations {
		fields["metadata.annotations['"+key+"']"] = value
	}
	var references []string
	for _, variable := range container.Env {
		value := variable.Value
		switch from := variable.ValueFrom; {
		case from == nil:
		case from.FieldRef != nil:
			value = fields[from.FieldRef.FieldPath]
		case from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory" && !container.Resources.Limits.Memory().IsZero():
			value = strconv.FormatInt(container.Resources.Limits.Memory().Value()/max(1, from.ResourceFieldRef.Divisor.Value()), 10)
		default:
			continue
		}
		value = strings.NewReplacer(references...).Replace(value)
		env = append(env, variable.Name+"="+value)
		references = append(references, "$("+variable.Name+")", value)
	}
	for _, arg := range container.Args {
		args = append(args, strings.NewReplacer(references...).Replace(arg))
	}
	return args, env
}

// override drops a flag before it adds it again, because a repeated list flag appends.
func override(args []string, flags ...string) []string {
	for _, flag := range flags {
		name, _, _ := strings.Cut(flag, "=")
		args = slices.DeleteFunc(args, func(arg string) bool { return arg == name || strings.HasPrefix(arg, name+"=") })
	}
	return append(args, flags...)
}

// flagValue returns "true" for a flag without a value, and "" for one that is absent.
func flagValue(args []string, name string) string {
	for _, arg := range slices.Backward(args) {
		if arg == name {
			return "true"
		}
		if value, ok := strings.CutPrefix(arg, name+"="); ok {
			return value
		}
	}
	return ""
}
