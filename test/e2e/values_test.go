package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	product "servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/test/kit"
)

func TestPoliciesTypeCheck(t *testing.T) {
	t.Parallel()
	for _, suffix := range []string{"-services", "-orphaning", "-namespaces", "-namespace-label"} {
		var policy admissionv1.ValidatingAdmissionPolicy
		kit.Eventually(t, "the type check of "+suffix, func() error {
			must(t, env.Client.Get(t.Context(), client.ObjectKey{Name: env.Installation.Name + suffix}, &policy))
			if policy.Status.TypeChecking == nil {
				return errors.New("it has not run")
			}
			return nil
		})
		assertEqual(t, "warnings about "+policy.Name, policy.Status.TypeChecking.ExpressionWarnings, nil)
	}
}

// The guard reads values in CEL and the controller in Go. U+0130 and U+212A are
// the letters that Unicode, but not ASCII, lowers to i and k.
func TestTheGuardAndTheControllerAgreeOnValues(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	user := admin(t, ns).dryRun()
	for key, c := range map[string]struct {
		valid, invalid []string
		hint           string
	}{
		kit.CreationPolicy: {
			[]string{"Never", "IfNoWorkload", "IfNoPods", "IfNoneReady", "OnDemand", "ONDEMAND\n", "NEVER", " ifnopods ", "\tnever\r\n", "\u00a0Never\u2003", "Never\u0085"},
			[]string{"", " ", "Always", "If No Pods", "Never,IfNoPods", `"Never"`, "\u0130fNoPods", "IfNoWor\u212aload", "\u200bNever", "\ufeffNever", "All", "ScaleDown", "On Demand"},
			"Never, IfNoWorkload, IfNoPods, IfNoneReady, OnDemand",
		},
		kit.DeletionPolicy: {
			[]string{"Created", "Unowned", "ScaleDown", " scaledown", "All", "aLL", " created\n", "\u3000All"},
			[]string{"", "Everything", "A ll", "\u0410ll", "Never", "All\nCreated", "OnDemand", "\u017fcaleDown"},
			"Created, Unowned, ScaleDown, All",
		},
		kit.DeletionDelay: {
			[]string{"0", "90s", " 1h30m\n", "1.5h", "1\u00b5s", strings.Repeat("99999h", 6)},
			[]string{"", "10", "1d", "1M", "-1s", "+1s", ".5h", "1h 30m", "9999999h", "1\u03bcs"},
			"such as 90s, 10m or 24h",
		},
		kit.Image: {
			[]string{"app", "App:V1", " app.invalid:5000/a/b:1 \n", "[::1]:5000/app", "app@sha256:" + strings.Repeat("a", 64)},
			[]string{"", " ", "two words", "-app", "app\nother", "app$(HOME)", "\u00e4pp", strings.Repeat("a", 513)},
			"image reference",
		},
		kit.PodTemplate: {
			[]string{"page", " Page ", "a.b-c", strings.Repeat("a", 253)},
			[]string{"", "other/page", "page_1", "-page", "page.", "pa ge", "\u212a", strings.Repeat("a", 254)},
			"name of a PodTemplate",
		},
	} {
		check := func(value string, valid bool) {
			annotations := map[string]string{key: value}
			_, err := product.ReadSource(annotations)
			inGo := err == nil && len(product.ReadChoices(product.OnService, nil, annotations).Problems) == 0
			assertEqual(t, fmt.Sprintf("the controller takes %s=%q", key, value), inGo, valid)

			answers := []answer{user.create(kit.Service("web", "app=web", kit.Annotation(key, value)))}
			if key == kit.CreationPolicy || key == kit.DeletionPolicy || key == kit.DeletionDelay {
				patch := ns.Object()
				patch.Annotations = annotations
				answers = append(answers, user.patchObject(patch, client.MergeFrom(ns.Object())))
			}
			for _, a := range answers {
				assertEqual(t, fmt.Sprintf("the guard takes %s=%q (%v)", key, value, a.err), a.err == nil, valid)
				if a.err != nil {
					a.refused(key, c.hint)
				}
			}
		}
		for _, value := range c.valid {
			check(value, true)
		}
		for _, value := range c.invalid {
			check(value, false)
		}
	}
	user.create(kit.Service("web", "app=web", kit.Annotation(kit.Image, "app"), kit.Annotation(kit.PodTemplate, "page"))).refused("not both")
}

