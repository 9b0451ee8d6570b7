package guard_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/guard"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// guarded spells an object's annotations, and under these keys, its other fields.
type guarded map[string]string

const (
	guardedSelector    = "selector"
	guardedType        = "type"
	guardedTerminating = "terminating"
	guardedFinalizers  = "finalizers"
	// guardedOutside, on the new Service, puts it in a namespace that has opted out.
	guardedOutside = "outside"
	// guardedOptIn, on the new object, gives the installation --opt-in.
	guardedOptIn = "optIn"
	// guardedDefault, on the new object, is one of the installation's two default policies.
	guardedDefault = "default"
)

// settings are the installation's for a write of this object.
func (g guarded) settings() *settings.Settings {
	_, optIn := g[guardedOptIn]
	s := &settings.Settings{DeletionDelay: 10 * time.Minute, OptIn: optIn}
	s.CreationPolicy, _ = marks.ParseCreationPolicy(g[guardedDefault])
	s.DeletionPolicy, _ = marks.ParseDeletionPolicy(g[guardedDefault])
	return s
}

func (g guarded) inNamespace() *state.Namespace {
	_, outside := g[guardedOutside]
	return &state.Namespace{Choices: marks.Choices{OptedOut: outside}}
}

func (g guarded) service() *corev1.Service {
	if g == nil {
		return nil
	}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{}}}
	for key, value := range g {
		switch key {
		case guardedSelector:
			service.Spec.Selector = labelset.Set(value).Map()
		case guardedType:
			service.Spec.Type = corev1.ServiceType(value)
		case guardedTerminating:
			service.DeletionTimestamp = new(metav1.Now())
		case guardedFinalizers:
			service.Finalizers = strings.Fields(value)
		case marks.Enabled:
			service.Labels = map[string]string{key: value}
		default:
			service.Annotations[key] = value
		}
	}
	return service
}

func (g guarded) namespace() *corev1.Namespace {
	if g == nil {
		return nil
	}
	return &corev1.Namespace{ObjectMeta: g.service().ObjectMeta}
}

// guardRow is a write by someone with no rights. Old is nil on a create.
type guardRow struct {
	name     string
	old, new guarded
	breaks   bool
}

