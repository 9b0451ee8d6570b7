package chart

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/toolchain"
)

// Each is rendered as it was typed, and again as it was meant.
func TestValuesAreTakenAsTyped(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ typed, meant, shows string }{
		{"--set=image.tag=1234567", "image: {tag: '1234567'}", "servicepods:1234567"},
		{"--set=image.tag=12345678901234567", "image: {tag: '12345678901234567'}", "servicepods:12345678901234567"},
		{"--set=image.tag=0", "image: {tag: '0'}", "servicepods:0\""},
		{"--set=image.tag=1.10", "image: {tag: '1.10'}", "servicepods:1.10"},
		{"image: {tag: 20261226}", "image: {tag: '20261226'}", "servicepods:20261226"},
		{"--set=createRate=0.5", "createRate: 0.5", "--create-rate=0.5"},
		{"--set-string=createRate=0,replicas=0,createDelay=0", "{createRate: 0, replicas: 0, createDelay: 0}", "replicas: 0"},
		{"--set-string=dryRun=false,optIn=false,hostNetwork=false,networkPolicy.enabled=false,uninstall.keepPods=false", "{}", "--expect-guard"},
		{"--set-string=guard.enabled=false,metrics.enabled=false", "{guard: {enabled: false}, metrics: {enabled: false}}", "--leader-elect"},
		{"--set-string=metrics.serviceMonitor.enabled=false,metrics.prometheusRule.enabled=false", "{}", "--metrics-secure"},
		{"--set-string=metrics.prometheusRule.enabled=true,metrics.prometheusRule.notServing=false", "metrics: {prometheusRule: {enabled: true}}", "PrometheusRule"},
		{"--set-string=workloads.enabled=false", "{}", "--leader-elect"},
		{"--set-string=workloads.enabled=true,workloads.port=9000", "workloads: {enabled: true, port: 9000}", "--wake-bind-address=:9000"},
		{"--set-string=dryRun=true", "dryRun: true", "--dry-run"},
		{"--set-string=webhook.port=443,health.port=9000,metrics.port=9001", "{webhook: {port: 443}, health: {port: 9000}, metrics: {port: 9001}}", "containerPort: 443"},
		{"--set=namespaces={2024,true},excludeNamespaces={1234567}", "{namespaces: ['2024', 'true'], excludeNamespaces: ['1234567']}", "--namespaces=2024,true"},
		{"--set=namespaces=team-a,excludeNamespaces=2024", "{namespaces: [team-a], excludeNamespaces: ['2024']}", "--namespaces=team-a"},
		{"namespaces: team-a, team-b", "namespaces: [team-a, team-b]", "--namespaces=team-a,team-b"},
		{"excludeNamespaces: [1234567]", "excludeNamespaces: ['1234567']", "--exclude-namespaces=1234567,ops"},
		{`--set=podAnnotations.prometheus\.io/scrape=true,podAnnotations.port=8443`, "podAnnotations: {prometheus.io/scrape: 'true', port: '8443'}", `port: "8443"`},
		{"{podLabels: {build: 1234567, weight: 1, enabled: false}, nodeSelector: {spot: true}}", "{podLabels: {build: '1234567', weight: '1', enabled: 'false'}, nodeSelector: {spot: 'true'}}", `weight: "1"`},
		{"placeholder: {labels: {build: 1234567}, annotations: {inject: false}}", "placeholder: {labels: {build: '1234567'}, annotations: {inject: 'false'}}", `\"inject\":\"false\"`},
		{"metrics: {serviceMonitor: {enabled: true, labels: {scrape: true}}}", "metrics: {serviceMonitor: {enabled: true, labels: {scrape: 'true'}}}", `scrape: "true"`},
		{"tolerations: [{key: spot, value: true, tolerationSeconds: '1234567'}]", "tolerations: [{key: spot, value: 'true', tolerationSeconds: 1234567}]", "tolerationSeconds: 1234567\n"},
		{
			"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: '5', preference: {matchExpressions: [{values: [4]}]}}]}}",
			"affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 5, preference: {matchExpressions: [{values: ['4']}]}}]}}",
			"weight: 5\n",
		},
		{"networkPolicy: {enabled: true, egress: [{ports: [{port: '8443'}, {port: https}]}]}", "networkPolicy: {enabled: true, egress: [{ports: [{port: 8443}, {port: https}]}]}", "port: https"},
		{"--set=priorityClassName=1000,imagePullSecrets[0].name=1", "{priorityClassName: '1000', imagePullSecrets: [{name: '1'}]}", `priorityClassName: "1000"`},
		{"--set=resources.limits.memory=536870912", "resources: {limits: {memory: 536870912}}", "memory: 536870912\n"},
		{"--set=resources.limits.cpu=null,podLabels.team=null,placeholder.labels.team=null", "{}", "memory: 384Mi"},
	} {
		t.Run(test.typed, func(t *testing.T) {
			t.Parallel()
			r := withValues(test.typed)
			if strings.HasPrefix(test.typed, "--") {
				r = withFlags(test.typed)
			}
			text := wantSame(t, withValues(test.meant), r)
			if !strings.Contains(text, test.shows) {
				t.Errorf("the manifests lack %q", test.shows)
			}
			settingsOf(t, parse(t, text))
		})
	}
}

