package wake

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// recheckPause bounds what a busy namespace's events cost a poll that waits.
const recheckPause = 10 * time.Millisecond

// poll answers once the routes differ from those that the holder has, or it has waited long enough.
func (h *handler) poll(ctx context.Context, from caller, poll call.Poll) (call.Routes, error) {
	timeout := time.After(call.LongestWait)
	for {
		var routes call.Routes
		var holder *state.Pod
		changed := h.cluster.Watch(from.pod.Namespace, func(ix *state.Index) {
			if holder = ix.Pod(from.pod.Name); holder != nil && holder.UID == from.pod.UID {
				routes = routesOf(h.planner, ix, holder, poll.Services, time.Now())
			}
		})
		switch {
		case routes.Version == "":
			return routes, errStranger
		case routes.Version != poll.Known:
			return routes, nil
		}
		select {
		case <-changed:
			time.Sleep(recheckPause)
		case <-timeout:
			return routes, nil
		case <-h.stopping:
			return routes, nil
		case <-ctx.Done():
			return routes, errUnavailable
		}
	}
}

// routesOf lists a Service as joined for every holder of the slice's number, so that a
// new holder listens before any slice leads to it.
func routesOf(planner *plan.Planner, ix *state.Index, holder *state.Pod, asked []string, now time.Time) call.Routes {
	routes := call.Routes{Retired: !holder.Holder().Retired.IsZero()}
	number, names, joined := holder.Holder().Number, sets.New(asked...), map[string]*state.Slice{}
	for slice := range ix.HolderSlices() {
		// A Service's slices have the same ports but for a moment, and the answer must not vary.
		if other := joined[slice.Service]; slice.Join.Number == number && (other == nil || slice.Name < other.Name) {
			joined[slice.Service] = slice
			names.Insert(slice.Service)
		}
		routes.Retired = routes.Retired && slice.Join.Holder.UID() != holder.UID
	}
	sleepAsked, recentSleep := false, time.Time{}
	if planner.Sleeps(ix) {
		environment := planner.Environment(ix)
		sleepAsked, recentSleep = environment.IsAsked(), environment.RecentSleep(now)
		insiders := environment.Insiders(now)
		if routes.Stopping, routes.Woken = insiders.Stopping, insiders.Woken; environment.Period > 0 {
			routes.Watch = &call.Watch{Rest: environment.Rest(), Insiders: insiders.All, Incomplete: insiders.Incomplete}
		}
	}
	for _, name := range sets.List(names) {
		held, ok := planner.Held(ix, name)
		if !ok {
			continue
		}
		service := call.Service{
			Name: name, Headless: held.Service.Headless, Ignore: held.WakeIgnore(), Reason: plan.StoredConditions(held.Service).Diagnosis(),
			Going: sleepAsked || held.MayLosePodsTo(recentSleep),
		}
		listening := sets.New[int32]()
		for _, port := range held.Ports {
			route := call.Port{
				Name: port.Name, HTTP: !port.NotHTTP, Untold: port.Untold,
				Backends: held.Backends(port), Stopping: held.StoppingBackends(port, routes.Stopping),
			}
			if slice := joined[name]; slice != nil {
				// Two ports of a headless Service may have one target. Between Services, the holder never guesses.
				if at := slice.Ports.Number(port.Name); !listening.Has(at) && !plan.SharesHolderPort(ix, name, number, at) {
					route.Listen = uint16(at)
					listening.Insert(at)
				}
			}
			service.Ports = append(service.Ports, route)
		}
		// An application that is up shows no page, and its rollouts need not change the routes.
		if slices.ContainsFunc(service.Ports, func(port call.Port) bool { return port.HTTP && len(port.Backends) == 0 }) {
			service.Parts.Ready, service.Parts.Total = held.Parts()
		}
		routes.Services = append(routes.Services, service)
	}
	content, _ := json.Marshal(routes) // It always encodes.
	digest := sha256.Sum256(content)
	routes.Version = hex.EncodeToString(digest[:12])
	return routes
}