var guardRows = func() map[string][]guardRow {
	const (
		selector, terminating, finalizers = guardedSelector, guardedTerminating, guardedFinalizers
		creation, deletion                = marks.CreationPolicyKey, marks.DeletionPolicyKey
		image, template                   = marks.Image, marks.PodTemplate
		original, restricted, enabled     = marks.OriginalSelector, marks.Restricted, marks.Enabled
		delay, outside                    = marks.DeletionDelayKey, guardedOutside
		ours, both                        = marks.Finalizer, marks.Finalizer + " orphan"
	)
	type g = guarded
	long := "a=1"
	for i := range 100 {
		long += fmt.Sprintf(",k%d=1", i)
	}
	return map[string][]guardRow{
		"ValidCreationPolicy": {
			{"unknown", nil, g{creation: "Always"}, true},
			{"empty", g{}, g{creation: ""}, true},
			{"another invalid value", g{creation: "Always"}, g{creation: "always"}, true},
			{"any case, with spaces", nil, g{creation: " ifnopods\n"}, false},
			{"stored already", g{creation: "Always"}, g{creation: "Always"}, false},
			{"removed", g{creation: "Always"}, g{}, false},
		},
		"ValidDeletionPolicy": {
			{"unknown", g{deletion: "All"}, g{deletion: "Some"}, true},
			{"any case", nil, g{deletion: "ALL"}, false},
			{"stored already", g{deletion: "Some"}, g{deletion: "Some"}, false},
		},
		"ChangeDeletionPolicy": {
			{"set", nil, g{deletion: "Unowned"}, true},
			{"narrowed, but not to Created", g{deletion: "All"}, g{deletion: "Unowned"}, true},
			{"removed", g{deletion: "Created"}, g{}, true},
			{"an empty one removed", g{deletion: ""}, g{}, true},
			{"to an invalid value", g{deletion: "Created"}, g{deletion: "Some"}, true},
			{"respelled outside ASCII", g{deletion: "É"}, g{deletion: "é"}, true},
			{"to Created", g{deletion: "All"}, g{deletion: " CREATED"}, false},
			{"respelled", g{deletion: "All"}, g{deletion: "all "}, false},
		},
		"ValidDeletionDelay": {
			{"no unit", nil, g{delay: "10"}, true},
			{"days", g{}, g{delay: "1d"}, true},
			{"negative", g{delay: "1h"}, g{delay: "-1h"}, true},
			{"padded", nil, g{delay: " 1h30m\n"}, false},
			{"stored already", g{delay: "1d"}, g{delay: "1d"}, false},
		},
		"ShortenDeletionDelay": {
			{"shortened", g{delay: "2h"}, g{delay: "119m"}, true},
			{"removed, though the default is longer", g{delay: "1s"}, g{}, true},
			{"created below the default", nil, g{delay: "9m"}, true},
			{"added below the default", g{}, g{delay: "0"}, true},
			{"an invalid one replaced", g{delay: "1d"}, g{delay: "99999h"}, true},
			{"an invalid one removed", g{delay: ""}, g{}, true},
			{"added at the default", g{}, g{delay: "600s"}, false},
			{"lengthened, still below the default", g{delay: "1s"}, g{delay: "2s"}, false},
			{"respelled", g{delay: "1h"}, g{delay: "60m"}, false},
			{"to an invalid one", g{delay: "1h"}, g{delay: "1d"}, false},
			{"unchanged", g{delay: "1d"}, g{delay: "1d"}, false},
		},
		"SetScalingPolicy": {
			{"created", nil, g{creation: "OnDemand"}, true},
			{"in another case, padded", g{deletion: "All"}, g{deletion: " SCALEDOWN\n"}, true},
			{"beside the other one", g{creation: "OnDemand"}, g{creation: "OnDemand", deletion: "ScaleDown"}, true},
			{"restricted, opted out and outside", nil, g{creation: "OnDemand", restricted: "true", enabled: "false", outside: ""}, true},
			{"where it is inherited anyway", g{}, g{creation: "OnDemand", guardedDefault: "OnDemand"}, true},
			{"respelled", g{creation: "OnDemand"}, g{creation: "ondemand "}, false},
			{"given up", g{creation: "OnDemand"}, g{creation: "Never"}, false},
			{"under the other key, where it is invalid", nil, g{creation: "ScaleDown"}, false},
		},
		"ValidSleepAfter": {
			{"half an hour", nil, g{marks.SleepAfter: " 30m"}, false},
			{"too short", nil, g{marks.SleepAfter: "9.9s"}, true},
			{"in days", g{}, g{marks.SleepAfter: "1d"}, true},
			{"stored already", g{marks.SleepAfter: "1d"}, g{marks.SleepAfter: "1d"}, false},
		},
		"SetSleepAfter": {
			{"set", nil, g{marks.SleepAfter: "30m"}, true},
			{"shortened", g{marks.SleepAfter: "30m"}, g{marks.SleepAfter: "10s"}, true},
			{"removed", g{marks.SleepAfter: "30m"}, g{}, false},
		},
		"ChangeWakeIgnore": {
			{"set", nil, g{marks.WakeIgnore: "/healthz"}, true},
			{"set to nothing, which hides the namespace's", g{}, g{marks.WakeIgnore: ""}, true},
			{"changed", g{marks.WakeIgnore: "/healthz"}, g{marks.WakeIgnore: "/up"}, true},
			{"removed", g{marks.WakeIgnore: "/healthz"}, g{}, true},
			{"left alone", g{marks.WakeIgnore: "/healthz"}, g{marks.WakeIgnore: "/healthz"}, false},
		},
		"InheritScalingPolicy": {
			{"OnDemand", g{creation: "Never"}, g{guardedDefault: "OnDemand"}, true},
			{"ScaleDown", g{deletion: "Created"}, g{guardedDefault: "ScaleDown"}, true},
			{"an invalid one removed", g{creation: ""}, g{guardedDefault: "OnDemand"}, true},
			{"the other key removed", g{deletion: "Created"}, g{guardedDefault: "OnDemand"}, false},
			{"replaced", g{creation: "Never"}, g{creation: "IfNoPods", guardedDefault: "OnDemand"}, false},
			{"a milder one is inherited", g{creation: "OnDemand"}, g{}, false},
			{"created", nil, g{guardedDefault: "OnDemand"}, false},
		},
		"AimScaling": {
			{"a new selector", g{deletion: "ScaleDown", selector: "a=1"}, g{deletion: "ScaleDown", selector: "a=2"}, true},
			{"a first selector", g{creation: "ondemand"}, g{creation: "ondemand", selector: "a=1"}, true},
			{"made an ExternalName", g{deletion: "ScaleDown", selector: "a=1"}, g{deletion: "ScaleDown", selector: "a=1", guardedType: "ExternalName"}, true},
			{"restricted and opted out", g{creation: "OnDemand"}, g{creation: "OnDemand", selector: "a=1", restricted: "true", enabled: "false"}, true},
			{"a false original-selector, outside", g{deletion: "ScaleDown"}, g{deletion: "ScaleDown", original: "a=1", outside: ""}, true},
			{"the change is done", g{deletion: "ScaleDown", selector: "a=2", original: "a=1"}, g{deletion: "ScaleDown", selector: "a=2", original: "a=2"}, false},
			{"with the policy given up", g{deletion: "ScaleDown", selector: "a=1"}, g{deletion: "Created", selector: "a=2"}, false},
			{"only inherited", g{selector: "a=1"}, g{selector: "a=2", guardedDefault: "ScaleDown"}, false},
		},
		"ResumeScaling": {
			{"the restriction lifted", g{creation: "OnDemand", restricted: "true"}, g{creation: "OnDemand", selector: "a=1"}, true},
			{"the same by a replace, outside", g{creation: "OnDemand", restricted: "true"}, g{creation: "OnDemand", selector: "a=1", outside: ""}, true},
			{"the same, with only a retired selector", g{deletion: "ScaleDown", restricted: "true"}, g{deletion: "ScaleDown", original: "a=1"}, true},
			{"opted in", g{deletion: "ScaleDown", enabled: "false"}, g{deletion: "ScaleDown", selector: "a=1"}, true},
			{"opted in, restricted", g{deletion: "ScaleDown", enabled: "false"}, g{deletion: "ScaleDown", selector: "a=1", restricted: "true"}, false},
			{"lifted while opted out", g{creation: "OnDemand", restricted: "true"}, g{creation: "OnDemand", selector: "a=1", enabled: "false"}, false},
			{"lifted with no selector", g{creation: "OnDemand", restricted: "true"}, g{creation: "OnDemand"}, false},
			{"only inherited", g{restricted: "true"}, g{selector: "a=1", guardedDefault: "OnDemand"}, false},
			{"never suspended", g{creation: "OnDemand"}, g{creation: "OnDemand", selector: "a=1"}, false},
		},
		"ValidImage": {
			{"with a space", nil, g{image: "a b"}, true},
			{"empty", g{}, g{image: ""}, true},
			{"padded", nil, g{image: " nginx:1.29 "}, false},
			{"beside a template", g{template: "page"}, g{template: "page", image: "nginx"}, false},
			{"stored already", g{image: "a b"}, g{image: "a b"}, false},
		},
		"ValidTemplate": {
			{"with a slash", nil, g{template: "other/page"}, true},
			{"any case", nil, g{template: "Page"}, false},
			{"stored already", g{template: "a/b"}, g{template: "a/b"}, false},
		},
		"OneSource": {
			{"both", nil, g{image: "nginx", template: "page"}, true},
			{"the second", g{image: "nginx"}, g{image: "nginx", template: "page"}, true},
			{"one for the other", g{image: "nginx"}, g{template: "page"}, false},
			{"both stored already", g{image: "nginx", template: "page"}, g{image: "httpd", template: "page"}, false},
		},
		"ChoosePod": {
			{"an image", nil, g{image: "nginx"}, true},
			{"another template", g{template: "page"}, g{template: "other"}, true},
			{"the selector of a Service with an image", g{image: "nginx", selector: "a=1"}, g{image: "nginx", selector: "a=2"}, true},
			{"the same, with an invalid image", g{image: "a b", selector: "a=1"}, g{image: "a b", selector: "a=2"}, true},
			{"unchanged", g{image: "nginx", selector: "a=1"}, g{image: "nginx", selector: "a=1"}, false},
			{"removed, with a new selector", g{image: "nginx", selector: "a=1"}, g{selector: "a=2"}, false},
		},
		"LiftRestriction": {
			{"removed", g{restricted: "true"}, g{}, true},
			{"set to false", g{restricted: "true"}, g{restricted: " False"}, true},
			{"while opted out", g{restricted: "true", enabled: "false"}, g{enabled: "false"}, true},
			{"beside original-selector, outside", g{restricted: "true", original: "a=1"}, g{original: "a=1", outside: ""}, true},
			{"replaced, outside", g{restricted: "true", original: "a=1"}, g{outside: ""}, false},
			{"set to what still restricts", g{restricted: "true"}, g{restricted: "no"}, false},
			{"false removed", g{restricted: "false"}, g{}, false},
		},
		"TiePods": {
			{"created", nil, g{selector: "a=1"}, true},
			{"a new selector", g{selector: "a=1"}, g{selector: "a=2"}, true},
			{"opted in", g{selector: "a=1", enabled: "false"}, g{selector: "a=1"}, true},
			{"no longer an ExternalName", g{selector: "a=1", guardedType: "ExternalName"}, g{selector: "a=1"}, true},
			{"the selector removed, which retires its pods", g{selector: "a=1", original: "a=1"}, g{original: "a=1"}, true},
			{"restricted", nil, g{selector: "a=1", restricted: "true"}, false},
			{"opted out", nil, g{selector: "a=1", enabled: "false"}, false},
			{"selects nothing", nil, g{}, false},
			{"the same selector", g{selector: "a=1"}, g{selector: "a=1"}, false},
		},
		"TrueOriginalSelector": {
			{"another's, on create", nil, g{selector: "a=1", original: "a=2"}, true},
			{"wider", g{selector: "a=1,b=1"}, g{selector: "a=1,b=1", original: "a=1"}, true},
			{"a pair twice", g{selector: "a=1,b=1"}, g{selector: "a=1,b=1", original: "a=1,a=1"}, true},
			{"with a space", g{selector: "a=1,b=1"}, g{selector: "a=1,b=1", original: "a=1, b=1"}, true},
			{"the new selector", g{selector: "a=1"}, g{selector: "a=2", original: "a=2"}, true},
			{"over a pending one", g{selector: "a=2", original: "a=1"}, g{selector: "a=3", original: "a=2"}, true},
			{"the selector it had while opted out", g{selector: "a=1", enabled: "false"}, g{selector: "a=2", original: "a=1"}, true},
			{"the selector it opts in with", g{selector: "a=1", enabled: "false"}, g{selector: "a=2", original: "a=2"}, false},
			{"long, with a pair changed", nil, g{selector: long, original: strings.Replace(long, "a=1", "a=2", 1)}, true},
			{"long, and wider", nil, g{selector: long + ",z=1", original: long}, true},
			{"long", nil, g{selector: long, original: long}, false},
			{"another's, outside", nil, g{selector: "a=1", original: "a=2", outside: ""}, false},
			{"its own, in any order", nil, g{selector: "a=1,a.b=1", original: "a.b=1,,a=1"}, false},
			{"the old selector", g{selector: "a=1"}, g{selector: "a=2", original: "a=1"}, false},
			{"done", g{selector: "a=2", original: "a=1"}, g{selector: "a=2", original: "a=2"}, false},
			{"stored already", g{selector: "a=2", original: "?"}, g{selector: "a=3", original: "?"}, false},
			{"removed", g{selector: "a=2", original: "a=1"}, g{selector: "a=2"}, false},
		},
		"CopyOriginalSelector": {
			{"an edited export", nil, g{selector: "a=2", original: "a=1", outside: ""}, true},
			{"over a stored Service", g{selector: "a=2"}, g{selector: "a=2", original: "a=1", outside: ""}, true},
			{"restricted", nil, g{selector: "a=2", original: "a=1", restricted: "true", outside: ""}, false},
			{"not edited", nil, g{selector: "a=1", original: "a=1", outside: ""}, false},
			{"where the other rule holds", nil, g{selector: "a=2", original: "a=1"}, false},
		},
		"PrepareOrphaning": {
			{"created", nil, g{restricted: "true", finalizers: both}, true},
			{"added", g{restricted: "true"}, g{restricted: "true", finalizers: both}, true},
			{"restricted afterwards", g{finalizers: both}, g{restricted: "true", finalizers: both}, true},
			{"a new selector", g{restricted: "true", finalizers: both}, g{restricted: "true", finalizers: both, selector: "a=1"}, true},
			{"stored already", g{restricted: "true", finalizers: both}, g{restricted: "true", finalizers: both}, false},
			{"terminating", g{terminating: "", finalizers: both}, g{restricted: "true", finalizers: both}, false},
			{"unrestricted", g{}, g{finalizers: both}, false},
			{"outside", nil, g{restricted: "true", finalizers: both, outside: ""}, false},
		},
		"OrphanRestricted": {
			{"orphaned", nil, g{restricted: "true", terminating: "", finalizers: both}, true},
			{"deleted", nil, g{restricted: "true", terminating: "", finalizers: ours}, false},
			{"unrestricted", nil, g{terminating: "", finalizers: both}, false},
			{"outside", nil, g{restricted: "true", terminating: "", finalizers: both, outside: ""}, false},
		},
		"KeepOrphanFinalizer": {
			{"before ours", g{terminating: "", finalizers: both}, g{finalizers: ours}, true},
			{"with ours", g{terminating: "", finalizers: both}, g{}, false},
			{"ours alone", g{terminating: "", finalizers: both}, g{finalizers: "orphan"}, false},
			{"neither", g{terminating: "", finalizers: both}, g{finalizers: both}, false},
			{"before the deletion", g{finalizers: both}, g{finalizers: ours}, false},
		},
		"OptNamespaceIn": {
			{"the label removed", g{enabled: "false"}, g{}, true},
			{"to what does not opt out", g{enabled: "false"}, g{enabled: "False"}, true},
			{"opted out", g{}, g{enabled: "false"}, false},
			{"created", nil, g{enabled: "true"}, false},
			{"the label removed under --opt-in, which may be turned off", g{enabled: "false"}, g{guardedOptIn: ""}, true},
		},
		"JoinNamespace": {
			{"labelled", g{}, g{guardedOptIn: "", enabled: "true"}, true},
			{"from a near miss", g{enabled: "True"}, g{guardedOptIn: "", enabled: "true"}, true},
			{"to a near miss", g{}, g{guardedOptIn: "", enabled: "True"}, false},
			{"joined already", g{enabled: "true"}, g{guardedOptIn: "", enabled: "true"}, false},
			{"leaving", g{enabled: "true"}, g{guardedOptIn: ""}, false},
			{"created", nil, g{guardedOptIn: "", enabled: "true"}, false},
			{"without --opt-in", g{}, g{enabled: "true"}, false},
		},
	}
}()

