package podspec

import (
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

func web(ports ...state.Port) *state.Service {
	return &state.Service{Namespace: "shop", Name: "web", UID: "uid-1", Selector: "app=web", Ports: ports, Source: marks.Source{Image: "web:1"}}
}

func port(protocol corev1.Protocol, number int32, target string) state.Port {
	return state.Port{Protocol: protocol, Port: number, Target: intstr.Parse(target)}
}

// A change here restarts the users' programs on upgrade.
func TestNamesAreThoseOfEveryRelease(t *testing.T) {
	service := web(port("TCP", 80, "8080"))
	template := &state.Template{Labels: "tier=sorry", Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "page", Image: "page:1"}}}}
	got := []string{FromImage(service, &state.Namespace{}).Name, FromImage(service, &state.Namespace{Hardened: true}).Name, FromTemplate(service, template).Name}
	if diff := cmp.Diff([]string{"web-8835cc3961", "web-00d2bbc1e3", "web-702669a51e"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheNameFollowsTheUIDLabelsAndSpec(t *testing.T) {
	names := map[string]string{FromImage(web(), &state.Namespace{}).Name: "the original"}
	for what, change := range map[string]func(*state.Service){
		"UID":      func(s *state.Service) { s.UID = "uid-2" },
		"selector": func(s *state.Service) { s.Selector = "app=api" },
		"image":    func(s *state.Service) { s.Source.Image = "web:2" },
		"ports":    func(s *state.Service) { s.Ports = []state.Port{port("TCP", 80, "80")} },
	} {
		service := web()
		change(service)
		name := FromImage(service, &state.Namespace{}).Name
		if other, taken := names[name]; taken {
			t.Errorf("another %s gives the same name as %s", what, other)
		}
		names[name] = what
	}
}

func TestPlaceholderListensOnEveryTargetPort(t *testing.T) {
	own := web(port("UDP", 53, "dns"), port("TCP", 53, "dns"), port("TCP", 80, "80"), port("TCP", 443, "8443"), port("UDP", 443, "8443"))
	neighbour := web(port("TCP", 80, "http"), port("TCP", 8443, "8443"))
	another := web(port("TCP", 80, "admin"), port("TCP", 9000, "http"))
	container := Placeholder(own, []*state.Service{neighbour, another}, "servicepods:1", settings.Overrides{}).Spec.Containers[0]

	if diff := cmp.Diff([]corev1.ContainerPort{
		{Name: "dns", ContainerPort: 53, Protocol: "TCP"},
		{Name: "http", ContainerPort: 80, Protocol: "TCP"},
		{ContainerPort: 8443, Protocol: "TCP"},
		{Name: "admin", ContainerPort: 81, Protocol: "TCP"},
		{ContainerPort: 8443, Protocol: "UDP"},
	}, container.Ports); diff != "" {
		t.Errorf("ports (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]string{"placeholder", "--service=shop/web", "--port=53", "--port=80", "--port=8443", "--port=81"}, container.Args); diff != "" {
		t.Errorf("args (-want +got):\n%s", diff)
	}
}

func TestPlaceholderLeavesClosedWhatItCannotSpeak(t *testing.T) {
	other := func(number int32, target string) state.Port {
		p := port("TCP", number, target)
		p.NotHTTP = true
		return p
	}
	type ports = []state.Port
	for name, c := range map[string]struct {
		own, neighbour ports
		want           string
	}{
		"a database":                     {ports{other(5432, "5432")}, nil, "declares [:5432], opens [], probes none"},
		"a named one":                    {ports{other(5432, "pg")}, nil, "declares [pg:5432], opens [], probes none"},
		"with metrics":                   {ports{other(5432, "pg"), port("TCP", 9187, "9187")}, nil, "declares [pg:5432 :9187], opens [--port=9187], probes 9187"},
		"a neighbour's HTTP":             {ports{other(5432, "5432")}, ports{port("TCP", 80, "80")}, "declares [:5432 :80], opens [--port=80], probes 80"},
		"UDP does not open TCP":          {ports{other(53, "53"), port("UDP", 53, "53")}, nil, "declares [:53 :53], opens [], probes none"},
		"they disagree on a number":      {ports{other(443, "8080")}, ports{port("TCP", 80, "8080")}, "declares [:8080], opens [--port=8080], probes 8080"},
		"they disagree on a name":        {ports{port("TCP", 80, "main")}, ports{other(443, "main")}, "declares [main:80], opens [--port=80], probes 80"},
		"a closed name, an open number":  {ports{other(80, "pg")}, ports{port("TCP", 80, "80")}, "declares [pg:81 :80], opens [--port=80], probes 80"},
		"an open name, a closed number":  {ports{port("TCP", 443, "http")}, ports{other(443, "443")}, "declares [http:444 :443], opens [--port=444], probes 444"},
		"a closed name, a closed number": {ports{other(5432, "pg")}, ports{other(5432, "5432")}, "declares [pg:5432], opens [], probes none"},
	} {
		container := Placeholder(web(c.own...), []*state.Service{web(c.neighbour...)}, "servicepods:1", settings.Overrides{}).Spec.Containers[0]
		var declared []string
		for _, p := range container.Ports {
			declared = append(declared, fmt.Sprintf("%s:%d", p.Name, p.ContainerPort))
		}
		probe := "none"
		if container.ReadinessProbe != nil {
			probe = container.ReadinessProbe.TCPSocket.Port.String()
		}
		if got := fmt.Sprintf("declares %v, opens %v, probes %s", declared, container.Args[2:], probe); got != c.want {
			t.Errorf("%s: %s, want %s", name, got, c.want)
		}
	}
}

// A user's image speaks its own protocol, so its pod is probed and named as ever.
func TestTheProtocolDoesNotChangeAPodFromAnImage(t *testing.T) {
	service := web(port("TCP", 5432, "pg"), port("TCP", 80, "5432"))
	before := FromImage(service, &state.Namespace{})
	service.Ports[0].NotHTTP = true
	if diff := cmp.Diff(before, FromImage(service, &state.Namespace{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestTheSelectorWinsOverATemplatesLabels(t *testing.T) {
	template := &state.Template{Labels: "app=other,tier=sorry", Annotations: map[string]string{marks.CreatedFor: "api", "note": "kept"}}
	pod := FromTemplate(web(), template)
	if diff := cmp.Diff(map[string]string{"app": "web", "tier": "sorry"}, pod.Labels); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(map[string]string{marks.CreatedFor: "web", "note": "kept"}, pod.Annotations); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}
	if template.Annotations[marks.CreatedFor] != "api" {
		t.Error("the cached template was changed")
	}
}

// namedPorts returns a Service whose ports, from first on, each lead to a name of their own.
func namedPorts(prefix string, first, n int) *state.Service {
	service := web()
	for i := range n {
		service.Ports = append(service.Ports, port("TCP", int32(first+i), fmt.Sprint(prefix, i)))
	}
	return service
}

func TestNamedTargetsThatCollideTakeTheNextFreeNumbers(t *testing.T) {
	var got []int32
	ports, _ := placeholderPorts([]*state.Service{namedPorts("a", 65533, 3), namedPorts("b", 65534, 2), namedPorts("c", 1, 2)})
	for _, p := range ports {
		got = append(got, p.ContainerPort)
	}
	if diff := cmp.Diff([]int32{65533, 65534, 65535, 1, 2, 3, 4}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestMoreNamesThanNumbers(t *testing.T) {
	if got, _ := placeholderPorts([]*state.Service{namedPorts("a", 1, 40_000), namedPorts("b", 1, 40_000)}); len(got) != math.MaxUint16 {
		t.Errorf("%d ports are declared, want one for each number", len(got))
	}
}

func BenchmarkPlaceholderForTwoServicesOf2500Ports(b *testing.B) {
	own, neighbour := namedPorts("a", 1, 2500), namedPorts("b", 1, 2500)
	for b.Loop() {
		Placeholder(own, []*state.Service{neighbour}, "servicepods:1", settings.Overrides{})
	}
}

// Encoding a Quantity caches its text, so two workers would write to one template.
func TestAPodSharesNoMemoryWithItsTemplate(t *testing.T) {
	size := resource.MustParse("1Gi")
	volume := corev1.Volume{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{SizeLimit: &size}}}
	pod := FromTemplate(web(), &state.Template{Spec: corev1.PodSpec{Volumes: []corev1.Volume{volume}}})
	if pod.Spec.Volumes[0].EmptyDir.SizeLimit == &size {
		t.Error("the pod points into the cached template")
	}
}
