//go:build upgrade

package upgrade

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/kit"
)

// runningPods is told whether the old release gives requests to a pod from an image.
func runningPods(hadRequests bool) map[string]scenario {
	return map[string]scenario{
		"a placeholder": func(t *testing.T, env *kit.Env, upgrade func(func())) {
			ns := env.Namespace(t)
			ns.Create(kit.Service("web", "app=web"))
			awaitOurReadyPod(ns, "app=web")

			upgrade(func() {})

			awaitOurReadyPod(ns, "app=web")
		},
		"pods from images and templates":         ownPodsStay(hadRequests),
		"the same under restricted Pod Security": ownPodsStay(hadRequests, kit.Label("pod-security.kubernetes.io/enforce", "restricted")),
	}
}

// ownPodsStay fails if a release changes what goes into a pod's name: a pod under
// any other name than the one that it would get now is replaced.
func ownPodsStay(hadRequests bool, namespaceOptions ...kit.Option) scenario {
	return func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t, namespaceOptions...)
		ns.Create(podTemplate())
		services := servicesWithOwnPods()
		for _, service := range services {
			ns.Create(service)
		}
		before := map[string]*corev1.Pod{}
		for _, service := range services {
			ns.AwaitBacked(service.Name, metav1.ConditionTrue, "CreatedPod")
			before[service.Name] = ns.AwaitOurPod(service.Name)
		}

		if requests := before["image"].Spec.Containers[0].Resources.Requests; len(requests) > 0 != hadRequests {
			t.Fatalf("the old release gave its pod the requests %v", requests)
		}

		upgrade(func() {})

		// A new pod gets requests, and below the old one is not replaced to get them.
		ns.Create(kit.Service("new", "app=new", kit.Annotation(kit.Image, "registry.invalid/App:1.2")))
		if len(ns.AwaitOurPod("new").Spec.Containers[0].Resources.Requests) == 0 {
			t.Error("a new pod from an image has no requests")
		}
		for _, service := range services {
			was, is := before[service.Name], ns.OurPods(service.Name)
			if len(is) != 1 || is[0].UID != was.UID {
				t.Errorf("Service %s had the pod %s (UID %s), and now has %v", service.Name, was.Name, was.UID, kit.Names(is))
			}
			// A pod that was no longer known as ours would stay too, under another reason.
			ns.AwaitBacked(service.Name, metav1.ConditionTrue, "CreatedPod")
		}
	}
}

func servicesWithOwnPods() []*corev1.Service {
	const tcp, udp, sctp = corev1.ProtocolTCP, corev1.ProtocolUDP, corev1.ProtocolSCTP
	port := func(name string, protocol corev1.Protocol, number int32, target string) corev1.ServicePort {
		return corev1.ServicePort{Name: name, Protocol: protocol, Port: number, TargetPort: intstr.Parse(target)}
	}
	image := kit.Annotation(kit.Image, "registry.invalid/App:1.2")
	withPorts := func(name string, ports ...corev1.ServicePort) *corev1.Service {
		service := kit.Service(name, "app="+name, image)
		service.Spec.Ports = ports
		return service
	}
	headless := withPorts("no-ports")
	headless.Spec.ClusterIP = corev1.ClusterIPNone

	return []*corev1.Service{
		kit.Service("image", "app=image,example.com/tier=front", image),
		kit.Service(strings.Repeat("long-", 12)+"end", "app=long", image),
		headless,
		withPorts("unsorted", port("c", tcp, 9090, "9090"), port("a", tcp, 443, "443"), port("b", tcp, 80, "8080"), port("d", tcp, 81, "8080")),
		withPorts("udp", port("dns", udp, 53, "5353")),
		withPorts("protocols", port("udp", udp, 53, "53"), port("sctp", sctp, 53, "53"), port("tcp", tcp, 53, "53")),
		withPorts("name-takes-number", port("a", tcp, 80, "8080"), port("b", tcp, 8080, "web"), port("c", tcp, 8081, "8081")),
		withPorts("name-twice", port("udp", udp, 53, "dns"), port("tcp", tcp, 54, "dns"), port("again", tcp, 55, "dns")),
		withPorts("names-share-number", port("udp", udp, 8443, "quic"), port("tcp", tcp, 8443, "https"), port("plain", tcp, 1, "8443")),
		// Each pod of a shared selector keeps to its own Service's ports.
		kit.Service("twin", "app=udp", image),
		kit.Service("template", "app=page,track=selector", kit.Annotation(kit.PodTemplate, "page")),
	}
}

// podTemplate passes the restricted Pod Security level. One of its labels is also in the selector.
func podTemplate() *corev1.PodTemplate {
	pod := kit.Pod("", "track=template,team=shop", kit.Annotation("example.com/note", "<a & b>"), kit.Annotation("prometheus.io/scrape", "true"))
	pod.Spec.SecurityContext = &corev1.PodSecurityContext{
		RunAsNonRoot:   new(true),
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}
	pod.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	container := &pod.Spec.Containers[0]
	container.Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}
	container.Env = []corev1.EnvVar{{Name: "POD", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/tmp"}}
	container.Resources = corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0.1"), corev1.ResourceMemory: resource.MustParse("32Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("1.5Gi")},
	}
	container.SecurityContext = &corev1.SecurityContext{
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	return &corev1.PodTemplate{
		ObjectMeta: metav1.ObjectMeta{Name: "page"},
		Template:   corev1.PodTemplateSpec{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec},
	}
}