func TestGuardRules(t *testing.T) {
	for kind, policy := range map[string]guard.Policy{"Service": guard.Services, "Namespace": guard.Namespaces, "deletion": guard.Orphaning} {
		for _, rule := range policy {
			t.Run(kind+"/"+rule.Name, func(t *testing.T) {
				outcomes := map[bool]bool{}
				for _, row := range guardRows[rule.Name] {
					write := guard.ServiceWrite(row.old.service(), row.new.service(), row.new.inNamespace(), row.new.settings())
					switch kind {
					case "Namespace":
						write = guard.NamespaceWrite(row.old.namespace(), row.new.namespace(), row.new.settings())
					case "deletion":
						write = guard.ServiceDeletion(state.NewService(row.new.service()), row.new.inNamespace(), row.new.settings())
					}
					checkGuardRow(t, rule, row, write)
					outcomes[row.breaks] = true
				}
				if len(outcomes) != 2 {
					t.Error("the rule needs a row that breaks it and a row that does not")
				}
			})
		}
	}
}

// checkGuardRow also checks that the rule's own right, and no other, exempts from it.
func checkGuardRow(t *testing.T, rule guard.Rule, row guardRow, write guard.Write) {
	t.Helper()
	for _, rights := range [][]guard.Right{nil, {guard.RightToCreatePods}, {guard.RightToDeletePods}, {guard.RightToScale}} {
		got := guard.Policy{rule}.Check(write, rights...)
		want := row.breaks && !slices.Contains(rights, rule.Right)
		if (len(got) > 0) != want {
			t.Errorf("%s, with rights %v: got violations %v, want one: %t", row.name, rights, got, want)
		}
	}
}

