package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	certutil "k8s.io/client-go/util/cert"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

func scrape(t *testing.T, replica *cluster.Controller) cluster.Metrics {
	t.Helper()
	metrics, err := replica.Metrics(t.Context())
	must(t, err)
	return metrics
}

// awaitChange waits until our series differ from before by exactly want.
func awaitChange(t *testing.T, before, want cluster.Metrics) {
	t.Helper()
	kit.Eventually(t, "the metrics", func() error {
		change := cluster.Metrics{}
		for series, value := range scrape(t, env.Controller) {
			change[series] = value
		}
		for series, value := range before {
			change[series] -= value
		}
		for series, value := range change {
			if value == 0 || !strings.HasPrefix(series, "servicepods_") {
				delete(change, series)
			}
		}
		return differs(change, want)
	})
}

func TestMetricsCount(t *testing.T) {
	ns := env.Namespace(t)
	ns.Settle()
	before := scrape(t, env.Controller)

	mixedPods(ns)
	ns.Create(kit.Service("image", "app=image", kit.Annotation(kit.Image, "app.invalid/app:1")),
		kit.Service("never", "app=never", creation("Never")), kit.Service("opted-out", "app=other", optedOut))
	ns.AwaitBacked("web", backed, "ExistingPods")
	ns.SetSelector("web", "app=next")
	ns.AwaitBacked("web", backed, "Placeholder")
	want := cluster.Metrics{
		`servicepods_pods_created_total{source="placeholder"}`:     1,
		`servicepods_pods_created_total{source="image"}`:           1,
		`servicepods_pods_deleted_total{reason="SelectorChanged"}`: 2,
		`servicepods_pods_spared_total{reason="Keep"}`:             1,
		`servicepods_pods_spared_total{reason="Owned"}`:            1,
		`servicepods_services{state="Placeholder"}`:                1,
		`servicepods_services{state="CreatedPod"}`:                 1,
		`servicepods_services{state="CreationDisabled"}`:           1,
		`servicepods_services{state="LeftOut"}`:                    1,
		`servicepods_services_not_serving{reason="NoPods"}`:        2,
	}
	awaitChange(t, before, want)

	deleteService(ns, "web")
	delete(want, `servicepods_services{state="Placeholder"}`)
	want[`servicepods_pods_deleted_total{reason="ServiceDeleted"}`] = 1
	want[`servicepods_services_not_serving{reason="NoPods"}`] = 1
	awaitChange(t, before, want)

	chain, err := certutil.CertsFromFile(filepath.Join(env.Installation.CertDir, "tls.crt"))
	must(t, err)
	assertEqual(t, "expiry", before.Sum("servicepods_certificate_expiration_timestamp_seconds"), float64(chain[0].NotAfter.Unix()))
}

func TestMetricsOfTrouble(t *testing.T) {
	const pending = "servicepods_oldest_pending_cleanup_seconds"
	ns := env.Namespace(t)
	a, _, _ := threePods(ns)
	controller, via := runWatched(t, "--webhook-port=0")
	awaitAtLeast := func(least float64, name string, labels ...string) {
		t.Helper()
		kit.Eventually(t, fmt.Sprint(name, labels, " to reach ", least), func() error {
			return differs(min(scrape(t, controller).Sum(name, labels...), least), least)
		})
	}

	heal := via.Intercept(func(call *proxy.Call) {
		if call.Verb == "delete" && call.Namespace == ns.Name {
			call.Fail(http.StatusForbidden)
		}
	})
	ns.Delete(named("web"))
	awaitAtLeast(1, "servicepods_pod_write_failures_total", `verb="delete"`)
	awaitAtLeast(1, "servicepods_services", `state="Terminating"`)
	awaitAtLeast(2, pending)
	ns.AwaitEvent("web", "Warning DeleteFailed", kit.Keep+"=true")

	ns.Annotate(a, kit.Keep, "true") // the way out that the event names
	ns.AwaitGone(named("web"))
	heal()
	kit.Eventually(t, "nothing to be pending", func() error { return differs(scrape(t, controller).Sum(pending), 0) })
}

func TestLateEnrollmentsAreCounted(t *testing.T) {
	const late = "servicepods_late_enrollments_total"
	ns := env.Namespace(t)
	end := env.Outage(t)
	ns.Create(kit.Service("predates", "app=predates"))
	stopped := env.Controller.WebhookPort
	end()
	ns.AwaitSelector("predates")
	ns.Create(kit.Service("marked", "app=marked"))
	joining := env.Namespace(t, kit.Label(kit.Enabled, "false"))
	joining.Create(kit.Service("opts-in", "app=opts-in"))
	ns.Settle()
	joining.Patch(joining.Object(), `{"metadata":{"labels":{"`+kit.Enabled+`":null}}}`)
	joining.AwaitSelector("opts-in")
	ns.Settle()
	assertEqual(t, late, scrape(t, env.Controller).Sum(late), 0)

	routeWebhook(t, stopped)
	kit.Eventually(t, "the webhook to be missed", func() error {
		return differs(marksOf(admin(t, ns).dryRun().create(kit.Service("missed", "app=missed")).accepted().service), marks{})
	})
	ns.Create(kit.Service("missed", "app=missed"))
	ns.AwaitSelector("missed")
	kit.Eventually(t, late, func() error { return differs(scrape(t, env.Controller).Sum(late), 1) })
}
