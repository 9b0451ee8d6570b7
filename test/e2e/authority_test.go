package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/kit"
)

const victimLabels = "app=victim"

// A reach is what a user with rights on Services alone has to work with: another's
// pod, in a namespace whose deletion policy is All.
type reach struct {
	t      *testing.T
	ns     *kit.Namespace
	user   requester
	up     bool // whether the webhook answers during the steps
	during func(func())
}

// expectRestricted checks a write that ties pods to a Service. In an outage on a
// cluster without MutatingAdmissionPolicy, it follows the refusal's advice.
func (r reach) expectRestricted(write func() answer, withAnnotation func() answer) {
	r.t.Helper()
	a := write()
	switch {
	case r.up:
		a.warned("restricted", "may not delete pods")
	case !hasMutatingPolicy():
		a.refused("right to delete pods", kit.Restricted+"=true", "retry")
		a = withAnnotation()
	}
	assertEqual(r.t, kit.Restricted, marksOf(a.accepted().service).Restricted, "true")
}

// expectRestrictedUpdate is expectRestricted for an update of the Service "web".
func (r reach) expectRestrictedUpdate(write func() answer) {
	r.t.Helper()
	r.expectRestricted(write, func() answer {
		r.user.patch("web", annotate(kit.Restricted, "true")).accepted()
		return write()
	})
}

