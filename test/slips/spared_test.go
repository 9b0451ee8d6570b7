package slips

import (
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// A slip is a change to the Service "web", with what was there before.
type slip struct {
	// from is the old selector, and labels those of the pod or workload in question.
	from, labels string
	to           change
	// neighbour is the labels of another pod, if there is one.
	neighbour          string
	budget             bool
	service, namespace []kit.Option
	// why is empty for a change that was meant.
	why reason
}

func (s slip) prepare(t *testing.T, subject client.Object, namespace ...kit.Option) *kit.Namespace {
	ns := env.Namespace(t, append(namespace, s.namespace...)...)
	if s.budget {
		ns.Create(kit.Budget("budget", s.labels))
	}
	if s.neighbour != "" {
		ns.Create(kit.Pod("neighbour", s.neighbour))
	}
	ns.Create(subject, kit.Service("web", s.from, s.service...))
	return ns
}

func options(opts ...kit.Option) []kit.Option { return opts }

var misspeltPolicy = kit.Annotation("servicepods.io/deletion-polcy", "Created")

// doubted is the deletion of a Service that has these marks, or whose Namespace has.
func doubted(service, namespace []kit.Option) slip {
	return slip{from: "app=db", labels: "app=db", to: deleted, service: service, namespace: namespace, why: misspeltKey}
}

// slips holds what spares a pod and a workload alike.
var slips = map[string]slip{
	"a letter dropped":              {from: "app=notebook", labels: "app=notebook", to: "app=notebok", why: typo},
	"a broad selector is corrected": {from: "env=dev", labels: "env=dev,app=cache", to: "app=web", why: bystander},
	"a broad selector is deleted":   {from: "env=dev", labels: "env=dev,app=cache", neighbour: "env=dev,app=web,pod-template-hash=1", to: deleted, why: bystander},
	"a misspelt policy":             doubted(options(misspeltPolicy), nil),
}

func TestASlipSparesAPod(t *testing.T) {
	t.Parallel()
	all := map[string]slip{
		"a budget": {from: "app=db", labels: "app=db", to: deleted, budget: true, why: budgeted},
	}
	maps.Copy(all, slips)
	for name, s := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pod := kit.Pod("subject", s.labels)
			ns := s.prepare(t, pod)
			s.to.awaitPreview(t, ns, "keeps 1 "+s.why.text)
			stdin, arg := s.to.planArgs(t, ns)
			assertPlanKeeps(t, ns, pod.Name, s.why, stdin, arg)
			if s.to == deleted {
				status := statusOf(t, ns)
				status.assertKeeps(t, pod.Name, s.why)
				if policy := status.DeletionPolicy; s.why == misspeltKey && (policy.Value != "Created" || policy.From != "doubt") {
					t.Errorf("status gives the deletion policy %+v", policy)
				}
			}

			if warnings := s.to.carryOut(t, ns); s.why == typo {
				must(t, kit.Lacking(warnings, typo.text))
			}
			awaitSpared(t, ns, pod, s.why)
		})
	}
}

func TestASlipSparesAWorkload(t *testing.T) {
	t.Parallel()
	for name, s := range slips {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			worker := kit.Deployment("worker", s.labels, 1)
			ns := s.prepare(t, worker, kit.ScalesDown)
			pod := &ns.AwaitReadyPods(s.labels, 1)[0]
			s.to.awaitPreview(t, ns, s.why.text)
			stdin, arg := s.to.planArgs(t, ns)
			assertPlanKeeps(t, ns, "deployment/worker", s.why, stdin, arg)

			s.to.carryOut(t, ns)
			ns.AwaitEvent("web", "WorkloadsSpared", "Deployment worker", "("+s.why.name+")", s.why.text)
			ns.AssertCount(worker, "1")
			ns.AssertSpared(pod)
		})
	}
}

