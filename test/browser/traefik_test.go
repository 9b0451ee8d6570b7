//go:build browser

package browser

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// ingress is Traefik on loopback. A file gives it the routers that its Kubernetes
// provider would: one for each Service that has an endpoint, and none for the others.
type ingress struct {
	t            *testing.T
	url, folder  string
	configurings int
}

// rule sends the requests that match to an address, through a middleware if it has one.
type rule struct{ match, to, middleware string }

const everything = "PathPrefix(`/`)"

func startIngress(t *testing.T) *ingress {
	t.Helper()
	traefik, err := toolchain.Path(t.Context(), toolchain.Traefik)
	must(t, err)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	i := &ingress{t: t, url: "http://" + free.Addr().String(), folder: t.TempDir()}
	cmd := exec.CommandContext(t.Context(), traefik, "--entrypoints.web.address="+free.Addr().String(), "--global.checknewversion=false",
		"--providers.file.directory="+i.folder, "--providers.providersthrottleduration=10ms")
	cmd.Stdout, cmd.Stderr = t.Output(), t.Output()
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The test's context has killed it.
	return i
}

// route replaces all rules, and waits until Traefik has applied them.
func (i *ingress) route(rules ...rule) {
	i.t.Helper()
	i.configurings++
	sign := fmt.Sprint("/applied-", i.configurings)
	routers := []string{fmt.Sprintf("sign: {rule: 'Path(`%s`)', priority: 1000, service: noop@internal}", sign)}
	services, middlewares := []string{"unused: {loadBalancer: {servers: []}}"}, []string{"unused: {compress: {}}"}
	for n, r := range rules {
		through := ""
		if r.middleware != "" {
			through = fmt.Sprint("m", n)
			middlewares = append(middlewares, through+": "+r.middleware)
		}
		routers = append(routers, fmt.Sprintf("r%d: {rule: %q, service: s%d, middlewares: [%s]}", n, r.match, n, through))
		services = append(services, fmt.Sprintf("s%d: {loadBalancer: {servers: [{url: 'http://%s'}]}}", n, r.to))
	}
	config := fmt.Sprintf("http: {routers: {%s}, services: {%s}, middlewares: {%s}}", strings.Join(routers, ", "), strings.Join(services, ", "), strings.Join(middlewares, ", "))
	file := filepath.Join(i.folder, "rules.yaml")
	kit.Eventually(i.t, "Traefik to apply its rules", func() error {
		response, err := http.Get(i.url + sign)
		if err == nil {
			_ = response.Body.Close()
			if response.StatusCode == http.StatusTeapot {
				return nil
			}
			err = fmt.Errorf("it answers %s", response.Status)
		}
		// Traefik misses a change that comes while it is starting, so each attempt writes the file.
		must(i.t, os.WriteFile(file+".new", []byte(config), 0o600))
		must(i.t, os.Rename(file+".new", file))
		return err
	})
}
