package chart

import (
	"encoding/base64"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/version"
	"servicepods.io/servicepods/test/toolchain"
)

const (
	deployment = "Deployment/servicepods"
	hook       = "Job/servicepods-uninstall"
	webhook    = "MutatingWebhookConfiguration/servicepods"
	leaf       = "Certificate/servicepods"
	monitor    = "ServiceMonitor/servicepods"
	rules      = "PrometheusRule/servicepods"
	ownFields  = "ValidatingAdmissionPolicy/servicepods-own-fields"
	policy     = "NetworkPolicy/servicepods"
)

// controllerValues sets everything that ends up in a flag of the controller.
const controllerValues = `
image: {repository: registry.test:5000/team/sp, tag: v2}
creationPolicy: IfNoneReady
deletionPolicy: All
deletionDelay: 1h30m
createDelay: 1m30s
createRate: 0.5
dryRun: true
workloads: {enabled: true, holdTimeout: 45s}
excludeNamespaces: [legacy, "007"]
namespaces: [shop, "true"]
placeholder:
  labels: {team: core}
  annotations: {sidecar.istio.io/inject: "false"}
  imagePullSecrets: [{name: pull}]
  imagePullPolicy: Never
  nodeSelector: {pool: "it's: $cheap"}
  tolerations: [{key: spot, operator: Exists}]
  affinity: {nodeAffinity: {}}
  priorityClassName: low
  resources: {limits: {memory: 40Mi}}
`

