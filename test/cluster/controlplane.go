package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/toolchain"
)

const loopback = "127.0.0.1"

func (c *Cluster) startEtcd(opts Options) (url string, err error) {
	ports, err := freePorts(2)
	if err != nil {
		return "", err
	}
	url, peer := "http://"+onLoopback(ports[0]), "http://"+onLoopback(ports[1])
	_, err = c.Run(c.programs[toolchain.Etcd],
		"--data-dir="+c.path("etcd"),
		"--listen-client-urls="+url, "--advertise-client-urls="+url,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer,
		"--quota-backend-bytes="+strconv.FormatInt(8<<30, 10),
		"--unsafe-no-fsync="+strconv.FormatBool(!opts.Durable), "--log-level=warn")
	return url, err
}

func (c *Cluster) startAPIServer(ctx context.Context, etcd string, opts Options) error {
	address, services, endpoints := opts.Address, netip.MustParsePrefix("10.96.0.0/12"), "lease"
	if address == "" { // a loopback address may not be an endpoint
		address, services, endpoints = loopback, netip.MustParsePrefix("127.96.0.0/12"), "none"
	}
	ports, err := freePorts(1)
	if err != nil {
		return err
	}
	c.url = "https://" + net.JoinHostPort(address, strconv.Itoa(ports[0]))
	if err := c.writeKeys(address, services.Addr().Next().String()); err != nil {
		return err
	}
	if c.User, err = c.NewUser("admin", "system:masters"); err != nil {
		return err
	}
	c.apiServer, err = c.Run(c.programs[toolchain.APIServer], slices.Concat([]string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + address, "--advertise-address=" + address, "--secure-port=" + strconv.Itoa(ports[0]),
		"--endpoint-reconciler-type=" + endpoints,
		"--service-cluster-ip-range=" + services.String(),
		"--tls-cert-file=" + c.path(servingCert), "--tls-private-key-file=" + c.path(servingKey),
		"--client-ca-file=" + c.CAFile(),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path(tokenKey), "--service-account-signing-key-file=" + c.path(tokenKey),
		"--authorization-mode=Node,RBAC",
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}, opts.APIServerArgs)...)
	if err != nil {
		return err
	}
	return c.awaitAPIServer(ctx)
}

func (c *Cluster) awaitAPIServer(ctx context.Context) error {
	return c.apiServer.Await(ctx, "the API server", func(ctx context.Context) error {
		if err := c.Clientset.RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		return c.Client.Get(ctx, client.ObjectKey{Name: "default"}, &corev1.Namespace{})
	})
}

// RestartAPIServer kills the API server and returns when a new one is ready at
// the same address. Nothing stored is lost.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.apiServer.Kill()
	next, err := c.Run(c.apiServer.cmd.Path, c.apiServer.cmd.Args[1:]...)
	if err != nil {
		return err
	}
	c.apiServer = next
	return c.awaitAPIServer(ctx)
}

func (c *Cluster) startControllerManager(ctx context.Context, opts Options) error {
	user, err := c.NewUser("system:kube-controller-manager")
	if err != nil {
		return err
	}
	controllers := cmp.Or(strings.Join(opts.Controllers, ","), "*")
	if !opts.NoNode { // the simulated node sends no heartbeats
		controllers += ",-node-lifecycle-controller"
	}
	manager, err := c.Run(c.programs[toolchain.ControllerManager],
		"--kubeconfig="+user.Kubeconfig, "--controllers="+controllers,
		"--use-service-account-credentials",
		"--service-account-private-key-file="+c.path(tokenKey), "--root-ca-file="+c.CAFile(),
		"--kube-api-qps=10000", "--kube-api-burst=10000",
		"--flex-volume-plugin-dir="+c.path("flexvolume"),
		"--leader-elect=false", "--secure-port=0")
	if err != nil || len(opts.Controllers) > 0 {
		return err
	}
	return manager.Await(ctx, "the controller manager", func(ctx context.Context) error {
		return c.Client.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
	})
}

// StartCertManager installs cert-manager's resource types and runs its
// controllers. Start does so unless Options.NoCertManager is set.
func (c *Cluster) StartCertManager(ctx context.Context) error {
	program, err := toolchain.Path(ctx, toolchain.CertManager)
	if err != nil {
		return err
	}
	crds, err := toolchain.CertManagerCRDs(ctx)
	if err != nil {
		return err
	}
	if _, err := c.Kubectl(ctx, "create", "--validate=false", "--filename", crds); err != nil {
		return err
	}
	err = Await(ctx, "cert-manager's resource types", func(ctx context.Context) error {
		return errors.Join(
			c.Client.List(ctx, &certmanagerv1.CertificateList{}),
			c.Client.List(ctx, &certmanagerv1.CertificateRequestList{}),
			c.Client.List(ctx, &certmanagerv1.IssuerList{}),
			c.Client.List(ctx, &certmanagerv1.ClusterIssuerList{}))
	})
	if err != nil {
		return err
	}
	_, err = c.Run(program, "-kubeconfig="+c.Kubeconfig)
	return err
}

// givenPorts holds the ports that this process has handed out.
var givenPorts sync.Map

// freePorts picks from below the range that the kernel gives to outgoing
// connections, one of which could take a port before its server has bound it.
func freePorts(n int) ([]int, error) {
	var ports []int
	for failures := 0; len(ports) < n; {
		port := 11000 + rand.IntN(19000)
		if _, given := givenPorts.LoadOrStore(port, true); given {
			continue
		}
		listener, err := net.Listen("tcp", onLoopback(port))
		if err != nil {
			if failures++; failures == 100 {
				return nil, fmt.Errorf("finding a free port: %w", err)
			}
			continue
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
		ports = append(ports, port)
	}
	return ports, nil
}

func onLoopback(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}
