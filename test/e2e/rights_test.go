package e2e

import (
	"strings"
	"testing"

	"servicepods.io/servicepods/test/kit"
)

func delay(duration string) kit.Option { return kit.Annotation(kit.DeletionDelay, duration) }

// rightsScenarios show what each right over pods allows, and that work that needs none goes through.
func rightsScenarios(up bool) map[string]scenario {
	return map[string]scenario{
		"ordinary writes": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := editor(t, ns)
			ns.Create(kit.Service("web", "app=web", deletion("All"), kit.Annotation(kit.Image, "app.invalid/app:1")))
			during(func() {
				user.patch("web", unrelatedWrite).marked(enrolled("app=web")).silent()
				user.patch("web", merge(`{"spec":{"type":"NodePort","ports":[{"port":81}]}}`)).marked(enrolled("app=web"))
				user.patchStatus("web", unrelatedWrite).accepted()
				user.patch("web", annotate(kit.CreationPolicy, "IfNoPods")).accepted()
				user.patch("web", annotate(kit.DeletionPolicy, "Created")).accepted()
				user.patch("web", unannotate(kit.Image)).accepted()
				user.create(kit.Service("selects-nothing", "")).marked(marks{}).silent()
				user.create(kit.Service("opted-out", "app=web", optedOut)).marked(marks{}).silent()
			})
		},
		"blue-green": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := editor(t, ns)
			blue, green := deploy(ns, "blue", "colour=blue"), deploy(ns, "green", "colour=green")
			user.create(kit.Service("web", "colour=blue")).marked(restricted("colour=blue"))
			during(func() {
				for _, selector := range []string{"colour=green", "colour=blue", "colour=green"} {
					user.setSelector("web", selector).accepted()
				}
			})
			ns.AwaitSelector("web")
			awaitEndpoints(t, ns, "web", green.Name)
			ns.AssertKept(blue, green)
		},
		"a restricted Service deletes our pods": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := editor(t, ns)
			user.create(kit.Service("web", "app=old")).marked(restricted("app=old"))
			old := ns.AwaitOurPod("web")
			during(func() { user.setSelector("web", "app=new").accepted() })
			ns.AwaitGone(old)
			ns.AwaitOurPod("web")
			assertEqual(t, "marks", marksOf(ns.AwaitSelector("web")), restricted("app=new"))
		},
		"deleting is enough": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := editor(t, ns)
			a, _, _ := threePods(ns)
			during(func() { user.delete("web").accepted() })
			ns.AwaitGone(named("web"), a)
		},
		"the right to delete pods": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			deleter := editor(t, ns, "delete")
			pod := kit.Pod("pod", "app=web")
			ns.Create(pod)
			editor(t, ns).create(kit.Service("web", "app=web")).marked(restricted("app=web"))
			during(func() {
				assertEqual(t, kit.Restricted, marksOf(deleter.create(kit.Service("own", "app=own")).accepted().service).Restricted, "")
				deleter.patch("web", annotate(kit.DeletionPolicy, "All")).marked(restricted("app=web"))
				deleter.patch("web", unannotate(kit.Restricted)).marked(enrolled("app=web"))
				deleter.delete("web").accepted()
			})
			ns.AwaitGone(pod)
		},
		"the right in another namespace": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := ns.User("neighbour", kit.Rule("services"))
			must(t, env.Grant(t.Context(), user.Name, env.Namespace(t).Name, kit.Rule("pods")))
			during(func() {
				as(t, ns, user).create(kit.Service("web", "", deletion("All"))).refused("right to delete pods")
			})
		},
		"the right to create pods": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			deleter, creator := editor(t, ns, "delete"), editor(t, ns, "create", "delete")
			ns.Create(kit.Service("plain", "app=plain"), kit.Service("image", "app=image", kit.Annotation(kit.Image, "app.invalid/app:1")),
				kit.Service("template", "app=template", kit.Annotation(kit.PodTemplate, "page")))
			during(func() {
				const missing = "right to create pods"
				for _, key := range []string{kit.Image, kit.PodTemplate} {
					deleter.create(kit.Service("new", "app=new", kit.Annotation(key, "mine"))).refused(missing)
					deleter.create(kit.Service("new", "", optedOut, kit.Annotation(key, "mine"))).refused(missing)
					deleter.patch("plain", annotate(key, "mine")).refused(missing)
					deleter.patchStatus("plain", annotate(key, "mine")).refused(missing)
					creator.dryRun().patch("plain", annotate(key, "mine")).accepted()
				}
				deleter.patch("image", annotate(kit.Image, "mine")).refused(missing)
				for _, service := range []string{"image", "template"} {
					deleter.setSelector(service, "app=other").refused(missing)
					creator.setSelector(service, "app=next-"+service).accepted()
				}
			})
		},
		"a rollout controller and a Service with an image": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			rollouts, granted := editor(t, ns), editor(t, ns, "create")
			ns.Create(kit.Service("web", "app=web", kit.Annotation(kit.Image, "app.invalid/app:1"), kit.Annotation(kit.Restricted, "true")))
			during(func() {
				promote := merge(`{"spec":{"selector":{"rollouts-pod-template-hash":"7d9f8c"}}}`)
				rollouts.patch("web", promote).refused(kit.Image, "right to create pods")
				granted.patch("web", promote).accepted()
			})
		},
		"a controller replaces the annotations whole": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			flagger := editor(t, ns)
			flagger.create(kit.Service("web", "app=web")).marked(restricted("app=web"))
			during(func() {
				own := kit.Annotation("example.com/managed", "true")
				a := flagger.replace(kit.Service("web", "app=web", own))
				if !up && !hasMutatingPolicy() {
					a.refused(kit.Restricted, "right to delete pods")
					a = flagger.replace(kit.Service("web", "app=web", own, kit.Annotation(kit.Restricted, "true")))
				}
				assertEqual(t, kit.Restricted, marksOf(a.accepted().service).Restricted, "true")
			})
		},
		"the deletion delay": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user, deleter := editor(t, ns), editor(t, ns, "delete")
			tenant := as(t, ns, ns.User("tenant", kit.Rule("namespaces")))
			ns.Annotate(ns.Object(), kit.DeletionDelay, "1h")
			ns.Create(kit.Service("web", "app=web"))
			const missing = "right to delete pods"
			kit.Eventually(t, "the guard to see the Namespace's delay", func() error {
				return differs(user.dryRun().patch("web", annotate(kit.DeletionDelay, "59m")).err != nil, true)
			})
			during(func() {
				user.patchStatus("web", annotate(kit.DeletionDelay, "59m")).refused(kit.DeletionDelay, missing)
				user.patch("web", annotate(kit.DeletionDelay, "60m")).accepted()
				user.patch("web", annotate(kit.DeletionDelay, "2h")).accepted()
				for _, write := range []writer{user.patch, user.patchStatus} {
					write("web", annotate(kit.DeletionDelay, "90m")).refused(kit.DeletionDelay, missing)
					write("web", unannotate(kit.DeletionDelay)).refused(kit.DeletionDelay, missing)
					write("web", annotate(kit.DeletionDelay, "2d")).refused(kit.DeletionDelay, "such as 90s")
				}
				deleter.patch("web", annotate(kit.DeletionDelay, "0")).accepted()
				deleter.patch("web", unannotate(kit.DeletionDelay)).accepted()

				tenant.patchObject(ns.Object(), annotate(kit.DeletionDelay, "1m")).refused(kit.DeletionDelay, missing)
				tenant.patchObject(ns.Object(), unannotate(kit.DeletionDelay)).refused(kit.DeletionDelay, missing)
				tenant.patchObject(ns.Object(), annotate(kit.DeletionDelay, "24h")).accepted()
			})
		},
		"a stale original selector": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			a, b, _ := threePods(ns)
			during(func() {
				stale := kit.Annotation(kit.OriginalSelector, "app=b")
				replaced, created := admin(t, ns).replace(kit.Service("web", "app=a", stale)), admin(t, ns).create(kit.Service("copy", "app=c", stale))
				if up {
					replaced.marked(enrolled("app=a"))
					created.marked(enrolled("app=c"))
				} else {
					replaced.refused(kit.OriginalSelector, "retry")
					created.refused(kit.OriginalSelector, "retry")
				}
			})
			ns.Settle()
			ns.AssertKept(a, b)
		},
		"Namespace": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := ns.User("tenant", kit.Rule("namespaces"), kit.Rule("namespaces/status"))
			tenant := as(t, ns, user)
			during(func() {
				const missing = "right to delete pods"
				tenant.patchObject(ns.Object(), annotate(kit.DeletionPolicy, "All")).refused(kit.DeletionPolicy, missing)
				answer{t: t, err: user.Client.Status().Patch(t.Context(), ns.Object(), annotate(kit.DeletionPolicy, "All"))}.refused(missing)
				tenant.patchObject(ns.Object(), annotate(kit.DeletionPolicy, "Created")).accepted()
				tenant.patchObject(ns.Object(), unannotate(kit.DeletionPolicy)).refused(missing)
				tenant.patchObject(ns.Object(), annotate(kit.CreationPolicy, "IfNoPods")).accepted()
				tenant.patchObject(ns.Object(), optOut).silent()
				tenant.patchObject(ns.Object(), unrelatedWrite).accepted()
				tenant.patchObject(ns.Object(), optIn).refused(missing)
				tenant.patchObject(ns.Object(), merge(`{"metadata":{"labels":{%q:"False"}}}`, kit.Enabled)).refused(missing)
				admin(t, ns).patchObject(ns.Object(), optIn).accepted()
			})
		},
	}
}