func TestGuardInANamespaceThatIsOut(t *testing.T) {
	service := guarded{guardedSelector: "a=1", marks.Image: "nginx"}.service()
	for name, tc := range map[string]struct {
		namespace guarded
		want      []string
	}{
		"opted out":  {guarded{marks.Enabled: "false"}, []string{"ChoosePod"}},
		"not joined": {guarded{guardedOptIn: ""}, []string{"ChoosePod"}},
		"near miss":  {guarded{guardedOptIn: "", marks.Enabled: "True"}, []string{"ChoosePod"}},
		"joined":     {guarded{guardedOptIn: "", marks.Enabled: "true"}, []string{"ChoosePod", "TiePods"}},
	} {
		var got []string
		write := guard.ServiceWrite(nil, service, state.NewNamespace(tc.namespace.namespace()), tc.namespace.settings())
		for _, violation := range guard.Services.Check(write) {
			got = append(got, violation.Rule)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: the write breaks %v, want %v", name, got, tc.want)
		}
	}
}

func TestGuardPrefersTheNamespacesDelayToTheDefault(t *testing.T) {
	service := guarded{marks.DeletionDelayKey: "5m"}.service()
	for inherited, refused := range map[string]bool{"0": false, "5m": false, "6m": true, "invalid": true} {
		namespace := state.NewNamespace(guarded{marks.DeletionDelayKey: inherited}.namespace())
		got := guard.Services.Check(guard.ServiceWrite(nil, service, namespace, guarded{}.settings()))
		if (len(got) > 0) != refused {
			t.Errorf("under a Namespace with %q: got violations %v, want one: %t", inherited, got, refused)
		}
	}
}