// A spelling that the guard took for a restriction, and the controller did not,
// would lift it.
func TestTheGuardAndTheControllerAgreeOnRestricted(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	user := editor(t, ns)
	user.create(kit.Service("web", "app=web")).accepted()
	for value, restricts := range map[string]bool{
		"true": true, "TRUE\n": true, "": true, "no": true, "0": true, "fal\u017fe": true, "\u200bfalse": true,
		"false": false, "False": false, "\tFALSE\n": false, "\u00a0false\u2028": false,
	} {
		changed := ns.Service("web")
		before := changed.DeepCopy()
		changed.Annotations[kit.Restricted] = value
		assertEqual(t, fmt.Sprintf("%q restricts, to the controller", value), product.IsSet(changed.Annotations, kit.Restricted), restricts)
		a := user.dryRun().patchObject(changed, client.MergeFrom(before))
		assertEqual(t, fmt.Sprintf("%q restricts, to the guard (%v)", value, a.err), a.err == nil, restricts)
	}
}

// beforeTheGuard makes writes as if they predated the installation's guard.
func beforeTheGuard(t *testing.T, writes func()) {
	ns := env.Namespace(t)
	set := func(action admissionv1.ValidationAction) {
		for suffix, probe := range map[string]func() answer{
			"-services": func() answer { return admin(t, ns).dryRun().create(kit.Service("probe", "", deletion("invalid"))) },
			"-namespaces": func() answer {
				return admin(t, ns).dryRun().patchObject(ns.Object(), annotate(kit.DeletionPolicy, "invalid"))
			},
		} {
			var binding admissionv1.ValidatingAdmissionPolicyBinding
			binding.Name = env.Installation.Name + suffix
			must(t, env.Client.Patch(t.Context(), &binding, merge(`{"spec":{"validationActions":[%q]}}`, action)))
			defer kit.Eventually(t, binding.Name+" to "+string(action), func() error { return differs(probe().err != nil, action == admissionv1.Deny) })
		}
	}
	defer set(admissionv1.Deny)
	set(admissionv1.Audit)
	writes()
}

func TestInvalidValuesThatGotIn(t *testing.T) {
	onService, onNamespace, unreadable := env.Namespace(t, deletion("All")), env.Namespace(t), env.Namespace(t)
	pods := map[*kit.Namespace]client.Object{}
	for _, ns := range []*kit.Namespace{onService, onNamespace, unreadable} {
		pods[ns] = kit.Pod("pod", "app=old")
		ns.Create(pods[ns])
	}
	garbled := map[string]string{"words": "not a selector!", "set": "app in (old)", "exists": "app", "negated": "app!=new", "comma": ","}
	beforeTheGuard(t, func() {
		onService.Create(kit.Service("web", "app=old", creation("Always"), deletion("Everything")),
			kit.Service("image", "app=image", kit.Annotation(kit.Image, "two words")))
		onNamespace.Annotate(onNamespace.Object(), kit.CreationPolicy, "Always")
		onNamespace.Annotate(onNamespace.Object(), kit.DeletionPolicy, "Everything")
		onNamespace.Create(kit.Service("web", "app=old"))
		for name, value := range garbled {
			unreadable.Create(kit.Service(name, "app="+name))
			admin(t, unreadable).patchStatus(name, annotate(kit.OriginalSelector, value)).accepted()
		}
	})

	for _, ns := range []*kit.Namespace{onService, onNamespace} {
		ns.AwaitEvent("web", "Warning InvalidValue", `"Always"`, "IfNoWorkload", `"Everything"`, "Unowned")
		editor(t, ns).patch("web", unrelatedWrite).accepted()
		admin(t, ns).patchObject(ns.Object(), unrelatedWrite).accepted()
		ns.SetSelector("web", "app=new")
		ns.AwaitSelector("web")
		ns.AwaitBacked("web", unbacked, "CreationDisabled")
	}
	admin(t, onService).patch("web", annotate(kit.CreationPolicy, "Sometimes")).refused(kit.CreationPolicy)
	onService.AwaitEvent("image", "Warning InvalidValue", kit.Image)
	onService.AwaitBacked("image", unbacked, "CreationDisabled")
	for name := range garbled {
		unreadable.AwaitSelector(name)
		unreadable.AwaitEvent(name, "Warning InvalidValue", kit.OriginalSelector)
	}
	for ns, pod := range pods {
		ns.AssertKept(pod)
	}
}