func wantSame(t *testing.T, want, got release) (text string) {
	t.Helper()
	text, err := got.template(t)
	must(t, err)
	if diff := cmp.Diff(want.render(t), parse(t, text)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	return text
}

// mayBeEmpty are the defaults that a null takes away.
const mayBeEmpty = `
excludeNamespaces: [kube-system, kube-public, kube-node-lease, cert-manager]
resources: {requests: {cpu: 50m, memory: 128Mi}, limits: {memory: 384Mi}}
`

// chartWithoutDefaults stands for an older release, whose values.yaml lacked keys.
func chartWithoutDefaults(t *testing.T) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "servicepods")
	must(t, os.CopyFS(dir, os.DirFS(chartDir)))
	must(t, os.WriteFile(filepath.Join(dir, "values.yaml"), []byte(mayBeEmpty), 0o600))
	return dir
}

func TestAnAbsentValueHasItsDefault(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"", "{workloads: {enabled: true}, networkPolicy: {enabled: true}, metrics: {serviceMonitor: {enabled: true}, prometheusRule: {enabled: true}}}"} {
		r := withValues(values)
		r.chart = chartWithoutDefaults(t)
		wantSame(t, withValues(values), r)
	}
}

func TestANullValueHasItsDefault(t *testing.T) {
	t.Parallel()
	defaults, err := os.ReadFile(filepath.Join(chartDir, "values.yaml"))
	must(t, err)
	var nulls []string
	for line := range strings.Lines(string(defaults)) {
		if key, _, ok := strings.Cut(line, ":"); ok && !strings.ContainsAny(key, " #") && !slices.Contains([]string{"excludeNamespaces", "resources"}, key) {
			nulls = append(nulls, key+":\n")
		}
	}
	for _, values := range []string{strings.Join(nulls, ""), "{guard: {enabled: null}, image: {pullPolicy: null, tag: null}, metrics: {port: null, serviceMonitor: null}}"} {
		r := withValues(values)
		wantSame(t, withValues(""), r)
		// Helm passes on a null for which the chart has no default.
		r.chart = chartWithoutDefaults(t)
		wantSame(t, withValues(""), r)
	}
}

// Helm stores values as JSON, so the tag comes back as a float.
func reuseValues(t *testing.T, c *cluster.Cluster) {
	for _, args := range [][]string{
		{"install", "servicepods", chartWithoutDefaults(t), "--set=tls.existingSecret=mine,image.tag=1234567"},
		{"upgrade", "servicepods", chartDir, "--reuse-values", "--set=replicas=3"},
	} {
		_, err := c.Exec(t.Context(), "", program(t, toolchain.Helm), append(args, "--namespace=ops")...)
		must(t, err)
	}
	var d appsv1.Deployment
	must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: "ops", Name: "servicepods"}, &d))
	if got := d.Spec.Template.Spec.Containers[0]; *d.Spec.Replicas != 3 || got.Image != "servicepods:1234567" || !slices.Contains(got.Args, "--webhook-port=9443") {
		t.Errorf("%d replicas run %s with %q", *d.Spec.Replicas, got.Image, got.Args)
	}
	_, err := c.Exec(t.Context(), "", program(t, toolchain.Helm), "uninstall", "servicepods", "--no-hooks", "--namespace=ops")
	must(t, err)
}