func TestGuardPrefersTheNamespacesPolicyToTheDefault(t *testing.T) {
	const key = marks.CreationPolicyKey
	for _, tc := range []struct {
		namespace, flag string
		refused         bool
	}{{" ondemand", "Never", true}, {"Never", "OnDemand", false}, {"invalid", "OnDemand", false}} {
		namespace := state.NewNamespace(guarded{key: tc.namespace}.namespace())
		write := guard.ServiceWrite(guarded{key: "Never"}.service(), guarded{}.service(), namespace, guarded{guardedDefault: tc.flag}.settings())
		if got := guard.Services.Check(write); (len(got) > 0) != tc.refused {
			t.Errorf("%+v: got violations %v", tc, got)
		}
	}
}

func TestGuardReportsEveryViolationInOrder(t *testing.T) {
	service := guarded{guardedSelector: "a=1", marks.Image: "a b", marks.OriginalSelector: "a=2"}.service()
	want := []guard.Violation{
		{Rule: "ValidImage", Kind: guard.InvalidValue, Text: `servicepods.io/image: "a b" is not an image reference`},
		{Rule: "ChoosePod", Kind: guard.MissingRight, Right: guard.RightToCreatePods,
			Text: "choosing the pod of a Service with servicepods.io/image or servicepods.io/pod-template needs the right to create pods"},
		{Rule: "TiePods", Kind: guard.MissingRight, Right: guard.RightToDeletePods,
			Text: "setting the selector of a Service or opting it in, without servicepods.io/restricted, needs the right to delete pods"},
		{Rule: "TrueOriginalSelector", Kind: guard.ForgedMark,
			Text: "servicepods.io/original-selector is not the selector that servicepods last acted on"},
	}
	got := guard.Services.Check(guard.ServiceWrite(nil, service, &state.Namespace{}, &settings.Settings{}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("violations (-want +got):\n%s", diff)
	}
}
