package podspec

import (
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

var holderSettings = &settings.Settings{PlaceholderImage: "servicepods:1", Workloads: settings.Workloads{WakeAddress: "wake:8082", HoldTimeout: time.Hour}}

func environment(pod *corev1.Pod) map[string]string {
	env := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		env[variable.Name] = variable.Value
	}
	return env
}

func TestAHolderOpensEveryTCPPortAndTellsThemApart(t *testing.T) {
	database := port("TCP", 5432, "5432")
	database.NotHTTP = true
	own := web(port("TCP", 80, "http"), database, port("UDP", 53, "53"), port("TCP", 1, "9440"))
	neighbour := web(port("TCP", 8000, "80"), port("TCP", 80, "admin"))
	pod := Holder(own, []*state.Service{neighbour}, holderSettings, time.Time{})

	container := pod.Spec.Containers[0]
	if diff := cmp.Diff([]string{"placeholder", "--service=shop/web", "--port=81", "--port=5432", "--port=9440", "--port=80", "--port=82"}, container.Args); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	env := environment(pod)
	holding, err := ReadHolding(func(name string) string { return env[name] })
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(Holding{
		WakeAddress: "wake:8082", TokenFile: container.VolumeMounts[1].MountPath + "/token", Timeout: time.Hour,
		ReadinessPort: 9441, NamedPorts: map[uint16]string{81: "http", 82: "admin"},
	}, holding); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got := container.ReadinessProbe.HTTPGet.Port.IntValue(); got != 9441 {
		t.Errorf("the probe goes to port %d", got)
	}
}

func TestAHoldersTokenIsOursAloneAndOutlastsItsDeletion(t *testing.T) {
	spec := Holder(web(), nil, holderSettings, time.Time{}).Spec
	token := spec.Volumes[1].Projected.Sources[0].ServiceAccountToken
	if token.Audience != "servicepods.io/wake" || *spec.AutomountServiceAccountToken {
		t.Errorf("audience %q, and the API server's token mounted: %t", token.Audience, *spec.AutomountServiceAccountToken)
	}
	if grace := *spec.TerminationGracePeriodSeconds; grace != 3785 || *token.ExpirationSeconds/5 <= grace {
		t.Errorf("a grace period of %d s, and a token for %d s", grace, *token.ExpirationSeconds)
	}
}

func TestEachSleepHasAHolderOfItsOwnName(t *testing.T) {
	name := func(since int64) string { return Holder(web(), nil, holderSettings, time.Unix(since, 0)).Name }
	if first := name(1); first != name(1) || first == name(2) {
		t.Errorf("names %s, %s and %s", first, name(1), name(2))
	}
}

func TestAHolderHasRoomForItsConnections(t *testing.T) {
	pod, _ := WithOurResources(Holder(web(), nil, holderSettings, time.Time{}), marks.Placeholder)
	if limit := pod.Spec.Containers[0].Resources.Limits.Memory().String(); limit != "256Mi" {
		t.Errorf("the memory limit is %s", limit)
	}
}

func TestABadVariableIsNamed(t *testing.T) {
	good := environment(Holder(web(), nil, holderSettings, time.Time{}))
	for name, values := range map[string][]string{
		WakeAddressEnv: {"wake", ":1"}, tokenFileEnv: {""}, holdTimeoutEnv: {"", "0s"}, readinessPortEnv: {"0", "65536"}, namedPortsEnv: {"", `{"http":80}`},
	} {
		for _, value := range values {
			env := maps.Clone(good)
			env[name] = value
			if _, err := ReadHolding(func(name string) string { return env[name] }); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("%s=%q: %v", name, value, err)
			}
		}
	}
}