func TestRightsWhileUp(t *testing.T) {
	t.Parallel()
	whileUp(t, rightsScenarios(true))
}

func TestRightsWhileDown(t *testing.T) { whileDown(t, rightsScenarios(false)) }

// The administrator's replace has no say on the selector that it retires.
func TestAnAdministratorsReplaceKeepsTheRestriction(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	victim := kit.Pod("victim", victimLabels)
	ns.Create(victim)
	editor(t, ns).create(kit.Service("web", victimLabels)).accepted()

	out := ns.Kubectl(manifest("web"), "replace", "-o=json", "-f", "-")
	assertEqual(t, "marks", marksOf(printed(t, out.Stdout)), restricted(victimLabels))
	ns.AwaitSelector("web")
	ns.AssertKept(victim)
	ns.AwaitEvent("web", "PodsSpared", "Restricted")
	for _, event := range ns.Events("web") {
		if event.Reason == "PodsSpared" && (event.Related != nil || strings.Contains(event.Note, victim.Name)) {
			t.Errorf("the Service's author can learn the pod's name from %q, about %v", event.Note, event.Related)
		}
	}
}

func TestARestrictionOutlastsTheNamespacesOptOut(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	user, victim := editor(t, ns), kit.Pod("victim", victimLabels)
	ns.Create(victim)
	user.create(kit.Service("web", victimLabels)).marked(restricted(victimLabels))
	admin(t, ns).patchObject(ns.Object(), optOut).accepted()
	awaitReleased(t, ns, "web")
	admin(t, ns).patchObject(ns.Object(), optIn).accepted()
	ns.AwaitSelector("web")
	assertOutOfReach(t, ns, user, victim)
}

// Opting a namespace in is like installing: the authors of its Services are
// unknown, so none is restricted. docs/security.md states that limit.
func TestRestrictingByHandBeforeOptingANamespaceIn(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, optedOut)
	user, victim := editor(t, ns), kit.Pod("victim", victimLabels)
	ns.Create(victim)
	user.create(kit.Service("web", victimLabels)).marked(marks{})
	user.create(kit.Service("overlooked", "app=other")).marked(marks{})

	ns.Annotate(named("web"), kit.Restricted, "true")
	ns.Settle()
	admin(t, ns).patchObject(ns.Object(), optIn).accepted()

	assertEqual(t, "marks", marksOf(ns.AwaitSelector("overlooked")), enrolled("app=other"))
	assertEqual(t, "marks", marksOf(ns.AwaitSelector("web")), restricted(victimLabels))
	user.patch("web", unannotate(kit.Restricted)).refused("right to delete pods")
	assertOutOfReach(t, ns, user, victim)
}
