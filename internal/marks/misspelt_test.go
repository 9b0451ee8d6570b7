package marks

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type metadata = map[string]string

func TestIntendedKey(t *testing.T) {
	for key, want := range map[string]string{
		"servicepods.io/creationPolicy":  CreationPolicyKey,
		"servicepods.io/DELETION_POLICY": DeletionPolicyKey,
		"servicepods.io/delation-policy": DeletionPolicyKey,
		"service-pods.io/deletion-dealy": DeletionDelayKey,
		"servicepod.io/enabled":          Enabled,
		"servicepod.io/enable":           Enabled,
		"servicepods/enabled":            Enabled,
		"sevricepods.io/image":           Image,
		"servicepods.io.podtemplate":     PodTemplate,
		"servicepods.com/restricted":     Restricted,
		"servicepods.io/kep":             Keep,
		"servicepods.io/wake-replica":    WakeReplicas,

		Replicas:                 "",
		OriginalSelector:         "",
		SweepCutoff:              "",
		CreatedFor:               "",
		DeleteAfter:              "",
		"servicepod.io/enab":     "",
		"servicemesh.io/enabled": "",
		"services.io/image":      "",
		"example.com/keep":       "",
		"":                       "",
	} {
		if got := intendedKey(key); got != want {
			t.Errorf("%q: got %q, want %q", key, got, want)
		}
	}
}

