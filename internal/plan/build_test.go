package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// These build the rows of the tables. Unless a row says otherwise, the Service is
// an enrolled "web" that selects app=web, and a pod has that label and no owner.

var (
	shipped = &Planner{Settings: settings.Default()}
	// planner has no deletion delay, so that most rows can say "delete".
	planner = undelayed(func(*settings.Settings) {})
	// deletion is when a Service is deleted or its selector changes, and the time of a plan.
	deletion = time.Unix(1000, 0)
)

func undelayed(change func(*settings.Settings)) *Planner {
	p := &Planner{Settings: settings.Default()}
	p.Settings.DeletionDelay = 0
	change(&p.Settings)
	return p
}

// past is what the reconciler remembers: the refusals of a creation and of any
// other write to a pod, and for how long the records have been as they are.
type past struct {
	create, remove string
	lasted         time.Duration
}

func (p past) moment() Moment {
	return Moment{Now: deletion, Holders: Holders{Refusal: p.create}, Refusal: func(a Action) string {
		if a.Verb == Create {
			return p.create
		}
		return p.remove
	}}
}

// planAfter stores a Service, and plans for it as the reconciler would.
func planAfter(p *Planner, ix *state.Index, service *state.Service, before past) Plan {
	ix.Put(service)
	first, now := before.moment(), before.moment()
	first.Now = now.Now.Add(-before.lasted)
	now.Facts = p.Plan(ix, service.Key(), first).Facts
	return p.Plan(ix, service.Key(), now)
}

// unattached returns the actions of the pods and workloads that have a plan of their own.
func unattached(p *Planner, ix *state.Index) Actions {
	var all Actions
	for key := range p.Keys(ix, "shop") {
		if key.Kind != state.KindService {
			all = append(all, p.Plan(ix, key, past{}.moment()).Actions...)
		}
	}
	return all.Sorted()
}

type records = []state.Record

func index(all ...state.Record) *state.Index {
	ix := &state.Index{}
	for _, record := range all {
		ix.Put(record)
	}
	return ix
}

type serviceOption func(*state.Service)

func web(options ...serviceOption) *state.Service { return other("web", "app=web", options...) }

func other(name string, selector labelset.Set, options ...serviceOption) *state.Service {
	s := &state.Service{
		Namespace: "shop", Name: name, UID: types.UID("uid-" + name), ResourceVersion: "100", Created: time.Unix(500, 0), Selector: selector,
		Marks: marks.Marks{Finalizer: true, Original: string(selector), HasOriginal: true},
		Ports: []state.Port{{Protocol: corev1.ProtocolTCP, Port: 8080, Target: intstr.FromInt32(8080)}},
	}
	for _, option := range options {
		option(s)
	}
	return s
}

func deleted(s *state.Service)    { s.Deleted = deletion }
func orphaning(s *state.Service)  { s.Deleted, s.Orphaning = deletion, true }
func restricted(s *state.Service) { s.Marks.Restricted = true }
func optedOut(s *state.Service)   { s.Choices.OptedOut = true }
func doubtful(s *state.Service)   { s.Choices.Doubtful = true }
func unmarked(s *state.Service)   { s.Marks = marks.Marks{} }
func withImage(s *state.Service)  { s.Source.Image = "web:1" }
func withPage(s *state.Service)   { s.Source.Template = "page" }

func swept(s *state.Service) { s.Swept = s.Marks.Original }

func selecting(selector labelset.Set) serviceOption {
	return func(s *state.Service) { s.Selector, s.SelectorChanged = selector, deletion }
}

func deleting(policy marks.DeletionPolicy) serviceOption {
	return func(s *state.Service) { s.Choices.Deletion = policy }
}

func creating(policy marks.CreationPolicy) serviceOption {
	return func(s *state.Service) { s.Choices.Creation = policy }
}

func cutoffAt(second int64) serviceOption {
	return func(s *state.Service) { s.Marks.Cutoff = time.Unix(second, 0).UTC().Format(time.RFC3339) }
}

// twins returns Services with web's selector that are younger than web.
func twins(n int, options ...serviceOption) records {
	var all records
	for i := range n {
		twin := other(fmt.Sprint("twin-", i), "app=web", options...)
		twin.Created = time.Unix(int64(600+i), 0)
		all = append(all, twin)
	}
	return all
}

type podOption func(*state.Pod)

func pod(options ...podOption) *state.Pod {
	p := &state.Pod{Namespace: "shop", Name: "pod", UID: "uid-pod", Labels: "app=web", Created: 900}
	for _, option := range options {
		option(p)
	}
	return p
}

