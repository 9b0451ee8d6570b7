package marks

import (
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestReadChoices(t *testing.T) {
	for name, tc := range map[string]struct {
		labels, annotations map[string]string
		want                Choices
	}{
		"nothing set": {},
		"any case, and spaces": {
			annotations: map[string]string{CreationPolicyKey: " ifnopods\n", DeletionPolicyKey: "ALL"},
			want:        Choices{Creation: IfNoPods, Deletion: All},
		},
		"invalid values mean the most reserved": {
			annotations: map[string]string{CreationPolicyKey: "Always", DeletionPolicyKey: ""},
			want: Choices{Creation: Never, Deletion: Created, Problems: []string{
				`servicepods.io/creation-policy: "Always" is not one of Never, IfNoWorkload, IfNoPods, IfNoneReady, OnDemand; using Never`,
				`servicepods.io/deletion-policy: "" is not one of Created, Unowned, ScaleDown, All; using Created`,
			}},
		},
		"opted out": {labels: map[string]string{Enabled: "false"}, want: Choices{OptedOut: true}},
		"opted in":  {labels: map[string]string{Enabled: "True"}},
		"near miss": {labels: map[string]string{Enabled: "False"}, want: Choices{Doubtful: true, Problems: []string{
			`label servicepods.io/enabled="False" does not opt out: the value must be exactly "false"`,
		}}},
	} {
		if diff := cmp.Diff(tc.want, ReadChoices(OnService, tc.labels, tc.annotations)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestOnlyFalseLiftsAProtection(t *testing.T) {
	// "ſ" folds to "s" in Unicode, and not in CEL's lowerAscii.
	for value, want := range map[string]bool{"true": true, "": true, "no": true, "falſe": true, "false": false, "\tFALSE\n": false} {
		if got := IsSet(map[string]string{Keep: value}, Keep); got != want {
			t.Errorf("%q: got %v", value, got)
		}
	}
	if IsSet(nil, Keep) {
		t.Error("an absent annotation is set")
	}
}

func TestReadSource(t *testing.T) {
	for _, tc := range []struct {
		annotations map[string]string
		want        Source
		wantErr     string
	}{
		{annotations: map[string]string{Image: " example.test:5000/web:RC1 "}, want: Source{Image: "example.test:5000/web:RC1"}},
		{annotations: map[string]string{PodTemplate: " Sorry "}, want: Source{Template: "sorry"}},
		{annotations: map[string]string{Image: ""}, wantErr: "not an image reference"},
		{annotations: map[string]string{Image: "web --privileged"}, wantErr: "not an image reference"},
		{annotations: map[string]string{PodTemplate: "other/sorry"}, wantErr: "not the name of a PodTemplate"},
		{annotations: map[string]string{Image: "web", PodTemplate: "sorry"}, wantErr: "both set"},
	} {
		got, err := ReadSource(tc.annotations)
		if got != tc.want || (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
			t.Errorf("%v: got %+v, %v", tc.annotations, got, err)
		}
	}
}

func TestPodName(t *testing.T) {
	for _, service := range []string{"web", strings.Repeat("a", 63)} {
		name := PodName(service, [32]byte{0xab, 1, 2, 3, 4, 5})
		if len(validation.IsDNS1123Label(name)) > 0 || !strings.HasSuffix(name, "-ab01020304") || !IsPodName(service, name) {
			t.Errorf("got %q", name)
		}
	}
	for _, name := range []string{"web", "web-0", "web-7d9f8c-x2k4q", "web-ab01020304-debug", "api-ab01020304", "web-ab0z020304"} {
		if IsPodName("web", name) {
			t.Errorf("%q is taken for ours", name)
		}
	}
}

func FuzzReaders(f *testing.F) {
	for _, seed := range []string{"", "All", " never ", "false", "nginx:1", "\x1b[2J", "\xff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		c := ReadChoices(OnService, map[string]string{Enabled: value}, map[string]string{CreationPolicyKey: value, DeletionPolicyKey: value})
		if !slices.Contains([]CreationPolicy{Never, IfNoWorkload, IfNoPods, IfNoneReady, OnDemand}, c.Creation) || c.OptedOut != (value == "false") {
			t.Fatalf("got %+v", c)
		}
		if c.Deletion != Created && !strings.EqualFold(strings.TrimSpace(value), string(c.Deletion)) {
			t.Fatalf("%q deletes as %s", value, c.Deletion)
		}
		shown := c.Problems
		for _, key := range []string{Image, PodTemplate} {
			source, err := ReadSource(map[string]string{key: value})
			if (err == nil) == (source == Source{}) {
				t.Fatalf("%s: got %+v, %v", key, source, err)
			}
			if shown = append(shown, source.Image, source.Template); err != nil {
				shown = append(shown, err.Error())
			}
		}
		for _, text := range shown {
			if len(text) > 512 || strings.ContainsFunc(text, unicode.IsControl) {
				t.Fatalf("%q is not fit to print", text)
			}
		}
	})
}
