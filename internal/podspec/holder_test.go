package podspec

import (
	"testing"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

var (
	holderSettings = settings.Settings{PlaceholderImage: "servicepods:1", Workloads: settings.Workloads{WakeAddress: "wake:8082", HoldTimeout: time.Hour}}
	shop           = &state.Namespace{Name: "shop", UID: "uid-shop"}
)

func TestAHoldersTokenIsOursAlone(t *testing.T) {
	spec := Holder(shop, 0, &holderSettings).Spec
	token := spec.Volumes[0].Projected.Sources[0].ServiceAccountToken
	if token.Audience != "servicepods.io/wake" || *spec.AutomountServiceAccountToken {
		t.Errorf("audience %q, and the API server's token mounted: %t", token.Audience, *spec.AutomountServiceAccountToken)
	}
}

func TestAHolderIsKnownAgain(t *testing.T) {
	pod := Holder(shop, 2, &holderSettings)
	pod.Name = marks.HolderName(pod.Name, 0)
	if record := state.NewPod(pod); record.Holder() == nil || record.Holder().Number != 2 || record.ForeignTo("web") || !state.MayBeOurs(pod) {
		t.Errorf("its record is %+v", record)
	}
	pod.OwnerReferences = nil
	if state.NewPod(pod).Holder() != nil {
		t.Error("a copy of it passes for a holder")
	}
}

func TestOnlyTheInstallationOutdatesAHolder(t *testing.T) {
	relabelled, upgraded := *shop, holderSettings
	relabelled.Labels, upgraded.PlaceholderImage = "team=a", "servicepods:2"
	if stem := Holder(shop, 0, &holderSettings).Name; stem != Holder(&relabelled, 0, &holderSettings).Name || stem == Holder(shop, 0, &upgraded).Name {
		t.Errorf("the stem %s follows the wrong things", stem)
	}
}

func TestAHolderUsesOfAQuotaWhatItAsksFor(t *testing.T) {
	pod, _ := WithOurResources(Holder(shop, 0, &holderSettings), marks.Placeholder)
	resources, quota := pod.Spec.Containers[0].Resources, HolderQuota(holderSettings.PlaceholderOverrides)
	if resources.Limits.Memory().String() != "256Mi" || !resources.Limits.Memory().Equal(quota["limits.memory"]) || !resources.Requests.Cpu().Equal(quota["cpu"]) {
		t.Errorf("it has %v, and is taken to use %v", resources, quota)
	}
}
