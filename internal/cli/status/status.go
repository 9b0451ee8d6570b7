// Package status shows how Services stand: whether each answers, why not, and what
// servicepods has yet to do about it.
package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// textLimit bounds what anyone with a right to write a Service or a slice chose.
const textLimit = 1024

// Report is the result of `servicepods status`. Its JSON form is a promise.
type Report struct {
	Settings   snapshot.Settings `json:"settings"`
	Namespaces []Namespace       `json:"namespaces,omitempty"`
	Services   []Service         `json:"services"`
	Ingresses  []IngressFault    `json:"ingresses,omitempty"`
	Scheduled  []ScheduledPod    `json:"scheduled"`
	ScaledDown []ScaledDown      `json:"scaledDown,omitempty"`
	Holders    []Holder          `json:"holders,omitempty"`

	scope   snapshot.Scope
	cluster *state.Cluster
}

// Service is how one Service stands.
type Service struct {
	Namespace string       `json:"namespace"`
	Name      string       `json:"name"`
	State     State        `json:"state"`
	Cause     string       `json:"cause"`
	Selector  labelset.Set `json:"selector"`
	Pending   *Pending     `json:"pending,omitempty"`
	Creation  Policy       `json:"creationPolicy"`
	Deletion  Policy       `json:"deletionPolicy"`
	Delay     Policy       `json:"deletionDelay"`
	// Backed is nil for a Service that is left out or released; Reason says which.
	Backed   *bool       `json:"backed,omitempty"`
	Reason   plan.Reason `json:"reason"`
	Message  string      `json:"message"`
	Problems []string    `json:"problems,omitempty"`
	// Serving is nil where Backed is, and Diagnosis unless Serving is false.
	Serving   *bool      `json:"serving,omitempty"`
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Probes is nil unless they were asked for.
	Probes []Probe `json:"probes,omitempty"`

	// Endpoints and Pods are nil unless the Service was asked for by name.
	Endpoints []Endpoint `json:"endpoints,omitzero"`
	Pods      []Pod      `json:"pods,omitzero"`
	// Workloads is nil unless, besides, the deletion policy is ScaleDown.
	Workloads []Workload `json:"workloads,omitzero"`

	record *state.Service
	// running are the application's pods that could answer: the ready ones, if there are any. Probe fills it in.
	running []*state.Pod
	source  string
	delayed bool
}

// Pending is a change that the controller has yet to act on.
type Pending struct {
	Step    plan.Step `json:"step"`
	Message string    `json:"message"`
}

// Policy is a policy in force, and where it was set.
type Policy struct {
	Value string      `json:"value"`
	From  plan.Origin `json:"from"`
}

// Endpoint is one address of a Service.
type Endpoint struct {
	Address string `json:"address"`
	Ports   string `json:"ports"`
	Ready   bool   `json:"ready"`
	Pod     string `json:"pod,omitempty"`
	Node    string `json:"node,omitempty"`
}

// Pod is a pod that a Service selects, has yet to give up, or was given by us.
type Pod struct {
	Name       string   `json:"name"`
	State      PodState `json:"state"`
	Owner      string   `json:"owner,omitempty"`
	CreatedFor string   `json:"createdFor,omitempty"`
	// OnDelete is nil for a pod that the Service's deletion would not concern.
	OnDelete *Fate `json:"onDelete,omitempty"`
}

// Fate is what deleting the Service would do to a pod.
type Fate struct {
	Deleted bool `json:"deleted"`
	// Delay is set if the pod is deleted only that long after the Service.
	Delay   string      `json:"delay,omitempty"`
	Reason  plan.Reason `json:"reason"`
	Message string      `json:"message"`
}

// PodState is a pod's state, as far as it matters to a Service.
type PodState string

// The states. A pod is in the first that applies.
const (
	Terminating   PodState = "Terminating"
	Finished      PodState = "Finished"
	Ready         PodState = "Ready"
	Unschedulable PodState = "Unschedulable"
	NotReady      PodState = "NotReady"
)

// Read reports on the Services in scope.
func Read(ctx context.Context, reader *snapshot.Reader, scope snapshot.Scope) (Report, error) {
	seen, err := reader.Read(ctx, scope.Namespace)
	if err != nil {
		return Report{}, err
	}
	inScope, err := reader.Filter(ctx, scope)
	if err != nil {
		return Report{}, err
	}
	report := Report{Settings: seen.Settings, Services: []Service{}, Scheduled: []ScheduledPod{}, scope: scope, cluster: seen.Cluster}
	all := map[state.Key]*state.Service{}
	seen.Cluster.Each(func(namespace string, ix *state.Index) {
		for _, service := range snapshot.Services(ix) {
			all[service.Key()] = service
			if !inScope(service.Key()) {
				continue
			}
			status := newService(seen, ix, seen.Plan(ix, service))
			if scope.Name != "" {
				status.Endpoints = endpoints(ix, service)
				deletion := seen.Plan(ix, seen.AsEnrolled(ix, service).AsDeleted(service.Orphaning))
				status.Pods, status.Workloads = pods(ix, deletion), workloads(deletion.Actions)
			}
			report.Services = append(report.Services, status)
		}
		if sleep := seen.Planner().Environment(ix).Status(seen.Time); sleep.State != "" {
			report.Namespaces = append(report.Namespaces, newNamespace(namespace, sleep))
		}
		report.Holders = append(report.Holders, holders(ix)...)
		unattached := seen.Unattached(ix, namespace).Where(plan.Action.IsAboutOthers)
		for _, pending := range unattached.With(plan.Delete) {
			pod := newScheduledPod(pending)
			if inScope(state.Key{Kind: state.KindService, Namespace: pod.Namespace, Name: pod.Service}) {
				report.Scheduled = append(report.Scheduled, pod)
			}
		}
		report.ScaledDown = append(report.ScaledDown, scaledDown(ix, unattached.With(plan.ScaleDown), inScope)...)
	})
	report.Ingresses = readIngressFaults(ctx, reader, scope, all, inScope)
	if scope.Name != "" && len(report.Services)+len(report.Scheduled)+len(report.ScaledDown) == 0 {
		var wanted string
		if len(report.Ingresses) > 0 {
			wanted = ", though Ingress " + report.Ingresses[0].Name + " names it"
		}
		return Report{}, fmt.Errorf("there is no Service %s %s%s", scope.Name, scope, wanted)
	}
	report.addEvents(ctx, reader)
	return report, ctx.Err()
}

