package plan

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// Deletable is someone else's pod that would go with its Services.
type Deletable struct {
	Pod *state.Pod
	// Services names every living Service that selects the pod. All have to go.
	Services []string
	// DeletedBy names those of them that delete or schedule the pod if they go last.
	DeletedBy []string
	// Delay is the shortest deletion delay among DeletedBy.
	Delay time.Duration
}

// proposedDeletion is an enrolled Service as its deletion would leave it.
type proposedDeletion struct {
	service  *state.Service
	policies Policies
}

// Deletables returns, by name, the unfinished pods that deleting Services would
// delete or schedule. A Service that has yet to be enrolled counts as enrolled.
//
// It goes pod by pod. A plan for each Service would name every other Service that
// shares its selector, which takes time by the square of their number.
func (p *Planner) Deletables(ix *state.Index) []Deletable {
	deletions, selectors := map[string]proposedDeletion{}, sets.New[labelset.Set]()
	for service := range ix.Services() {
		if service.Selector != "" && !service.Terminating() && p.leftOut(ix, service) == (Why{}) {
			deletions[service.Name] = proposedDeletion{service.AsDeleted(false), p.policies(ix, service)}
			selectors.Insert(service.Selector)
		}
	}
	pods := sets.New[*state.Pod]()
	for selector := range selectors {
		pods.Insert(slices.Collect(ix.ForeignPods("", selector))...)
	}
	var all []Deletable
	for pod := range pods {
		if pod.Finished || pod.Terminating {
			continue
		}
		if d := judgeDeletable(ix, deletions, pod); len(d.DeletedBy) > 0 {
			all = append(all, d)
		}
	}
	slices.SortFunc(all, func(a, b Deletable) int { return cmp.Compare(a.Pod.Name, b.Pod.Name) })
	return all
}

func judgeDeletable(ix *state.Index, deletions map[string]proposedDeletion, pod *state.Pod) Deletable {
	d, noOtherServices := Deletable{Pod: pod}, &state.Index{}
	for service := range ix.ServicesSelecting(pod.Labels) {
		if service.Terminating() {
			continue
		}
		d.Services = append(d.Services, service.Name)
		deletion, enrolled := deletions[service.Name]
		if !enrolled || !pod.ForeignTo(service.Name) || spare(noOtherServices, deletion.service, deletion.policies, pod) != (Why{}) {
			continue
		}
		if len(d.DeletedBy) == 0 || deletion.policies.Delay < d.Delay {
			d.Delay = deletion.policies.Delay
		}
		d.DeletedBy = append(d.DeletedBy, service.Name)
	}
	slices.Sort(d.Services)
	slices.Sort(d.DeletedBy)
	return d
}
