package guard_test

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"

	"servicepods.io/servicepods/config"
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

func (g guarded) inNamespace() *corev1.Namespace {
	if _, outside := g[guardedOutside]; outside {
		return guarded{marks.Enabled: "false"}.namespace()
	}
	return guarded{}.namespace()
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
	namespace := &corev1.Namespace{ObjectMeta: g.service().ObjectMeta}
	namespace.Name = "shop"
	return namespace
}

// guardRow is a write by someone with no rights. Old is nil on a create.
type guardRow struct {
	name     string
	old, new guarded
	breaks   bool
}

// rule tells a validation by a part of its message. Whoever has the right, if any, is exempt.
type rule struct {
	on    subject
	says  string
	right string
}

type subject int

const (
	services subject = 1 << iota
	namespaces
	deletions
)

// A right is a list of the requests that make it up.
const (
	mayCreate = "create pods"
	mayDelete = "delete pods"
	mayScale  = "patch deployments/scale, patch statefulsets/scale"
	maySleep  = mayScale + ", patch cronjobs"
)

func having(right string) guard.Rights {
	return func(_ context.Context, a authorizationv1.ResourceAttributes) (bool, error) {
		return a.Namespace == "shop" && slices.Contains(strings.Split(right, ", "), a.Verb+" "+path.Join(a.Resource, a.Subresource)), nil
	}
}

