package snapshot

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

// Snapshot is what one user could read of a cluster.
type Snapshot struct {
	// Time is when the reading began.
	Time     time.Time
	Cluster  *state.Cluster
	Settings Settings
	// Absent holds the namespaces that were asked for and do not exist.
	Absent sets.Set[string]

	planner         plan.Planner
	warn            func(format string, args ...any)
	templatesUnread sets.Set[string]
	slicesUnread    bool
	bindingsUnread  bool
	// incomplete means that some kind other than PodTemplate and RoleBinding could not be read.
	incomplete bool
	// trusted holds, for each Service whose placeholder is taken to be up to
	// date, the name that the planner would have given it.
	trusted map[state.Key]string
}

// InForce returns the settings that the plans are made under.
func (s *Snapshot) InForce() *settings.Settings { return &s.planner.Settings }

// Plan is the planner's plan, less what would only follow from something that
// the user could not read.
func (s *Snapshot) Plan(ix *state.Index, service *state.Service) plan.Plan {
	p := s.planner.Preview(ix, service)
	if s.Settings.scalingAssumed && (p.Policies.Creation == marks.OnDemand || p.Policies.Deletion == marks.ScaleDown) {
		s.warn("you may not read whether the controller scales workloads: going on as if it did. If not, pass --scale-workloads=false")
	}
	var doubted plan.Reason
	creates := true
	switch {
	case p.NoPod.Reason == plan.TemplateNotFound && s.templatesUnread.HasAny("", service.Namespace):
		s.warn("you may not list PodTemplates, so the pod of Service %s/%s is left out of account", service.Namespace, service.Name)
		doubted, p.NoPod.Text = plan.TemplateNotFound, "you may not read PodTemplate "+service.Source.Template
	case s.incomplete && p.Actions.Has(plan.Create) && service.Backed != nil && service.Backed.Reason == string(plan.WorkloadBlocked):
		// The controller sees a workload that the user may not.
		p.Pod, creates, p.NoPod = nil, false, plan.Stored(service.Backed).Why
	case p.Pod != nil && s.trusted[service.Key()] == p.Pod.Name:
		doubted, creates = plan.OutOfDate, false
	case !s.slicesUnread:
		return p
	}
	p.Actions = p.Actions.Where(func(a plan.Action) bool {
		return (creates || a.Verb != plan.Create) && (!a.Ours || a.Reason != doubted)
	})
	if service.Backed != nil && p.Backed != (plan.Backing{}) {
		p.Backed = plan.Stored(service.Backed)
	}
	return p
}

// Unattached returns the actions for what has outlived its Service: scheduled pods, workloads
// that have something of ours on them, stray placeholders and slices, and the holders.
func (s *Snapshot) Unattached(ix *state.Index, namespace string) plan.Actions {
	var all plan.Actions
	for _, key := range slices.SortedFunc(maps.Keys(s.planner.Keys(ix, namespace)), func(a, b state.Key) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
	}) {
		if key.Kind == state.KindService && ix.Service(key.Name) != nil {
			continue
		}
		// Under any settings but the controller's, every holder would seem out of date.
		trusted := key.Kind == state.KindNamespace && s.Settings.Source != FromController && len(ix.Holders()) > 0
		all = append(all, s.planner.Plan(ix, key, plan.Moment{Now: s.Time}).Actions.Where(func(a plan.Action) bool { return !trusted || a.Workload != nil })...)
	}
	return all
}

// Planner has the settings that are InForce. Its plans take no account of what the user could not read.
func (s *Snapshot) Planner() *plan.Planner { return &s.planner }

// NamespaceLeftOut is the planner's, also for a Namespace that the user may not read.
func (s *Snapshot) NamespaceLeftOut(name string, ix *state.Index) plan.Why {
	return s.planner.NamespaceLeftOut(name, cmp.Or(ix.Namespace(), &state.Namespace{}))
}

// trustPlaceholders is for when the controller's settings are unknown. A
// placeholder's name depends on its image and overrides, so under any others
// every one of them would seem out of date.
func (s *Snapshot) trustPlaceholders() {
	s.trusted = map[state.Key]string{}
	outOfDate := func(a plan.Action) bool { return a.Reason == plan.OutOfDate && a.Pod.Placeholder }
	s.Cluster.Each(func(_ string, ix *state.Index) {
		for service := range ix.Services() {
			if p := s.planner.Preview(ix, service); service.Source.Kind() == marks.Placeholder && slices.ContainsFunc(p.Actions, outOfDate) {
				s.trusted[service.Key()] = p.Pod.Name
			}
		}
	})
}

// AsEnrolled returns the Service with the marks that the controller is about to
// give it, if any. Without them, a deletion would seem to touch no pod.
func (s *Snapshot) AsEnrolled(ix *state.Index, service *state.Service) *state.Service {
	if step := s.planner.Preview(ix, service).Step; step != plan.Enroll && step != plan.Advance {
		return service
	}
	enrolled := *service
	enrolled.Marks.Finalizer = true
	if !service.Marks.HasOriginal {
		enrolled.Marks.Original, enrolled.Marks.HasOriginal = string(service.Selector), true
	}
	return &enrolled
}

// Services returns a namespace's Services by name.
func Services(ix *state.Index) []*state.Service {
	return slices.SortedFunc(ix.Services(), func(a, b *state.Service) int { return cmp.Compare(a.Name, b.Name) })
}