// reaches are the ways to aim the Service "web" at the pod.
var reaches = map[string]func(reach){
	"create": func(r reach) {
		r.during(func() {
			r.expectRestricted(
				func() answer { return r.user.create(kit.Service("web", victimLabels)) },
				func() answer {
					return r.user.create(kit.Service("web", victimLabels, kit.Annotation(kit.Restricted, "true")))
				})
		})
	},
	"create with every mark in place": func(r reach) {
		create := func(value string) func() answer {
			s := kit.Service("web", victimLabels, kit.Annotation(kit.Restricted, value), kit.Annotation(kit.OriginalSelector, victimLabels))
			s.Finalizers = []string{kit.Finalizer}
			return func() answer { return r.user.create(s) }
		}
		r.during(func() { r.expectRestricted(create("false"), create("true")) })
	},
	"change another's selector": func(r reach) {
		r.ns.Create(kit.Service("web", "app=web"))
		r.during(func() { r.expectRestrictedUpdate(func() answer { return r.user.setSelector("web", victimLabels) }) })
	},
	"begin to select": func(r reach) {
		r.user.create(kit.Service("web", "")).accepted()
		r.during(func() { r.expectRestrictedUpdate(func() answer { return r.user.setSelector("web", victimLabels) }) })
	},
	"stop being an ExternalName": func(r reach) {
		r.user.create(externalName(kit.Service("web", victimLabels))).accepted()
		r.during(func() { r.expectRestrictedUpdate(func() answer { return r.user.patch("web", toClusterIP) }) })
	},
	"change the selector while terminating": func(r reach) {
		r.ns.Create(kit.Service("web", "app=web", held))
		r.during(func() {
			r.user.delete("web").accepted()
			r.expectRestrictedUpdate(func() answer { return r.user.setSelector("web", victimLabels) })
		})
		awaitReleased(r.t, r.ns, "web")
	},
	"change the selector once released": func(r reach) {
		r.ns.Create(kit.Service("web", "app=web", held))
		r.user.delete("web").accepted()
		awaitReleased(r.t, r.ns, "web")
		r.during(func() { r.expectRestrictedUpdate(func() answer { return r.user.setSelector("web", victimLabels) }) })
	},
	"opt out, aim, opt in": func(r reach) {
		r.ns.Create(kit.Service("web", "app=web"))
		r.during(func() {
			r.user.patch("web", optOut).accepted()
			r.user.setSelector("web", victimLabels).accepted()
			r.expectRestrictedUpdate(func() answer { return r.user.patch("web", optIn) })
		})
	},
	"opt in through the status": func(r reach) {
		r.user.create(kit.Service("web", victimLabels, optedOut)).accepted()
		r.during(func() { r.user.patchStatus("web", optIn).refused("right to delete pods") })
	},
	"shed the restriction by opting out and in": func(r reach) {
		r.user.create(kit.Service("web", victimLabels)).marked(restricted(victimLabels))
		r.user.patch("web", optOut).accepted()
		awaitReleased(r.t, r.ns, "web")
		r.during(func() {
			if a := r.user.patch("web", optIn); a.err == nil {
				assertEqual(r.t, kit.Restricted, marksOf(a.service).Restricted, "true")
			} else {
				r.expectRestrictedUpdate(func() answer { return r.user.patch("web", optIn) })
			}
		})
	},
	"remove the restriction": func(r reach) {
		r.user.create(kit.Service("web", victimLabels)).marked(restricted(victimLabels))
		r.during(func() {
			for _, write := range []writer{r.user.patch, r.user.patchStatus} {
				write("web", unannotate(kit.Restricted)).refused(kit.Restricted, "right to delete pods")
				write("web", annotate(kit.Restricted, " False")).refused(kit.Restricted, "right to delete pods")
				write("web", annotate(kit.Restricted, "no")).accepted() // which still restricts
			}
		})
	},
	"remove the restriction while opted out": func(r reach) {
		r.user.create(kit.Service("web", victimLabels, optedOut, kit.Annotation(kit.Restricted, "true"))).accepted()
		r.during(func() {
			both := merge(`{"metadata":{"labels":null,"annotations":null}}`)
			if a := r.user.patch("web", both); a.err == nil {
				assertEqual(r.t, kit.Restricted, marksOf(a.service).Restricted, "true")
			}
			if a := r.user.patchStatus("web", both); a.err == nil {
				r.t.Error("a write to the status opted the Service in and left it unrestricted")
			}
		})
	},
	"replace without the marks": func(r reach) {
		r.user.create(kit.Service("web", victimLabels)).marked(restricted(victimLabels))
		r.during(func() {
			for _, selector := range []string{victimLabels, victimLabels + ",more=labels"} {
				a := r.user.replace(kit.Service("web", selector))
				if !r.up && !hasMutatingPolicy() {
					a.refused(kit.Restricted)
					continue
				}
				assertEqual(r.t, kit.Restricted, marksOf(a.accepted().service).Restricted, "true")
			}
		})
	},
	"forge the original selector": func(r reach) {
		r.ns.Create(kit.Service("web", "app=web"))
		r.during(func() {
			forged := annotate(kit.OriginalSelector, victimLabels)
			r.user.patchStatus("web", forged).refused(kit.OriginalSelector)
			if a := r.user.patch("web", forged); r.up {
				a.marked(enrolled("app=web"))
			} else {
				a.refused(kit.OriginalSelector)
			}
		})
	},
	"forge it in two steps": func(r reach) {
		r.ns.Create(kit.Service("web", ""))
		r.during(func() {
			r.user.patchStatus("web", unannotate(kit.OriginalSelector)).accepted()
			r.user.patchStatus("web", annotate(kit.OriginalSelector, victimLabels)).refused(kit.OriginalSelector)
		})
	},
	"forge a wider one": func(r reach) {
		r.ns.Create(kit.Service("web", victimLabels+",tier=front"))
		r.during(func() {
			for _, wider := range []string{victimLabels, victimLabels + "," + victimLabels, "app", "tier!=front"} {
				r.user.patchStatus("web", annotate(kit.OriginalSelector, wider)).refused(kit.OriginalSelector)
			}
		})
	},
	"forge it on create": func(r reach) {
		r.during(func() {
			s := kit.Service("web", "", kit.Annotation(kit.OriginalSelector, victimLabels))
			s.Finalizers = []string{kit.Finalizer}
			if a := r.user.create(s); r.up {
				assertEqual(r.t, kit.OriginalSelector, marksOf(a.accepted().service).Original, "")
			} else {
				a.refused("servicepods.io/")
				r.user.create(kit.Service("web", "")).accepted()
			}
		})
	},
	"leave it behind while opted out": func(r reach) {
		r.during(func() {
			s := kit.Service("web", victimLabels, optedOut, kit.Annotation(kit.OriginalSelector, victimLabels))
			r.user.create(s).accepted()
			r.user.patch("web", merge(`{"spec":{"selector":null}}`)).accepted()
			// With no selector, only the annotation could tie the pod to the Service.
			if a := r.user.patch("web", optIn); a.err == nil {
				if m := marksOf(a.service); m.Original != "" && m.Restricted == "" {
					r.t.Errorf("opted in with marks %+v", m)
				}
			}
		})
	},
	"widen the policy": func(r reach) {
		r.ns.Create(kit.Service("web", victimLabels, deletion("Created")))
		r.during(func() {
			for _, write := range []writer{r.user.patch, r.user.patchStatus} {
				write("web", annotate(kit.DeletionPolicy, "Unowned")).refused(kit.DeletionPolicy, "right to delete pods")
				write("web", unannotate(kit.DeletionPolicy)).refused(kit.DeletionPolicy, "right to delete pods")
				write("web", annotate(kit.DeletionPolicy, " CREATED")).accepted()
			}
			r.user.create(kit.Service("other", "", optedOut, deletion("All"))).refused(kit.DeletionPolicy, "right to delete pods")
		})
	},
}

// reachScenarios end every reach with the deletion of the Service.
func reachScenarios(up bool) map[string]scenario {
	scenarios := map[string]scenario{}
	for name, try := range reaches {
		scenarios[name] = func(t *testing.T, ns *kit.Namespace, during func(func())) {
			ns.Annotate(ns.Object(), kit.DeletionPolicy, "All")
			victim := kit.Pod("victim", victimLabels)
			ns.Create(victim)
			user := editor(t, ns)
			try(reach{t, ns, user, up, during})
			if !up {
				ns.Settle() // so that a Service written in the outage is enrolled
			}
			assertOutOfReach(t, ns, user, victim)
		}
	}
	return scenarios
}

func assertOutOfReach(t *testing.T, ns *kit.Namespace, user requester, victim *corev1.Pod) {
	t.Helper()
	if ns.Service("web").DeletionTimestamp == nil {
		user.delete("web").accepted()
		ns.AwaitGone(named("web"))
	}
	ns.AssertKept(victim)
}

func TestServiceRightsReachNoPodWhileUp(t *testing.T) {
	t.Parallel()
	whileUp(t, reachScenarios(true))
}

func TestServiceRightsReachNoPodWhileDown(t *testing.T) { whileDown(t, reachScenarios(false)) }