func newService(seen *snapshot.Snapshot, ix *state.Index, p plan.Plan) Service {
	service := p.Service
	status := Service{
		Namespace: service.Namespace,
		Name:      service.Name,
		Selector:  service.Selector,
		Creation:  Policy{string(p.Policies.Creation), p.Policies.CreationFrom},
		Deletion:  Policy{string(p.Policies.Deletion), p.Policies.DeletionFrom},
		Delay:     Policy{p.Policies.Delay.String(), p.Policies.DelayFrom},
		Problems:  p.Problems,
		record:    service,
	}
	status.delayed = p.Policies.Delay > 0
	if service.Source.Kind() != marks.Placeholder {
		status.source = plan.DescribeSource(service)
	}
	if p.Step != plan.Stay {
		status.Pending = &Pending{p.Step, p.DescribeStep()}
	}
	// Only the controller knows that the API server refuses the pod.
	if (p.Actions.Has(plan.Create) || p.Holding.Wanted) && !p.Backed.Ready && service.Backed != nil && service.Backed.Reason == string(plan.CreateFailed) {
		p.Backed = plan.Stored(service.Backed)
	}
	if p.Backed != (plan.Backing{}) {
		status.Backed = &p.Backed.Ready
	}
	p.Diagnosis = seen.Diagnosis(p)
	why := cmp.Or(p.Backed.Why, p.LeftOut, plan.Why{Reason: plan.Terminating, Text: "the Service is being deleted, and servicepods has let it go"})
	status.Reason, status.Message = why.Reason, printable.Line(why.Text, textLimit)
	status.diagnose(ix, p)
	return status
}

func endpoints(ix *state.Index, service *state.Service) []Endpoint {
	all := []Endpoint{}
	for slice := range ix.Slices(service.Name) {
		for _, e := range slice.Endpoints {
			all = append(all, Endpoint{Address: e.Address, Ports: slice.Ports.String(), Ready: e.Ready, Pod: printable.Line(e.Pod, textLimit), Node: e.Node()})
		}
	}
	slices.SortFunc(all, func(a, b Endpoint) int {
		return cmp.Or(cmp.Compare(a.Pod, b.Pod), cmp.Compare(a.Address, b.Address), cmp.Compare(a.Ports, b.Ports))
	})
	// An endpoint that moves between slices is in both for a moment.
	return slices.Compact(all)
}

// pods lists a Service's pods, given the plan for its deletion.
func pods(ix *state.Index, deletion plan.Plan) []Pod {
	service := deletion.Service
	fates := map[*state.Pod]*Fate{}
	for _, pod := range slices.AppendSeq(selectedBy(ix, service.Selector), ix.CreatedFor(service.Name)) {
		fates[pod] = nil
	}
	for _, a := range deletion.Actions.OnPods().With(plan.Delete, plan.Schedule, plan.Stop, plan.Keep) {
		fates[a.Pod] = &Fate{Deleted: a.Verb != plan.Keep, Delay: delayOf(a), Reason: a.Reason, Message: a.Text}
	}
	all := []Pod{}
	for _, pod := range slices.SortedFunc(maps.Keys(fates), byName) {
		shown := Pod{Name: pod.Name, State: stateOf(pod), CreatedFor: pod.CreatedFor, OnDelete: fates[pod]}
		if pod.Owner.Exists() {
			shown.Owner = pod.Owner.String()
		}
		all = append(all, shown)
	}
	return all
}

// delayOf is empty for an action that has no delay.
func delayOf(a plan.Action) string {
	if a.Delay == 0 {
		return ""
	}
	return a.Delay.String()
}

// selectedBy returns everyone's pods that a selector selects. One may come twice.
func selectedBy(ix *state.Index, selector labelset.Set) []*state.Pod {
	return slices.AppendSeq(slices.Collect(ix.ForeignPods("", selector)), ix.CreatedPods(state.MatcherOf(selector)))
}

func byName(a, b *state.Pod) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

func stateOf(pod *state.Pod) PodState {
	switch {
	case pod.Terminating:
		return Terminating
	case pod.Finished:
		return Finished
	case pod.Ready:
		return Ready
	case pod.Unschedulable:
		return Unschedulable
	}
	return NotReady
}
