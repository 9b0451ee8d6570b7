//go:build node && browser

package node

import (
	"flag"
	"net"
	"net/http"
	"path/filepath"
	"testing"

	"servicepods.io/servicepods/test/browser"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/node/sandbox"
)

var updatePicture = flag.Bool("update-picture", false, "make docs/waiting-page.png again")

// TestPage opens the waiting page in Chromium, through Traefik. It needs both build tags.
func TestPage(t *testing.T) {
	helmInstall(t, "--set=replicas=1", "--set=workloads.enabled=true")
	startTraefik(t)
	open := func(t *testing.T, r route) browser.Tab {
		_, port, err := net.SplitHostPort(r.address)
		must(t, err)
		b := browser.NewTab(t, "MAP "+r.host+" "+sandbox.Address)
		b.Resemble(680, 440, "light")
		b.Open("http://" + net.JoinHostPort(r.host, port))
		return b
	}

	t.Run("AWake", func(t *testing.T) {
		s := prepareShop(t).install()
		// The front end starts last, so that the page has time to count the others.
		s.ns.Kubectl("", "patch", "deployment", "shop-web", "--type=json",
			`--patch=[{"op":"add","path":"/spec/template/spec/containers/0/readinessProbe/initialDelaySeconds","value":25}]`)
		s.ns.Annotate(s.ns.Object(), kit.SleepAfter, "1h")
		runCLI(t, "sleep", "-n", s.ns.Name)
		s.awaitAsleep()

		b := open(t, s.traefik)
		b.AwaitText("shop-web is starting", "Your visit is starting it.", "4 of 5 parts ready")
		if *updatePicture {
			b.Screenshot(filepath.Join(root, "docs", "waiting-page.png"))
		}
		b.AwaitText("Order")
	})

	t.Run("TheDeploymentArrives", func(t *testing.T) {
		ns := newNamespace(t)
		ns.Create(kit.Service("web", "app=web"))
		r := expose(ns, "web")
		kit.Eventually(t, "the placeholder to answer through Traefik", func() error {
			_, err := r.expect(dial, r.request(http.MethodGet, "/", visitorAgent, 0), http.StatusServiceUnavailable)
			return err
		})
		b := open(t, r)
		b.AwaitText("web is not ready yet")
		ns.Create(appDeployment("web", "app=web,real=yes", 1, unreadyImage))
		b.AwaitText("The application seems to be on its way.")
		setReady(t, ns, http.MethodPut)
		b.AwaitExactly("app")
	})
}