var guardRows = func() map[rule][]guardRow {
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
	return map[rule][]guardRow{
		{services | namespaces, "creation-policy must be one of", ""}: {
			{"unknown", nil, g{creation: "Always"}, true},
			{"empty", g{}, g{creation: ""}, true},
			{"another invalid value", g{creation: "Always"}, g{creation: "always"}, true},
			{"any case, with spaces", nil, g{creation: " ifnopods\n"}, false},
			{"stored already", g{creation: "Always"}, g{creation: "Always"}, false},
			{"removed", g{creation: "Always"}, g{}, false},
		},
		{services | namespaces, "deletion-policy must be one of", ""}: {
			{"unknown", g{deletion: "All"}, g{deletion: "Some"}, true},
			{"any case", nil, g{deletion: "ALL"}, false},
			{"stored already", g{deletion: "Some"}, g{deletion: "Some"}, false},
		},
		{services | namespaces, "changing servicepods.io/deletion-policy", mayDelete}: {
			{"set", nil, g{deletion: "Unowned"}, true},
			{"narrowed, but not to Created", g{deletion: "All"}, g{deletion: "Unowned"}, true},
			{"removed", g{deletion: "Created"}, g{}, true},
			{"an empty one removed", g{deletion: ""}, g{}, true},
			{"to an invalid value", g{deletion: "Created"}, g{deletion: "Some"}, true},
			{"respelled outside ASCII", g{deletion: "É"}, g{deletion: "é"}, true},
			{"to Created", g{deletion: "All"}, g{deletion: " CREATED"}, false},
			{"respelled", g{deletion: "All"}, g{deletion: "all "}, false},
		},
		{services | namespaces, "deletion-delay must be a duration", ""}: {
			{"no unit", nil, g{delay: "10"}, true},
			{"days", g{}, g{delay: "1d"}, true},
			{"negative", g{delay: "1h"}, g{delay: "-1h"}, true},
			{"padded", nil, g{delay: " 1h30m\n"}, false},
			{"stored already", g{delay: "1d"}, g{delay: "1d"}, false},
		},
		{services | namespaces, "shortening or removing", mayDelete}: {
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
		{services | namespaces, "setting the policy OnDemand or ScaleDown", mayScale}: {
			{"created", nil, g{creation: "OnDemand"}, true},
			{"in another case, padded", g{deletion: "All"}, g{deletion: " SCALEDOWN\n"}, true},
			{"beside the other one", g{creation: "OnDemand"}, g{creation: "OnDemand", deletion: "ScaleDown"}, true},
			{"restricted, opted out and outside", nil, g{creation: "OnDemand", restricted: "true", enabled: "false", outside: ""}, true},
			{"where it is inherited anyway", g{}, g{creation: "OnDemand", guardedDefault: "OnDemand"}, true},
			{"respelled", g{creation: "OnDemand"}, g{creation: "ondemand "}, false},
			{"given up", g{creation: "OnDemand"}, g{creation: "Never"}, false},
			{"under the other key, where it is invalid", nil, g{creation: "ScaleDown"}, false},
		},
		{namespaces, "sleep-after must be a duration", ""}: {
			{"half an hour", nil, g{marks.SleepAfter: " 30m"}, false},
			{"too short", nil, g{marks.SleepAfter: "9.9s"}, true},
			{"in days", g{}, g{marks.SleepAfter: "1d"}, true},
			{"stored already", g{marks.SleepAfter: "1d"}, g{marks.SleepAfter: "1d"}, false},
		},
		{namespaces, "setting or changing servicepods.io/sleep-after", maySleep}: {
			{"set", nil, g{marks.SleepAfter: "30m"}, true},
			{"shortened", g{marks.SleepAfter: "30m"}, g{marks.SleepAfter: "10s"}, true},
			{"removed", g{marks.SleepAfter: "30m"}, g{}, false},
		},
		{services | namespaces, "removing servicepods.io/wake-ignore", mayScale}: {
			{"set", nil, g{marks.WakeIgnore: "/healthz"}, true},
			{"set to nothing, which hides the namespace's", g{}, g{marks.WakeIgnore: ""}, true},
			{"changed", g{marks.WakeIgnore: "/healthz"}, g{marks.WakeIgnore: "/up"}, true},
			{"removed", g{marks.WakeIgnore: "/healthz"}, g{}, true},
			{"left alone", g{marks.WakeIgnore: "/healthz"}, g{marks.WakeIgnore: "/healthz"}, false},
		},
		{services | namespaces, "would be inherited needs", mayScale}: {
			{"OnDemand", g{creation: "Never"}, g{guardedDefault: "OnDemand"}, true},
			{"ScaleDown", g{deletion: "Created"}, g{guardedDefault: "ScaleDown"}, true},
			{"an invalid one removed", g{creation: ""}, g{guardedDefault: "OnDemand"}, true},
			{"the other key removed", g{deletion: "Created"}, g{guardedDefault: "OnDemand"}, false},
			{"replaced", g{creation: "Never"}, g{creation: "IfNoPods", guardedDefault: "OnDemand"}, false},
			{"a milder one is inherited", g{creation: "OnDemand"}, g{}, false},
			{"created", nil, g{guardedDefault: "OnDemand"}, false},
		},
		{services, "changing the selector or the original-selector", mayScale}: {
			{"a new selector", g{deletion: "ScaleDown", selector: "a=1"}, g{deletion: "ScaleDown", selector: "a=2"}, true},
			{"a first selector", g{creation: "ondemand"}, g{creation: "ondemand", selector: "a=1"}, true},
			{"made an ExternalName", g{deletion: "ScaleDown", selector: "a=1"}, g{deletion: "ScaleDown", selector: "a=1", guardedType: "ExternalName"}, true},
			{"restricted and opted out", g{creation: "OnDemand"}, g{creation: "OnDemand", selector: "a=1", restricted: "true", enabled: "false"}, true},
			{"a false original-selector, outside", g{deletion: "ScaleDown"}, g{deletion: "ScaleDown", original: "a=1", outside: ""}, true},
			{"the change is done", g{deletion: "ScaleDown", selector: "a=2", original: "a=1"}, g{deletion: "ScaleDown", selector: "a=2", original: "a=2"}, false},
			{"with the policy given up", g{deletion: "ScaleDown", selector: "a=1"}, g{deletion: "Created", selector: "a=2"}, false},
			{"only inherited", g{selector: "a=1"}, g{selector: "a=2", guardedDefault: "ScaleDown"}, false},
		},
		{services, "restricted from a Service that has the policy", mayScale}: {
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
		{services, "must be an image reference", ""}: {
			{"with a space", nil, g{image: "a b"}, true},
			{"empty", g{}, g{image: ""}, true},
			{"padded", nil, g{image: " nginx:1.29 "}, false},
			{"beside a template", g{template: "page"}, g{template: "page", image: "nginx"}, false},
			{"stored already", g{image: "a b"}, g{image: "a b"}, false},
		},
		{services, "must be the name of a PodTemplate", ""}: {
			{"with a slash", nil, g{template: "other/page"}, true},
			{"any case", nil, g{template: "Page"}, false},
			{"stored already", g{template: "a/b"}, g{template: "a/b"}, false},
		},
		{services, "not both", ""}: {
			{"both", nil, g{image: "nginx", template: "page"}, true},
			{"the second", g{image: "nginx"}, g{image: "nginx", template: "page"}, true},
			{"one for the other", g{image: "nginx"}, g{template: "page"}, false},
			{"both stored already", g{image: "nginx", template: "page"}, g{image: "httpd", template: "page"}, false},
		},
		{services, "needs the right to create pods", mayCreate}: {
			{"an image", nil, g{image: "nginx"}, true},
			{"another template", g{template: "page"}, g{template: "other"}, true},
			{"the selector of a Service with an image", g{image: "nginx", selector: "a=1"}, g{image: "nginx", selector: "a=2"}, true},
			{"the same, with an invalid image", g{image: "a b", selector: "a=1"}, g{image: "a b", selector: "a=2"}, true},
			{"unchanged", g{image: "nginx", selector: "a=1"}, g{image: "nginx", selector: "a=1"}, false},
			{"removed, with a new selector", g{image: "nginx", selector: "a=1"}, g{selector: "a=2"}, false},
		},
		{services, "removing servicepods.io/restricted needs", mayDelete}: {
			{"removed", g{restricted: "true"}, g{}, true},
			{"set to false", g{restricted: "true"}, g{restricted: " False"}, true},
			{"while opted out", g{restricted: "true", enabled: "false"}, g{enabled: "false"}, true},
			{"beside original-selector, outside", g{restricted: "true", original: "a=1"}, g{original: "a=1", outside: ""}, true},
			{"replaced, outside", g{restricted: "true", original: "a=1"}, g{outside: ""}, false},
			{"set to what still restricts", g{restricted: "true"}, g{restricted: "no"}, false},
			{"false removed", g{restricted: "false"}, g{}, false},
		},
		{services, "setting a Service's selector or opting it in", mayDelete}: {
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
		{services, "is not the selector that servicepods last acted on", ""}: {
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
		{services, "that is not the Service's selector", mayDelete}: {
			{"an edited export", nil, g{selector: "a=2", original: "a=1", outside: ""}, true},
			{"over a stored Service", g{selector: "a=2"}, g{selector: "a=2", original: "a=1", outside: ""}, true},
			{"restricted", nil, g{selector: "a=2", original: "a=1", restricted: "true", outside: ""}, false},
			{"not edited", nil, g{selector: "a=1", original: "a=1", outside: ""}, false},
			{"where the other rule holds", nil, g{selector: "a=2", original: "a=1"}, false},
		},
		{services, "giving a restricted Service the orphan finalizer", mayDelete}: {
			{"created", nil, g{restricted: "true", finalizers: both}, true},
			{"added", g{restricted: "true"}, g{restricted: "true", finalizers: both}, true},
			{"restricted afterwards", g{finalizers: both}, g{restricted: "true", finalizers: both}, true},
			{"a new selector", g{restricted: "true", finalizers: both}, g{restricted: "true", finalizers: both, selector: "a=1"}, true},
			{"stored already", g{restricted: "true", finalizers: both}, g{restricted: "true", finalizers: both}, false},
			{"terminating", g{terminating: "", finalizers: both}, g{restricted: "true", finalizers: both}, false},
			{"unrestricted", g{}, g{finalizers: both}, false},
			{"outside", nil, g{restricted: "true", finalizers: both, outside: ""}, false},
		},
		{deletions, "orphaning a restricted Service", mayDelete}: {
			{"orphaned", nil, g{restricted: "true", terminating: "", finalizers: both}, true},
			{"deleted", nil, g{restricted: "true", terminating: "", finalizers: ours}, false},
			{"unrestricted", nil, g{terminating: "", finalizers: both}, false},
			{"outside", nil, g{restricted: "true", terminating: "", finalizers: both, outside: ""}, false},
		},
		{services, "the orphan finalizer stays", ""}: {
			{"before ours", g{terminating: "", finalizers: both}, g{finalizers: ours}, true},
			{"with ours", g{terminating: "", finalizers: both}, g{}, false},
			{"ours alone", g{terminating: "", finalizers: both}, g{finalizers: "orphan"}, false},
			{"neither", g{terminating: "", finalizers: both}, g{finalizers: both}, false},
			{"before the deletion", g{finalizers: both}, g{finalizers: ours}, false},
		},
		{namespaces, "opting a namespace back in", mayDelete}: {
			{"the label removed", g{enabled: "false"}, g{}, true},
			{"to what does not opt out", g{enabled: "false"}, g{enabled: "False"}, true},
			{"opted out", g{}, g{enabled: "false"}, false},
			{"created", nil, g{enabled: "true"}, false},
			{"the label removed under --opt-in, which may be turned off", g{enabled: "false"}, g{guardedOptIn: ""}, true},
		},
		{namespaces, "labelling an existing namespace", mayDelete}: {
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

// guards holds one for each choice of settings, since each takes a while to compile.
var guards = map[string]*guard.Guard{}

func (g guarded) guard(t *testing.T) *guard.Guard {
	s := g.settings()
	key := fmt.Sprint(s.OptIn, s.CreationPolicy, s.DeletionPolicy)
	if guards[key] == nil {
		var err error
		if guards[key], err = guard.New(s); err != nil {
			t.Fatal(err)
		}
	}
	return guards[key]
}

func (row guardRow) judge(t *testing.T, on subject, in *corev1.Namespace, may guard.Rights) (refusals []guard.Refusal) {
	var err error
	switch g := row.new.guard(t); on {
	case services:
		refusals, err = g.Service(t.Context(), row.old.service(), row.new.service(), in, may)
	case namespaces:
		refusals, err = g.Namespace(t.Context(), row.old.namespace(), row.new.namespace(), may)
	case deletions:
		refusals, err = g.Deletion(t.Context(), row.new.service(), &metav1.DeleteOptions{}, in, may)
	}
	if err != nil {
		t.Fatal(err)
	}
	return refusals
}

func says(refusals []guard.Refusal, text string) bool {
	return slices.ContainsFunc(refusals, func(r guard.Refusal) bool { return strings.Contains(r.Text, text) })
}

// It also checks that the rule's own right, and no other, exempts from it.
func TestGuardRules(t *testing.T) {
	for rule, rows := range guardRows {
		for _, on := range []subject{services, namespaces, deletions} {
			for _, right := range []string{"", mayCreate, mayDelete, mayScale, maySleep} {
				exempt := rule.right != "" && strings.Contains(right, rule.right)
				for i := 0; rule.on&on != 0 && i < len(rows); i++ {
					row := rows[i]
					if got := row.judge(t, on, row.new.inNamespace(), having(right)); says(got, rule.says) != (row.breaks && !exempt) {
						t.Errorf("%+v, on subject %d, %s, by someone who may %q: got %v", rule, on, row.name, right, got)
					}
				}
			}
		}
	}
}

func TestEachShippedRuleHasRowsOnBothSides(t *testing.T) {
	for on, manifest := range map[subject]string{services: config.GuardOfServices, namespaces: config.GuardOfNamespaces, deletions: config.GuardOfOrphaning} {
		var policy registrationv1.ValidatingAdmissionPolicy
		if err := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest)).Decode(&policy); err != nil || len(policy.Spec.Validations) == 0 {
			t.Fatalf("subject %d has no validation: %v", on, err)
		}
		for _, validation := range policy.Spec.Validations {
			outcomes := map[bool]bool{}
			for rule, rows := range guardRows {
				for i := 0; rule.on&on != 0 && strings.Contains(validation.Message, rule.says) && i < len(rows); i++ {
					outcomes[rows[i].breaks] = true
				}
			}
			if len(outcomes) != 2 {
				t.Errorf("%q needs a row that breaks it and a row that does not", validation.Message)
			}
		}
	}
}

// The odd letters are the Kelvin sign and the dotted capital I, whose lower cases are ASCII
// letters for Unicode and not for CEL.
func TestTheGuardAdmitsTheValuesThatTheControllerReads(t *testing.T) {
	for key, values := range map[string][]string{
		marks.CreationPolicyKey: {"Never", " ifnopods\n", "IfNoWorkload", "IfNoneReady", " onDEMAND", "IfNoWor\u212aload", ""},
		marks.DeletionPolicyKey: {"\u00a0CREATED", "Unowned", "scaledown\n", "all ", "\u0130", "i", ""},
		marks.DeletionDelayKey:  {"0", " 10m\n", "0.5h1\u00b5s", "99999h", "100000h", "1\u03bcs", "1d", "-1s", ""},
		marks.SleepAfter:        {"10s", " 0.5h\n", "9s1000ms", "9.999s", "0", "1d", ""},
		marks.Image:             {"nginx:1.29", " [::1]:5000/a@sha256:0\n", "two words", "", strings.Repeat("a", 512), strings.Repeat("a", 513)},
		marks.PodTemplate:       {"page", " Other.Page", "a/b", "a-.b", "\u212a", "", strings.Repeat("a", 253), strings.Repeat("a", 254)},
	} {
		for _, value := range values {
			row, on := guardRow{new: guarded{key: value}}, services
			problems := state.NewService(row.new.service()).Choices.Problems
			if key == marks.SleepAfter {
				on, problems = namespaces, state.NewNamespace(row.new.namespace()).Choices.Problems
			}
			got := row.judge(t, on, guarded{}.namespace(), having(""))
			if slices.ContainsFunc(got, func(r guard.Refusal) bool { return r.Invalid }) != (len(problems) > 0) {
				t.Errorf("%s=%q: the guard says %v, and the controller %q", key, value, got, problems)
			}
		}
	}
}

func TestWhatAServiceInheritsFromItsNamespace(t *testing.T) {
	const creation, delay, enabled = marks.CreationPolicyKey, marks.DeletionDelayKey, marks.Enabled
	type g = guarded
	selects, waits, never := g{guardedSelector: "a=1", guardedOptIn: ""}, g{delay: "5m"}, g{creation: "Never"}
	for _, tc := range []struct {
		namespace g
		guardRow
	}{
		{g{enabled: "false"}, guardRow{"opted out", nil, g{guardedSelector: "a=1"}, false}},
		{g{enabled: "false"}, guardRow{"but choosing a pod counts there too", nil, g{marks.Image: "nginx"}, true}},
		{g{}, guardRow{"not joined", nil, selects, false}},
		{g{enabled: "True"}, guardRow{"a near miss of joining", nil, selects, false}},
		{g{enabled: "true"}, guardRow{"joined", nil, selects, true}},
		{g{delay: "0"}, guardRow{"a shorter delay than the default", nil, waits, false}},
		{g{delay: "5m"}, guardRow{"the same delay", nil, waits, false}},
		{g{delay: "6m"}, guardRow{"a longer delay", nil, waits, true}},
		{g{delay: "invalid"}, guardRow{"an invalid delay", nil, waits, true}},
		{g{creation: " ondemand"}, guardRow{"a policy that scales", never, g{guardedDefault: "Never"}, true}},
		{g{marks.SleepAfter: "30m"}, guardRow{"the policy that sleep-after implies", never, g{}, true}},
		{g{creation: "Never"}, guardRow{"a milder policy than the default", never, g{guardedDefault: "OnDemand"}, false}},
		{g{creation: "invalid"}, guardRow{"an invalid policy", never, g{guardedDefault: "OnDemand"}, false}},
	} {
		if got := tc.judge(t, services, tc.namespace.namespace(), having("")); (len(got) > 0) != tc.breaks {
			t.Errorf("%s: got %v", tc.name, got)
		}
	}
}

func TestAFailureToAskForARightIsNoRefusal(t *testing.T) {
	broken := errors.New("the API server is away")
	may := func(context.Context, authorizationv1.ResourceAttributes) (bool, error) { return false, broken }
	if _, err := (guarded{}).guard(t).Service(t.Context(), nil, guarded{guardedSelector: "a=1"}.service(), guarded{}.namespace(), may); !errors.Is(err, broken) {
		t.Errorf("got %v", err)
	}
}