func owned(p *state.Pod)         { p.Owner = state.NewOwner("ReplicaSet", "web-7d9", "") }
func ownerless(p *state.Pod)     { p.Owner = state.Owner{} }
func kept(p *state.Pod)          { p.Keep = marks.OurKeep }
func ready(p *state.Pod)         { p.Ready = true }
func finished(p *state.Pod)      { p.Finished = true }
func terminating(p *state.Pod)   { p.Terminating = true }
func unschedulable(p *state.Pod) { p.Unschedulable = true }

func named(name string) podOption            { return func(p *state.Pod) { p.Name = name } }
func labelled(labels labelset.Set) podOption { return func(p *state.Pod) { p.Labels = labels } }
func createdAt(second int64) podOption {
	return func(p *state.Pod) { p.Created = state.Second(second) }
}

// podOf returns the pod that the Service would get in an empty namespace.
func podOf(service *state.Service, options ...podOption) *state.Pod {
	ours := func(p *state.Pod) {
		p.Name, p.Labels = planner.Preview(index(), service).Pod.Name, service.Selector
		p.CreatedFor, p.Placeholder = service.Name, service.Source.Kind() == marks.Placeholder
		p.Owner = state.NewOwner("Service", service.Name, service.UID)
	}
	return pod(append([]podOption{ours}, options...)...)
}

func inShop(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "shop", Name: name} }

func podsWith(labels labelset.Set) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels.Map()}}
}

func labelSelector(text string) *metav1.LabelSelector {
	selector, err := metav1.ParseToLabelSelector(text)
	if err != nil {
		panic(err)
	}
	return selector
}

func replicaSet(selector string, template labelset.Set) state.Record {
	return state.NewRecord(&appsv1.ReplicaSet{ObjectMeta: inShop("rs"), Spec: appsv1.ReplicaSetSpec{Selector: labelSelector(selector), Template: podsWith(template)}})
}

func statefulSet(selector string, template labelset.Set) state.Record {
	return state.NewRecord(&appsv1.StatefulSet{ObjectMeta: inShop("my-db"), Spec: appsv1.StatefulSetSpec{Selector: labelSelector(selector), Template: podsWith(template)}})
}

func daemonSet(selector string, template labelset.Set) state.Record {
	return state.NewRecord(&appsv1.DaemonSet{ObjectMeta: inShop("ds"), Spec: appsv1.DaemonSetSpec{Selector: labelSelector(selector), Template: podsWith(template)}})
}

func budget(selector string) state.Record {
	return state.NewRecord(&policyv1.PodDisruptionBudget{ObjectMeta: inShop("budget"), Spec: policyv1.PodDisruptionBudgetSpec{Selector: labelSelector(selector)}})
}

func page(labels labelset.Set) *state.Template {
	return &state.Template{Namespace: "shop", Name: "page", Labels: labels}
}

func namespace(choices marks.Choices) *state.Namespace {
	return &state.Namespace{Name: "shop", Choices: choices}
}

func externalSlice(isReady bool) *state.Slice {
	return &state.Slice{Name: "external", Service: "web", External: true, Endpoints: []state.Endpoint{{Address: "192.0.2.1", Ready: isReady}}}
}

// serving returns the pods, and a slice in which they are web's ready endpoints.
func serving(pods ...*state.Pod) records {
	slice := &state.Slice{Name: "web-1", Service: "web"}
	all := records{slice}
	for _, p := range pods {
		all, slice.Endpoints = append(all, p), append(slice.Endpoints, state.Endpoint{Address: "10.0.0.1", Pod: p.Name, Ready: true})
	}
	return all
}

// fates spells what a plan does to pods: "delete ServiceDeleted, spare Keep".
func fates(p Plan) string {
	words := map[Verb]string{Delete: "delete", Schedule: "schedule", Cancel: "cancel", Keep: "spare"}
	var texts []string
	for _, a := range p.Actions.OnPods().With(Delete, Schedule, Cancel, Keep) {
		texts = append(texts, words[a.Outcome()]+" "+string(a.Reason))
	}
	return strings.Join(texts, ", ")
}

// marksAfter returns the marks that a plan leaves its Service with.
func marksAfter(p Plan) marks.Marks {
	if writes := p.Actions.With(Mark); len(writes) > 0 {
		return writes[0].Marks
	}
	return p.Service.Marks
}

// spellKeys gives a Service by its name, and all else as kubectl does: "pod/web-1 web".
func spellKeys(keys sets.Set[state.Key]) string {
	var names []string
	for key := range keys {
		names = append(names, strings.TrimPrefix(key.Kind.ForKubectl(key.Name), "service/"))
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}