func TestMisspellings(t *testing.T) {
	for name, tc := range map[string]struct {
		on                  Place
		labels, annotations metadata
		want                []string
	}{
		"right":              {OnService, metadata{Enabled: "true"}, metadata{Image: "nginx", DeletionDelayKey: "1h", Restricted: "true"}, nil},
		"also in right form": {OnService, metadata{Enabled: "true"}, metadata{Enabled: "true"}, nil},
		"against right form": {OnService, metadata{Enabled: "true"}, metadata{Enabled: "false"}, []string{
			"annotation servicepods.io/enabled has no effect: write the label servicepods.io/enabled",
		}},
		"misspelt, and a label": {OnNamespace, metadata{DeletionPolicyKey: "All"}, metadata{"servicepods.io/creationPolicy": "Never"}, []string{
			"annotation servicepods.io/creationPolicy has no effect: write the annotation servicepods.io/creation-policy",
			"label servicepods.io/deletion-policy has no effect: write the annotation servicepods.io/deletion-policy",
		}},
		"keep on a Service": {OnService, metadata{Keep: "true"}, nil, []string{
			"label servicepods.io/keep has no effect on a Service: put the annotation servicepods.io/keep on a pod",
		}},
		"wake-replicas on a Service": {OnService, nil, metadata{WakeReplicas: "2"}, []string{
			"annotation servicepods.io/wake-replicas has no effect on a Service: put the annotation servicepods.io/wake-replicas on a Deployment or StatefulSet",
		}},
		"an unknown key": {OnService, nil, metadata{"servicepods.io/protect": "true"}, []string{
			"annotation servicepods.io/protect has no effect: servicepods has no such key",
		}},
		"keys that we write": {OnService, nil, metadata{OriginalSelector: "app=web", SweepCutoff: "", DeleteAfter: "", Replicas: "", CreatedFor: "", Diagnosis: ""}, nil},
		"image on a Namespace": {OnNamespace, nil, metadata{Image: "nginx"}, []string{
			"annotation servicepods.io/image has no effect on a Namespace: put the annotation servicepods.io/image on a Service",
		}},
	} {
		if diff := cmp.Diff(tc.want, ReadChoices(tc.on, tc.labels, tc.annotations).Problems); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestWhichKeysRaiseDoubt(t *testing.T) {
	for name, tc := range map[string]struct {
		on                  Place
		labels, annotations metadata
		want                bool
	}{
		"a misspelt policy":         {OnService, nil, metadata{"servicepods.io/deletion-polcy": "Created"}, true},
		"on a Namespace":            {OnNamespace, nil, metadata{"servicepod.io/deletionPolicy": "Created"}, true},
		"a policy as a label":       {OnService, metadata{DeletionPolicyKey: "Created"}, nil, true},
		"a misspelt delay":          {OnService, nil, metadata{"servicepods.io/deletion-dealy": "1h"}, true},
		"enabled=False":             {OnService, metadata{Enabled: "False"}, nil, true},
		"enabled=no":                {OnNamespace, metadata{Enabled: "no"}, nil, true},
		"enabled as an annotation":  {OnService, nil, metadata{Enabled: "false"}, true},
		"keep on a Service":         {OnService, nil, metadata{Keep: "true"}, true},
		"keep on a Namespace":       {OnNamespace, metadata{Keep: ""}, nil, true},
		"restricted on a Namespace": {OnNamespace, nil, metadata{Restricted: "true"}, true},
		"an unknown annotation":     {OnService, nil, metadata{"servicepods.io/protect": "true"}, true},
		"an unknown label":          {OnNamespace, metadata{"servicepods.io/ignore": "false"}, nil, true},
		"one past those described":  {OnService, metadata{Keep: "true"}, metadata{Image + "1": "", Image + "2": "", Image + "3": "", Image + "4": "", Image + "5": ""}, true},

		"all is right":             {OnService, metadata{Enabled: "true"}, metadata{DeletionPolicyKey: "Created", OriginalSelector: "app=web"}, false},
		"also in right form":       {OnService, metadata{DeletionPolicyKey: "Unowned"}, metadata{DeletionPolicyKey: "Unowned"}, false},
		"a misspelt All":           {OnService, nil, metadata{"servicepods.io/deletion-polcy": "all"}, false},
		"a misspelt delay of 0":    {OnService, nil, metadata{"servicepods.io/deletion-dealy": "0s"}, false},
		"enabled=True":             {OnService, metadata{Enabled: "True"}, nil, false},
		"a misplaced enabled=true": {OnService, nil, metadata{Enabled: "true"}, false},
		"a misplaced keep=false":   {OnService, nil, metadata{Keep: "false"}, false},
		"a key about creating":     {OnService, nil, metadata{"servicepods.io/creationPolicy": "Never"}, false},
		"an image on a Namespace":  {OnNamespace, nil, metadata{Image: "nginx"}, false},
		"someone else's key":       {OnService, nil, metadata{"example.com/keep": "true"}, false},
	} {
		if got := ReadChoices(tc.on, tc.labels, tc.annotations); got.Doubtful != tc.want || got.Doubtful && len(got.Problems) == 0 {
			t.Errorf("%s: got %+v, want doubt: %t", name, got, tc.want)
		}
	}
}

func TestMisspellingsAreBounded(t *testing.T) {
	annotations := metadata{}
	for i := range 100 {
		annotations[fmt.Sprint(Image, i)] = "nginx"
	}
	if got := Misspellings(OnService, nil, annotations); len(got) != mostMisspellings {
		t.Errorf("got %d descriptions, want %d", len(got), mostMisspellings)
	}
}

func TestAMisspeltKeepProtects(t *testing.T) {
	for _, tc := range []struct {
		key, value string
		want       KeepMark
	}{
		{"servicepod.io/keep", "true", OurKeep},
		{"service-pods.io/Keep", "", OurKeep},
		{"servicepods.io/kepe", "yes", OurKeep},
		{"servicepod.io/keep", " False", 0},
		{Keep, "false", 0},
		{CreatedFor, "web", 0},
		{"example.com/keep", "true", 0},
	} {
		written := metadata{tc.key: tc.value}
		if asLabel, asAnnotation := ReadKeep(written, nil), ReadKeep(nil, written); asLabel != tc.want || asAnnotation != tc.want {
			t.Errorf("%v: got %d as a label and %d as an annotation, want %d", written, asLabel, asAnnotation, tc.want)
		}
	}
}

func TestReadKeepAllocatesNothingForAnOrdinaryPod(t *testing.T) {
	labels := metadata{"app.kubernetes.io/name": "web", "pod-template-hash": "7d9f8c", "service.istio.io/canonical-name": "web"}
	annotations := metadata{"kubectl.kubernetes.io/restartedAt": "now", CreatedFor: "web"}
	if allocations := testing.AllocsPerRun(10, func() { ReadKeep(labels, annotations) }); allocations > 0 {
		t.Errorf("got %v allocations", allocations)
	}
}
