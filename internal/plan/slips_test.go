package plan

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// goes is the absence of a reason to spare.
const goes Reason = ""

// Each row judges a bare pod and then a Deployment with its labels. It judges
// the pod under All too, which overrides only the first three reasons.
func TestASlipCostsNothing(t *testing.T) {
	from := func(old, next labelset.Set, options ...serviceOption) *state.Service {
		return other("web", old, append([]serviceOption{selecting(next)}, options...)...)
	}
	beside := func(labels labelset.Set) records { return records{pod(named("neighbour"), labelled(labels))} }
	stale := func(s *state.Service) { s.StaleOriginal = true }
	untimed := func(s *state.Service) { s.SelectorChanged = time.Time{} }
	const redis, before = "app=cache,env=dev", 900
	for _, tc := range []struct {
		name    string
		service *state.Service
		labels  labelset.Set
		created int64
		around  records
		want    Reason
	}{
		{"a broad selector is corrected", from("env=dev", "app=web"), redis, before, nil, Bystander},
		{"it is narrowed", from("env=dev", "app=web,env=dev"), redis, before, nil, Bystander},
		{"by other name labels", from("env=dev", "app.kubernetes.io/name=web"), "env=dev,k8s-app=cache", before, nil, Bystander},
		{"it caught several names", other("web", "env=dev", deleted), redis, before, beside("env=dev,run=web"), Bystander},
		{"one of them a workload's", from("env=dev", "env=prod"), redis, before, records{daemonSet("app=logs", "app=logs,env=dev")}, Bystander},
		{"it caught several, and is removed", from("env=dev", "", untimed), redis, 400, beside("app=web,env=dev"), Bystander},
		{"it caught one name twice", other("web", "env=dev", deleted), redis, before, beside("env=dev,run=cache"), goes},
		{"and a pod with none", other("web", "env=dev", deleted), redis, before, beside("env=dev"), goes},
		{"a lone pod behind a role", other("web", "role=db", deleted), "role=db,run=db", before, nil, goes},
		{"the role changes", from("role=db", "role=cache"), "role=db,run=db", before, nil, goes},
		{"the new selector has its name", from("env=dev", "app=cache,env=prod"), redis, before, nil, goes},
		{"it has no name", from("env=dev", "app=web"), "env=dev", before, beside(redis), goes},
		{"the selector had one of its names", other("web", "app=shop", deleted), "app=shop,app.kubernetes.io/name=cart", before, beside("app=shop"), goes},

		{"a letter is dropped", from("app=notebook", "app=notebok"), "app=notebook", before, nil, Typo},
		{"the key is mistyped", from("app=notebook", "App=notebook"), "app=notebook", before, nil, Typo},
		{"only our pod matches the typo", from("app=notebook", "app=notebok"), "app=notebook", before, records{podOf(other("web", "app=notebok"))}, Typo},
		{"a typo, and then a deletion", from("app=notebook", "app=notebok", deleted), "app=notebook", before, nil, Typo},
		{"a pod has the new spelling", from("app=notebook", "app=notebok"), "app=notebook", before, beside("app=notebok"), goes},
		{"a workload has", from("app=notebook", "app=notebok"), "app=notebook", before, records{replicaSet("app=notebok", "app=notebok")}, goes},
		{"a digit is added", from("app=nginx", "app=nginx2"), "app=nginx", before, nil, goes},
		{"a word's end changes", from("app=web-a", "app=web-b"), "app=web-a", before, nil, goes},

		{"a budget selects it", web(deleted), "app=web", before, records{budget("app=web")}, DisruptionBudget},
		{"by another label", from("app=web", "app=next"), "app=web,tier=db", before, records{budget("tier in (db)")}, DisruptionBudget},
		{"a budget of every pod", web(deleted), "app=web", before, records{budget("")}, DisruptionBudget},
		{"a budget of others", web(deleted), "app=web", before, records{budget("app=api")}, goes},

		{"the Service is in doubt", web(deleted, doubtful), "app=web", before, nil, MisspeltKey},
		{"its namespace is", from("app=web", "app=next"), "app=web", before, records{namespace(marks.Choices{Doubtful: true})}, MisspeltKey},

		{"a stale annotation", from("app=web", "app=next", stale), "app=web", before, nil, NeverSelected},
		{"and then a deletion", from("app=web", "app=next", stale, deleted), "app=web", before, nil, NeverSelected},
		{"which takes what it did select", from("app=web", "app=next", stale, deleted), "app=next", before, nil, goes},

		{"it is from the second of the change", from("app=web", "app=next"), "app=web", 1000, nil, goes},
		{"it is from the second after", from("app=web", "app=next"), "app=web", 1001, nil, CreatedLater},
		{"it came between a change and a deletion", from("app=web", "app=next", func(s *state.Service) { s.Deleted = time.Unix(2000, 0) }), "app=web", 1500, nil, CreatedLater},
		{"it is newer than a stored cutoff", from("app=web", "app=next", cutoffAt(899)), "app=web", before, nil, CreatedLater},
		{"a removed selector: it is older than the Service", from("app=web", "", untimed), "app=web", 400, nil, goes},
		{"a removed selector: it was an endpoint", from("app=web", "", untimed), "app=web", before, serving(pod())[:1], goes},
		{"a removed selector: it was none", from("app=web", "", untimed), "app=web", before, serving(pod(named("neighbour"))), CreatedLater},
	} {
		check := func(policy marks.DeletionPolicy, want Reason, subjects ...state.Record) {
			service := *tc.service
			service.Choices.Deletion = policy
			got := planAfter(downscaler, index(slices.Concat(tc.around, subjects)...), &service, past{}).Actions.Where(func(a Action) bool {
				return a.Target != Target{} && (a.Pod == subjects[0] || a.Workload == subjects[0])
			})
			if len(got) != 1 || got[0].IsWrite() != (want == goes) || want != goes && got[0].Reason != want {
				t.Errorf("%s, under %s: got %q, want %q", tc.name, policy, cmp.Or(fates(Plan{Actions: got}), spell(got)), want)
			}
		}
		unless := func(overridden ...Reason) Reason {
			if slices.Contains(overridden, tc.want) {
				return goes
			}
			return tc.want
		}
		subject := pod(labelled(tc.labels), createdAt(tc.created))
		check(marks.Unowned, tc.want, subject)
		check(marks.All, unless(Bystander, Typo, DisruptionBudget), subject)
		check(marks.ScaleDown, unless(DisruptionBudget), app(appLabelled(tc.labels), func(d *appsv1.Deployment) {
			d.Spec.Selector, d.CreationTimestamp.Time = labelSelector(string(tc.labels)), time.Unix(tc.created, 0)
		}), pod(labelled(tc.labels), owned))
	}
}

func TestDoubtSaysWhatItDoesToThePolicy(t *testing.T) {
	p := planner.Preview(index(), web(doubtful, deleting(marks.All)))
	if in := p.Policies; in.Deletion != marks.Created || in.DeletionFrom != FromDoubt || !strings.Contains(strings.Join(p.Problems, "; "), "the deletion policy is Created") {
		t.Errorf("got %+v and problems %q", in, p.Problems)
	}
}

func TestATypoIsWarnedOfAndConfirmedByBothSelectors(t *testing.T) {
	p := planner.Preview(index(pod()), web(selecting("app=wbe")))
	if !p.DeservesWarning() || !slices.Equal(p.Evidence.Selectors, []labelset.Set{"app=web", "app=wbe"}) {
		t.Errorf("deserves a warning: %t; rests on %q", p.DeservesWarning(), p.Evidence.Selectors)
	}
}
