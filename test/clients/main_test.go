//go:build clients

// Package clients has real clients connect once to an application that is at zero.
// The controller, its wake listener and the holder are the real binary. The tests play
// the kubelet: they run each pod's program on a loopback address of its own, which takes Linux.
package clients

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/wake/call"
	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/placeholder"
)

var (
	env         kit.Env
	wakeAddress = net.JoinHostPort(newHost(), "18082")
)

func TestMain(m *testing.M) {
	// The tests mostly wait.
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	env.Main(m, kit.Options{
		Cluster:    cluster.Options{Workloads: true},
		Controller: cluster.ControllerOptions{Args: []string{"--wake-bind-address=" + wakeAddress, "--wake-address=" + wakeAddress, "--create-rate=0"}},
	})
}

var hosts atomic.Int32

// newHost returns a loopback address that another run is unlikely to have.
func newHost() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d", 1+pid/256%254, pid%256, 1+hosts.Add(1)%254)
}

// port is every application's. It is not a well-known one, on which the machine may have a server.
const port = 15000

// address is where a pod's program listens.
type address struct{ host, port string }

func (a address) String() string { return net.JoinHostPort(a.host, a.port) }

// wake has connect reach a holder. Only once that has had the Deployment scaled does
// serve start the application, and connect must then succeed.
func wake(t *testing.T, portName string, serve func(address), connect func(context.Context, address) error) {
	t.Helper()
	ns := env.Namespace(t)
	service := kit.Service("app", "app=app", kit.OnDemand)
	service.Spec.Ports = []corev1.ServicePort{{Name: portName, Port: 1, TargetPort: intstr.FromInt32(port)}}
	ns.Create(kit.Deployment("app", "app=app,real=yes", 0, kit.Simulate(cluster.Unready)), service)
	holder, app := address{host: newHost()}, address{newHost(), strconv.Itoa(port)}
	joined := ns.AwaitJoined("app")
	holder.port = fmt.Sprint(*ns.HolderSlices("app")[0].Ports[0].Port)
	runHolder(t, joined.Pod, holder.host, translator(t, app.host))
	kit.Eventually(t, "the holder to listen", func() error { return placeholder.Probe(holder.String()) })

	ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
	defer cancel()
	result := make(chan error, 1)
	go func() { result <- connect(ctx, holder) }()

	var pods []corev1.Pod
	kit.Eventually(t, "the connection to wake the application", func() error {
		if len(result) > 0 {
			t.Fatalf("the client ended while the application was down: %v", <-result)
		}
		if pods = ns.Pods("real=yes"); len(pods) != 1 || pods[0].Status.PodIP == "" {
			return fmt.Errorf("pods %v, none with an address", kit.Names(pods))
		}
		return nil
	})
	serve(app)
	ns.Annotate(&pods[0], cluster.SimulateKey, string(cluster.Ready))
	must(t, <-result)
}

// translator stands for the pod network, and returns the address of a proxy to the wake
// listener. An EndpointSlice may not have a loopback address, so the proxy replaces the
// simulated pods' addresses in the routes with host, where their program runs.
func translator(t *testing.T, host string) string {
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: wakeAddress})
	proxy.Transport, proxy.ErrorLog = &http.Transport{}, log.New(io.Discard, "", 0)
	proxy.ModifyResponse = func(response *http.Response) error {
		if response.Request.URL.Path != call.RoutesPath || response.StatusCode != http.StatusOK {
			return nil
		}
		defer response.Body.Close()
		var routes call.Routes
		if err := json.NewDecoder(response.Body).Decode(&routes); err != nil {
			return err
		}
		for _, service := range routes.Services {
			for _, port := range service.Ports {
				for i, backend := range port.Backends {
					port.Backends[i] = netip.AddrPortFrom(netip.MustParseAddr(host), backend.Port())
				}
			}
		}
		body, err := json.Marshal(routes)
		response.Body = io.NopCloser(bytes.NewReader(body))
		response.Header.Del("Content-Length")
		return err
	}
	server := httptest.NewServer(proxy)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// runHolder runs a pod's container with its arguments and token, until it passes its probe.
func runHolder(t *testing.T, pod *corev1.Pod, host, listener string) {
	container, root := pod.Spec.Containers[0], t.TempDir()
	for _, mount := range container.VolumeMounts {
		volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.Projected != nil {
			projectToken(t, pod, volume.Projected.Sources[0].ServiceAccountToken, filepath.Join(root, mount.MountPath))
		}
	}
	var args []string
	for _, arg := range container.Args {
		args = append(args, strings.Replace(arg, "--token-file=", "--token-file="+root, 1))
	}
	binary, err := env.Product()
	must(t, err)
	process := run(t, binary, append(args, "--bind-host="+host, "--wake-address="+listener)...)

	probe := container.ReadinessProbe.HTTPGet
	must(t, process.Await(t.Context(), "the holder to be ready", func(context.Context) error {
		response, err := (&http.Client{Transport: &http.Transport{}}).Get("http://" + net.JoinHostPort(host, probe.Port.String()) + probe.Path)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("the probe got %s", response.Status)
		}
		return nil
	}))
}

func projectToken(t *testing.T, pod *corev1.Pod, source *corev1.ServiceAccountTokenProjection, dir string) {
	token, err := env.Clientset.CoreV1().ServiceAccounts(pod.Namespace).CreateToken(t.Context(), pod.Spec.ServiceAccountName, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			Audiences: []string{source.Audience}, ExpirationSeconds: source.ExpirationSeconds,
			BoundObjectRef: &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID},
		},
	}, metav1.CreateOptions{})
	must(t, err)
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, source.Path), []byte(token.Status.Token), 0o600))
}

// run keeps a program running until the test ends.
func run(t *testing.T, program string, args ...string) *cluster.Process {
	t.Helper()
	process, err := env.Run(program, args...)
	must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the log of %s ends:\n%s", program, cluster.Tail(process.Log(), 20))
		}
		process.Kill()
	})
	return process
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