func settingsOf(t *testing.T, all manifests) settings.Settings {
	t.Helper()
	s, err := (&installation.Installation{Deployment: typed[appsv1.Deployment](t, all, deployment)}).Settings()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestDefaultsAreTheBinarysOwn(t *testing.T) {
	t.Parallel()
	r := withValues("")
	r.namespace = "servicepods-system"
	if diff := cmp.Diff(settings.Default(), settingsOf(t, r.render(t))); diff != "" {
		t.Errorf("-binary +chart:\n%s", diff)
	}
}

func TestValuesReachTheController(t *testing.T) {
	t.Parallel()
	want := settings.Settings{
		PlaceholderImage: "registry.test:5000/team/sp:v2",
		CreationPolicy:   "IfNoneReady", DeletionPolicy: "All", DeletionDelay: 90 * time.Minute, CreateDelay: 90 * time.Second, CreateRate: 0.5, DryRun: true,
		ExcludeNamespaces: []string{"legacy", "007", "ops"}, Namespaces: []string{"shop", "true"},
		Workloads: settings.Workloads{Scale: true, HoldTimeout: 45 * time.Second, WakeAddress: "servicepods-wake.ops.svc:8082"},
		PlaceholderOverrides: settings.Overrides{
			Labels:            map[string]string{"team": "core"},
			Annotations:       map[string]string{"sidecar.istio.io/inject": "false"},
			ImagePullSecrets:  []corev1.LocalObjectReference{{Name: "pull"}},
			ImagePullPolicy:   corev1.PullNever,
			NodeSelector:      map[string]string{"pool": "it's: $cheap"},
			Tolerations:       []corev1.Toleration{{Key: "spot", Operator: "Exists"}},
			Affinity:          &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{}},
			PriorityClassName: "low",
			Resources:         corev1.ResourceRequirements{Limits: corev1.ResourceList{"memory": resource.MustParse("40Mi")}},
		},
	}
	if diff := cmp.Diff(want, settingsOf(t, withValues(controllerValues).render(t))); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// in maps a kind/name to a piece of its JSON. The empty piece stands for the object.
type in map[string]string

func bothPods(piece string) in { return in{deployment: piece, hook: piece} }

// delayOf is the deletion delay in the flag and in both policies that know it.
func delayOf(delay string) in {
	variable := `"variables":[{"expression":"'` + delay + `'","name":"defaultDelay"}`
	return in{
		deployment: `"--deletion-delay=` + delay + `"`,
		"ValidatingAdmissionPolicy/servicepods-services":   variable,
		"ValidatingAdmissionPolicy/servicepods-namespaces": variable,
	}
}

var digest = "sha256:" + strings.Repeat("ab", 32)

var effects = []struct {
	values     string
	has, lacks in
}{
	{values: "{}", has: bothPods(`"image":"servicepods:` + version.Version + `"`), lacks: in{monitor: "", rules: "", hook: "--keep-pods"}},
	{values: "{}", has: in{webhook: `"cert-manager.io/inject-ca-from":"ops/servicepods"`, "Certificate/servicepods-ca": `"rotationPolicy":"Never"`}},
	{values: "image: {tag: v2, digest: '" + digest + "'}", has: bothPods(`"image":"servicepods@` + digest + `"`)},
	{values: "image: {pullPolicy: Never}", has: bothPods(`"imagePullPolicy":"Never"`)},
	{values: "deletionDelay: 10m", has: delayOf("10m")},
	{values: "deletionDelay: null", has: delayOf("1m")},
	{values: "deletionDelay: 0", has: delayOf("0")},
	{values: "createDelay: 0", has: in{deployment: `"--create-delay=0"`}},
	{values: "excludeNamespaces: [legacy]", has: in{webhook: `["legacy","ops"]`, deployment: `"--exclude-namespaces=legacy,ops"`}},
	{values: "excludeNamespaces: null", has: in{webhook: `["ops"]`, deployment: `"--exclude-namespaces=ops"`}},
	{values: "namespaces: [shop]", has: in{webhook: `"operator":"In","values":["shop"]`}},
	{values: "dryRun: true", lacks: in{"ValidatingAdmissionPolicy/servicepods-services": "", "MutatingAdmissionPolicy/servicepods-restrict": ""}},
	{values: "guard: {enabled: false}", lacks: in{"ValidatingAdmissionPolicy/servicepods-services": "", "ValidatingAdmissionPolicy/servicepods-namespaces": "", "ValidatingAdmissionPolicy/servicepods-orphaning": ""}},
	{
		values: "tls: {issuerRef: {kind: ClusterIssuer, name: corp}}",
		has:    in{leaf: `"issuerRef":{"kind":"ClusterIssuer","name":"corp"}`, webhook: "inject-ca-from"},
		lacks:  in{"Certificate/servicepods-ca": "", "Issuer/servicepods-ca": "", "Issuer/servicepods-selfsigned": ""},
	},
	{
		values: "{tls: {existingSecret: mine, caBundle: '" + someCA + "'}, metrics: {serviceMonitor: {enabled: true}}}",
		has: in{
			deployment: `"secretName":"mine"`, webhook: base64.StdEncoding.EncodeToString([]byte(someCA)),
			monitor: `"configMap":{"key":"ca.crt","name":"servicepods-ca"}`, "ConfigMap/servicepods-ca": someCA,
		},
		lacks: in{leaf: "", "Certificate/servicepods-ca": "", webhook: "inject-ca-from"},
	},
	{values: "metrics: {enabled: false}", lacks: in{deployment: "metrics", "Service/servicepods-metrics": "", "ClusterRole/servicepods-metrics-reader": ""}},
	{values: "metrics: {serviceMonitor: {enabled: true, interval: 1m}}", has: in{monitor: `"interval":"1m"`}},
	{values: "metrics: {serviceMonitor: {enabled: true, labels: {release: mon}}}", has: in{monitor: `"release":"mon"`}},
	{values: "metrics: {prometheusRule: {enabled: true, labels: {release: mon}}}", has: in{rules: `"release":"mon"`}},
	{values: "metrics: {prometheusRule: {enabled: true}}", has: in{rules: "GuardMissing"}, lacks: in{rules: "NotServing"}},
	{values: "metrics: {prometheusRule: {enabled: true, notServing: true}}", has: in{rules: "NotServing"}},
	{values: "rbac: {scope: namespaces}", has: in{deployment: `"--role-binding=servicepods-writer","--service-account=ops:servicepods"`, ownFields: ""}},
	{values: "{rbac: {scope: namespaces}, guard: {enabled: false}}", has: in{ownFields: "", "ValidatingAdmissionPolicyBinding/servicepods-own-fields": `["Deny"]`}},
	{values: "{rbac: {scope: namespaces}, dryRun: true}", lacks: in{deployment: "--role-binding", "ClusterRole/servicepods-writer": ""}},
	{values: "rbac: null", lacks: in{deployment: "--role-binding", ownFields: "", "ClusterRole/servicepods-writer": "", "ClusterRole/servicepods": "rolebindings"}},
	{values: "optIn: true", has: in{deployment: `"--opt-in"`}},
	{values: "{}", has: in{deployment: `"maxSurge":1,"maxUnavailable":0`}, lacks: in{policy: "", deployment: "hostNetwork", hook: "suspend"}},
	{values: "webhook: {port: 1024}", has: in{deployment: `"--webhook-port=1024"`}, lacks: in{deployment: "sysctls"}},
	{values: "webhook: {port: 443}", has: in{deployment: `{"name":"net.ipv4.ip_unprivileged_port_start","value":"443"}`}, lacks: in{hook: "sysctls"}},
	{values: "health: {port: 9000}", has: in{deployment: `{"containerPort":9000,"name":"health"}`}},
	{values: "metrics: {port: 9000}", has: in{"Service/servicepods-metrics": `"port":9000`}},
	{values: "metrics: {enabled: false, port: 9443}", has: in{deployment: ""}},
	{values: "hostNetwork: true", has: in{deployment: `"dnsPolicy":"ClusterFirstWithHostNet","enableServiceLinks":false,"hostNetwork":true`}, lacks: in{hook: "hostNetwork"}},
	{values: "hostNetwork: true", has: in{deployment: `"maxSurge":0,"maxUnavailable":1`}},
	{values: "networkPolicy: {enabled: true}", has: in{policy: `"egress":[{"ports":[{"port":443,"protocol":"TCP"},{"port":6443,"protocol":"TCP"}]}]`}, lacks: in{policy: `"from"`}},
	{values: "{networkPolicy: {enabled: true}, metrics: {enabled: false}}", has: in{policy: "9443"}, lacks: in{policy: "8443"}},
	{values: "networkPolicy: {enabled: true, webhookFrom: [{ipBlock: {cidr: 192.0.2.0/28}}]}", has: in{policy: `{"from":[{"ipBlock":{"cidr":"192.0.2.0/28"}}],"ports":[{"port":9443,`}},
	{values: "networkPolicy: {enabled: true, metricsFrom: [{namespaceSelector: {}}]}", has: in{policy: `{"from":[{"namespaceSelector":{}}],"ports":[{"port":8443,`}},
	{values: "networkPolicy: {enabled: true, egress: [{}]}", has: in{policy: `"egress":[{}]`}},
	{values: "workloads: {enabled: true, port: 9000}", has: in{deployment: `{"containerPort":9000,"name":"wake"}`, "Service/servicepods-wake": `"port":8082,"targetPort":"wake"`}},
	{values: "workloads: {enabled: true, holdTimeout: 1s}", has: in{deployment: `"--hold-timeout=1s"`}},
	{values: "workloads: {enabled: true, holdTimeout: 59m60s}", has: in{deployment: `"--hold-timeout=59m60s"`}},
	{values: "workloads: {port: 9443}", has: in{deployment: ""}},
	{values: "{workloads: {enabled: true}, networkPolicy: {enabled: true, wakeFrom: [{namespaceSelector: {}}]}}", has: in{policy: `{"from":[{"namespaceSelector":{}}],"ports":[{"port":8082,`}},
	{values: "uninstall: {keepPods: true}", has: in{hook: `"--keep-pods"`}},
	{values: "replicas: 3", has: in{deployment: `"replicas":3`}},
	{values: "logLevel: debug", has: in{deployment: `"--zap-log-level=debug"`}},
	{values: "resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 2Gi}}", has: bothPods(`{"limits":{"memory":"2Gi"},"requests":{"cpu":1,"memory":"1Gi"}}`)},
	{values: "imagePullSecrets: [{name: pull}]", has: bothPods(`"imagePullSecrets":[{"name":"pull"}]`)},
	{values: "nodeSelector: {pool: system}", has: bothPods(`"nodeSelector":{"kubernetes.io/os":"linux","pool":"system"}`)},
	{values: "tolerations: [{operator: Exists}]", has: bothPods(`"tolerations":[{"operator":"Exists"}]`)},
	{values: "affinity: {podAffinity: {}}", has: bothPods(`"affinity":{"podAffinity":{}}`)},
	{values: "priorityClassName: high", has: bothPods(`"priorityClassName":"high"`)},
	{values: "podAnnotations: {team: core}", has: in{deployment: `"team":"core"`}},
	{values: "podLabels: {team: core}", has: in{deployment: `"team":"core"`}},
}

func TestValuesTakeEffect(t *testing.T) {
	t.Parallel()
	for _, test := range effects {
		t.Run(test.values, func(t *testing.T) {
			t.Parallel()
			all := withValues(test.values).render(t)
			for want, pieces := range map[bool]in{true: test.has, false: test.lacks} {
				for key, piece := range pieces {
					text, err := json.Marshal(all[key])
					if err != nil {
						t.Fatal(err)
					}
					if got := all[key] != nil && strings.Contains(string(text), piece); got != want {
						t.Errorf("%s has %q: %t, want %t\n%s", key, piece, got, want, text)
					}
				}
			}
		})
	}
}

func TestEveryValueIsTested(t *testing.T) {
	t.Parallel()
	decode := func(text string) (values map[string]any) {
		if err := yaml.Unmarshal([]byte(text), &values); err != nil {
			t.Fatal(err)
		}
		return values
	}
	tested := []map[string]any{decode(controllerValues)}
	for _, test := range effects {
		tested = append(tested, decode(test.values))
	}
	var walk func(path []string, value any)
	walk = func(path []string, value any) {
		children, _ := value.(map[string]any)
		for name, child := range children {
			walk(append(slices.Clip(path), name), child)
		}
		if !slices.ContainsFunc(tested, func(values map[string]any) bool {
			_, found, _ := unstructured.NestedFieldNoCopy(values, path...)
			return found
		}) {
			t.Errorf("no test sets %s", strings.Join(path, "."))
		}
	}
	defaults, err := os.ReadFile(filepath.Join(chartDir, "values.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	walk(nil, decode(string(defaults)))
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for values, want := range map[string]string{
		"replicaCount: 3":                                "replicaCount",
		"guard: {enable: false}":                         "enable",
		"guard: {enabled: 'off'}":                        "/guard/enabled",
		"rbac: {scope: namespace}":                       "namespaces",
		"rbac: {create: false}":                          "create",
		"creationPolicy: Always":                         "IfNoWorkload",
		"deletionPolicy: all":                            "Unowned",
		"deletionDelay: 5":                               "such as 90s, 10m or 24h",
		"deletionDelay: 1d":                              "such as 90s, 10m or 24h",
		"placeholder: {labels: {a: [1]}}":                "/placeholder/labels/a",
		"createDelay: 5":                                 "/createDelay",
		"createDelay: -1s":                               "/createDelay",
		"createRate: -1":                                 "/createRate",
		"namespaces: ['a,b']":                            "a,b",
		"namespaces: ''":                                 "/namespaces",
		"excludeNamespaces: {a: b}":                      "/excludeNamespaces",
		"image: {repository: 'sp:v1'}":                   "/image/repository",
		"image: {tag: 1.10}":                             "image.tag is text, and was read as the number 1.1",
		"image: {tag: 1234e56}":                          "Put it in quotes",
		"podLabels: {build: 12345678901234567890}":       "podLabels.build is text",
		"createRate: fast":                               "/createRate",
		"createRate: '-1'":                               "/createRate",
		"replicas: '1.5'":                                "/replicas",
		"webhook: {port: 0}":                             "webhook.port is 0",
		"webhook: {port: '65536'}":                       "webhook.port is 65536",
		"webhook: {port: https}":                         "/webhook/port",
		"health: {port: 80}":                             "health.port is 80",
		"metrics: {port: 9443}":                          "metrics.port is 9443, which is taken by webhook.port",
		"networkPolicy: {egress: []}":                    "/networkPolicy/egress",
		"networkPolicy: {metricsFrom: [{namespace: a}]}": "/networkPolicy/metricsFrom/0",
		"placeholder: {hostNetwork: true}":               "hostNetwork",
		"placeholder: {tolerations: [{keys: a}]}":        "keys",
		"resources: {limits: {memory: 1GB}}":             "/resources/limits/memory",
		"podLabels: {app.kubernetes.io/name: x}":         "/podLabels",
		"tls: {issuerRef: {kind: Issuer}}":               "name",
		"tls: {existingSecret: a, caBundle: LS0tLS1C}":   "/tls/caBundle",

		"tls: {existingSecret: a, issuerRef: {name: b}, caBundle: '" + someCA + "'}": "not both",
		"{hostNetwork: true, webhook: {port: 443}}":                                  "not under hostNetwork",
		"{hostNetwork: true, webhook: {port: 10250}}":                                "taken by the kubelet",
		"{hostNetwork: true, networkPolicy: {enabled: true}}":                        "either hostNetwork or networkPolicy",
		"{hostNetwork: true, workloads: {enabled: true, port: 10250}}":               "workloads.port is 10250, which is taken by the kubelet",
		"workloads: {enabled: true, port: 8081}":                                     "workloads.port is 8081, which is taken by health.port",
		"workloads: {enabled: true, holdTimeout: 120}":                               "from 1s to 1h",
		"workloads: {enabled: true, holdTimeout: 999ms}":                             "from 1s to 1h",
		"workloads: {enabled: true, holdTimeout: 1h1s}":                              "from 1s to 1h",
		"workloads: {enable: true}":                                                  "enable",
		"tls: {existingSecret: mine}":                                                "Cannot read ca.crt from Secret ops/mine",
		"tls: {caBundle: '" + someCA + "'}":                                          "goes with tls.existingSecret",
		"tls: {existingSecret: a, caBundle: '" + someCA + " A PRIVATE KEY'}":         "holds a private key",
		"metrics: {enabled: false, serviceMonitor: {enabled: true}}":                 "need metrics.enabled",
	} {
		t.Run(values, func(t *testing.T) {
			t.Parallel()
			_, err := withValues(values).template(t)
			wantError(t, err, want)
		})
	}
}

func TestLint(t *testing.T) {
	t.Parallel()
	if _, err := offline(t, toolchain.Helm, "", "lint", "--strict", "--kube-version=1.30.0", chartDir); err != nil {
		t.Error(err)
	}
}
