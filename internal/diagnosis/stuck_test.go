package diagnosis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
)

// unmounted is a pod that has waited for its sandbox since restart, on a kubelet of 1.37.
func unmounted(volumes ...corev1.VolumeSource) podOption {
	return func(p *corev1.Pod) {
		waiting("ContainerCreating", "")(p)
		p.Status.Phase, p.Status.Conditions = corev1.PodPending, []corev1.PodCondition{
			{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse, Reason: "PodSandboxNotReady", LastTransitionTime: metav1.NewTime(restart)},
			{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(restart)},
		}
		p.Spec.Volumes = []corev1.Volume{{Name: "kube-api-access-x7k2p", VolumeSource: projecting("", "kube-root-ca.crt", false)}}
		for i, source := range volumes {
			p.Spec.Volumes = append(p.Spec.Volumes, corev1.Volume{Name: fmt.Sprint("v", i), VolumeSource: source})
		}
	}
}

func secret(name string, optional bool) corev1.VolumeSource {
	return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, Optional: &optional}}
}

func configMap(name string, optional bool) corev1.VolumeSource {
	return corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: name}, Optional: &optional}}
}

func projecting(secret, configMap string, optional bool) corev1.VolumeSource {
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{Secret: &corev1.SecretProjection{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Optional: &optional}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}, Optional: &optional}},
	}}}
}

func TestAPodThatWaitsForItsSandboxIsStuck(t *testing.T) {
	const starting, waited = "Starting: pod a is starting", "Stuck: pod a has waited over 1 min for "
	db := unmounted(secret("db", false))
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	oldKubelet := func(p *corev1.Pod) { p.Status.Conditions[0].Reason = "" }
	pulling := func(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionTrue }
	shifted := func(condition int, by time.Duration) podOption {
		return func(p *corev1.Pod) { p.Status.Conditions[condition].LastTransitionTime.Time = restart.Add(by) }
	}
	for _, tc := range []struct {
		name   string
		around objects
		after  time.Duration
		want   string
	}{
		{"within the minute", objects{pod("a", db)}, 59 * time.Second, starting},
		{"a Secret", objects{pod("a", db)}, time.Minute, waited + "its volumes (Secret db) or its network"},
		{"each kind, once", objects{pod("a", unmounted(claim, secret("db", false), configMap("conf", false), secret("db", false)))}, time.Minute, waited + "its volumes (ConfigMap conf, Secret db, claim data) or its network"},
		{"a projected volume", objects{pod("a", unmounted(projecting("tls", "ca", false)))}, time.Minute, waited + "its volumes (ConfigMap ca, Secret tls) or its network"},
		{"a driver's", objects{pod("a", unmounted(corev1.VolumeSource{CSI: &corev1.CSIVolumeSource{}}))}, time.Minute, waited + "its volumes (volume v0) or its network"},
		{"none that can be missing", objects{pod("a", unmounted(secret("db", true), configMap("conf", true), projecting("tls", "ca", true), corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}))}, time.Minute, waited + "its network"},
		{"before an init container", objects{pod("a", db, inInit)}, time.Minute, waited + "its volumes (Secret db) or its network"},

		{"a slow pull", objects{pod("a", db, pulling)}, time.Hour, starting},
		{"one that an old kubelet does not tell from the network", objects{pod("a", unmounted(), oldKubelet)}, 9 * time.Minute, starting},
		{"too slow to believe", objects{pod("a", unmounted(), oldKubelet)}, 10 * time.Minute, "Stuck: pod a has waited over 10 min for its network, unless it is still pulling its first image"},
		{"or from a volume", objects{pod("a", db, oldKubelet)}, time.Minute, waited + "its volumes (Secret db) or its network, unless it is still pulling its first image"},
		{"a pod that has no node", objects{pod("a", pending)}, time.Hour, starting},
		{"a node whose clock is behind", objects{pod("a", db, shifted(0, -time.Hour))}, 59 * time.Second, starting},
		{"a node that has rebooted", objects{pod("a", db, shifted(1, -time.Hour))}, 59 * time.Second, starting},

		{"the replica that has waited longest", objects{pod("0", db, shifted(0, time.Second)), pod("b", db), pod("a", db)}, time.Minute, waited + "its volumes (Secret db) or its network"},
		{"beside one that is unready", objects{pod("0"), pod("a", db)}, time.Minute, waited + "its volumes (Secret db) or its network"},
		{"beside a fault that is certain", objects{pod("a", db), pod("b", backingOff(1, "Error"))}, time.Minute, "CrashLooping: pod b keeps crashing in container app: exit code 1"},
		{"beside one that serves", objects{pod("a", db), pod("b", ready)}, time.Minute, ": "},
	} {
		d := diagnose(front(), tc.around).At(restart.Add(tc.after))
		if got := string(d.Reason) + ": " + d.Message; got != tc.want {
			t.Errorf("%s:\n got %q\nwant %q", tc.name, got, tc.want)
		}
	}

	message := diagnose(front(), objects{pod("a", unmounted(secret("\x1b[2J\n"+strings.Repeat("x", 100_000), false)))}).IfItLasts.Message
	if len(message) > state.MessageLimit+100 || strings.ContainsAny(message, "\x1b\n") {
		t.Errorf("got %.700q", message)
	}
}