func TestOtherFormsOfEachSlip(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]slip{
		"case":                    {from: "app=notebook", labels: "app=notebook", to: "app=Notebook", why: typo},
		"punctuation":             {from: "app=note-book", labels: "app=note-book", to: "app=note_book", why: typo},
		"a typo in the key":       {from: "component=db", labels: "component=db", to: "compnent=db", why: typo},
		"a pod of kubectl run":    {from: "env=dev", labels: "env=dev,run=debug", to: "run=web", why: bystander},
		"a budget and a selector": {from: "app=db", labels: "app=db", to: "app=other", budget: true, why: budgeted},

		"enabled=False":            doubted(options(kit.Label(kit.Enabled, "False")), nil),
		"enabled as an annotation": doubted(options(kit.Annotation(kit.Enabled, "false")), nil),
		"keep on the Service":      doubted(options(kit.Annotation(kit.Keep, "true")), nil),
		"the delay as a label":     doubted(options(kit.Label(kit.DeletionDelay, "1h")), nil),
		"an unknown key":           doubted(options(kit.Annotation("servicepods.io/protect", "true")), nil),
		"a key of the Namespace":   doubted(nil, options(misspeltPolicy)),
		"doubt overrides All":      doubted(options(deletion("All"), kit.Annotation(kit.Keep, "true")), nil),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pod := kit.Pod("subject", s.labels)
			ns := s.prepare(t, pod)
			s.to.carryOut(t, ns)
			awaitSpared(t, ns, pod, s.why)
		})
	}
}

func TestWhatIsNoSlipIsScheduled(t *testing.T) {
	t.Parallel()
	all := options(deletion("All"))
	for name, s := range map[string]slip{
		"the end of a word":            {from: "app=web-a", labels: "app=web-a", to: "app=web-b"},
		"a near name that has a pod":   {from: "app=notebook", labels: "app=notebook", neighbour: "app=notebok", to: "app=notebok"},
		"a lone pod behind a role":     {from: "role=db", labels: "role=db,run=postgres", to: deleted},
		"a key that protects nothing":  {from: "app=db", labels: "app=db", to: deleted, service: options(kit.Label(kit.DeletionPolicy, "All"))},
		"a misspelt key for creation":  {from: "app=db", labels: "app=db", to: deleted, service: options(kit.Annotation("servicepods.io/creationPolicy", "Never"))},
		"All overrides a typo":         {from: "app=notebook", labels: "app=notebook", to: "app=notebok", service: all},
		"All overrides a bystander":    {from: "env=dev", labels: "env=dev,app=cache", to: "app=web", service: all},
		"All overrides a budget":       {from: "app=db", labels: "app=db", to: deleted, budget: true, service: all},
		"the application that it left": {from: "app=cache,env=dev", labels: "env=dev,app=cache", to: "app=web"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pod := kit.Pod("subject", s.labels)
			ns := s.prepare(t, pod)
			s.to.awaitPreview(t, ns, "would delete 1 pod (subject) in 1m")
			s.to.carryOut(t, ns)
			if got := scheduleOf(t, ns, pod); got.Service != "web" || got.Selector != s.from {
				t.Errorf("the schedule is %+v", got)
			}
		})
	}
}

func TestABudgetDoesNotStopAScaleDown(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown, kit.Annotation(kit.DeletionDelay, "1s"))
	web, bare := kit.Deployment("web", "app=web", 1), kit.Pod("bare", "app=web")
	ns.Create(kit.Budget("web", "app=web"), web, bare, kit.Service("web", "app=web"))
	deleted.awaitPreview(t, ns, "would scale Deployment web to zero", budgeted.text)
	deleted.carryOut(t, ns)
	ns.AwaitCount(web, "0, was 1")
	ns.AssertSpared(bare)
}

// The slip is noticed late: by then the Service has a placeholder, and has forgotten the old selector.
func TestMendingATypoBringsThePodBack(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	pod := kit.Pod("notebook", "app=notebook")
	ns.Create(pod, kit.Service("web", "app=notebook"))
	change("app=notebok").carryOut(t, ns)
	placeholder := ns.AwaitOurPod("web")

	change("app=notebook").carryOut(t, ns)
	ns.AwaitGone(placeholder)
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	ns.AssertSpared(pod)
}
