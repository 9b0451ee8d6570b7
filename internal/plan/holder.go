package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/state"
)

// longestRetirement is how long a holder that another has replaced may go on relaying.
const longestRetirement = 24 * time.Hour

// forHolders is the plan of the Namespace's own key: which holders it has.
func (p *Planner) forHolders(ix *state.Index, at Moment) Plan {
	plan := Plan{at: at}
	needed, awaited := 0, false
	for service := range ix.Services() {
		if p.isHeld(ix, service) {
			plan.Sleep.State = Awake
			needed, awaited = 1, awaited || !Stored(service.Backed).Ready
		}
	}
	for _, number := range p.holderNumbers(ix) {
		needed = max(needed, number+1)
	}
	yields := p.reasonToYield(ix)
	if yields != (Why{}) {
		needed = 0
	}
	for number := range needed {
		p.keepHolder(ix, &plan, number, awaited)
	}
	for _, pod := range ix.Holders() {
		if pod.Holder().Number >= needed && !pod.Terminating {
			plan.add(withdraw(pod, cmp.Or(yields, Why{NotNeeded, "no Service under OnDemand needs it"})))
		}
	}
	return plan
}

// keepHolder sees to one holder of this number that is up to date. The one that it replaces
// stays in use until that is ready, and then until its last connection has ended.
func (p *Planner) keepHolder(ix *state.Index, plan *Plan, number int, awaited bool) {
	wanted := podspec.Holder(namespaceOf(ix), number, &p.Settings)
	stem, pods := wanted.Name, holdersOf(ix, number)
	isCurrent := func(pod *state.Pod) bool { return strings.HasPrefix(pod.Name, stem) && !isRetired(pod) }
	// A watch can show that an evicted holder has gone before it shows the successor, which then gets a twin.
	kept := cmp.Or(
		first(pods, func(pod *state.Pod) bool { return isCurrent(pod) && pod.Ready }),
		first(pods, func(pod *state.Pod) bool { return isCurrent(pod) && !pod.Finished && pod.Trouble() == "" }),
		first(pods, func(pod *state.Pod) bool { return isCurrent(pod) && !pod.Finished }),
	)
	for _, pod := range pods {
		switch {
		case pod == kept:
		case isRetired(pod) && pod.Finished, !isCurrent(pod) && pod.Trouble() != "":
			plan.add(withdraw(pod, outOfDate))
		case pod.Finished:
			plan.add(withdraw(pod, hasFinished))
		case isRetired(pod):
			if plan.hasPassed(pod.Holder().Retired.Add(longestRetirement)) {
				plan.add(withdraw(pod, outOfDate))
			}
		case isUp(kept), isCurrent(pod):
			plan.add(Action{Verb: Retire, Why: outOfDate, Target: Target{Pod: pod}, Ours: true})
		}
	}

	// One that has finished counts, so that the back-off of its deletion slows down the next.
	since := plan.since(podWanted, stem)
	if slices.ContainsFunc(pods, isCurrent) {
		return
	}
	serial := 0
	for ix.Pod(marks.HolderName(stem, serial)) != nil {
		serial++
	}
	wanted.Name = marks.HolderName(stem, serial)
	create := Action{Verb: Create, NewPod: &NewPod{Pod: wanted, Awaited: awaited}, MissingSince: plan.since(podMissing, stem)}
	if create.MissingSince.After(since) && len(ix.Holders()) == 0 {
		create.NotBefore = create.MissingSince.Add(nameRest)
	}
	plan.add(create)
	plan.Holders.Refusal = cmp.Or(plan.Holders.Refusal, plan.at.refusal(create))
}

func isRetired(holder *state.Pod) bool { return !holder.Holder().Retired.IsZero() }

// holdersOf returns, by name, the holders of a number that are not being deleted.
func holdersOf(ix *state.Index, number int) []*state.Pod {
	return slices.DeleteFunc(ix.Holders(), func(pod *state.Pod) bool { return pod.Holder().Number != number || pod.Terminating })
}

// holderInUse returns the holder that slices lead to, or nil.
func holderInUse(ix *state.Index, number int) *state.Pod {
	return first(holdersOf(ix, number), func(pod *state.Pod) bool { return pod.Ready && !isRetired(pod) })
}

// startingHolder returns nil unless a Service has to wait for a holder that exists.
func startingHolder(ix *state.Index, number int) *state.Pod {
	if holderInUse(ix, number) != nil {
		return nil
	}
	return first(holdersOf(ix, number), func(pod *state.Pod) bool { return !isRetired(pod) })
}

func first(pods []*state.Pod, test func(*state.Pod) bool) *state.Pod {
	if i := slices.IndexFunc(pods, test); i >= 0 {
		return pods[i]
	}
	return nil
}

// HeldKeys returns the keys of the Services whose plans read the holders.
func (p *Planner) HeldKeys(ix *state.Index) sets.Set[state.Key] {
	keys := sets.New[state.Key]()
	for service := range ix.Services() {
		if p.isHeld(ix, service) {
			keys.Insert(service.Key())
		}
	}
	return keys
}
