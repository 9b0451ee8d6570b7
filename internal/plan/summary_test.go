package plan

import (
	"testing"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

func TestCountdown(t *testing.T) {
	const (
		keepIt   = "; to keep it, restore the Service or annotate it servicepods.io/keep=true"
		keepThem = "; to keep them, restore the Service or annotate them servicepods.io/keep=true"
	)
	minute := delayed(time.Minute)
	many := records{pod(named("a")), pod(named("b")), pod(named("c")), pod(named("d")), pod(named("e"), kept)}
	for _, tc := range []struct {
		service  *state.Service
		around   records
		audience Audience
		mood     Mood
		want     string
	}{
		{web(deleted, minute), records{pod()}, WithNames, Real, "deletes 1 pod (pod) in 1m" + keepIt},
		{web(deleted, delayed(time.Hour)), many, WithNames, DryRun, "would delete 4 pods (a, b, c and 1 more) in 1h" + keepThem},
		{web(deleted, delayed(90*time.Minute)), many, WithoutNames, Real, "deletes 4 pods in 1h30m" + keepThem},
		{web(deleted, delayed(10*time.Second)), records{app(), pod(owned)}, WithNames, Real, "scales Deployment web to zero in 10s" + keepIt},
		{web(deleted, minute), records{app(), pod()}, WithoutNames, DryRun, "would delete 1 pod and would scale 1 workload to zero in 1m" + keepThem},
		{web(selecting("app=next"), minute), records{pod()}, WithNames, Real, "deletes 1 pod (pod) in 1m3s; to keep it, restore the selector or annotate it servicepods.io/keep=true"},
		{web(deleted, minute), records{pod(scheduled(marks.ScaleDown))}, WithNames, Real, "deletes 1 pod (pod) in 1m" + keepIt},
		{web(deleted, minute), records{pod(kept), podOf(web())}, WithNames, Real, ""},
		{web(selecting("app=next")), records{pod()}, WithNames, Real, ""},
	} {
		if got := downscaler.Preview(index(tc.around...), tc.service).Countdown(tc.audience, tc.mood); got != tc.want {
			t.Errorf("\n got %s\nwant %s", got, tc.want)
		}
	}
}

func TestBlindWarning(t *testing.T) {
	const inherited = ", or after the namespace's deletion-delay"
	warning := func(when, lost string) string {
		return "may delete the pods that it selected " + when + "; to keep them, restore the " + lost + " or annotate them servicepods.io/keep=true"
	}
	reserved := undelayed(func(in *settings.Settings) { in.DeletionPolicy = marks.Created })
	for _, tc := range []struct {
		name    string
		planner *Planner
		service *state.Service
		want    string
	}{
		{"a deletion", shipped, web(deleted), warning("in 1m"+inherited, "Service")},
		{"a new selector", shipped, web(selecting("app=next")), warning("in 1m"+inherited, "selector")},
		{"a removed one", shipped, web(selecting("")), warning("in 1m"+inherited, "selector")},
		{"its own delay", shipped, web(deleted, delayed(time.Hour)), warning("in 1h", "Service")},
		{"no delay", shipped, web(deleted, delayed(0)), warning("at once", "Service")},
		{"the namespace may override the flag", reserved, web(deleted), warning("at once"+inherited, "Service")},
		{"or say All of an owner's Service", shipped, web(deleted, ownedBy("Cluster", "db")), warning("in 1m"+inherited, "Service")},
		{"no change", shipped, web(), ""},
		{"its first selector", shipped, other("web", "", selecting("app=web")), ""},
		{"Created", shipped, web(deleted, deleting(marks.Created)), ""},
		{"restricted", shipped, web(deleted, restricted), ""},
		{"in doubt", shipped, web(deleted, doubtful), ""},
		{"opted out", shipped, web(deleted, optedOut), ""},
		{"an orphaning", shipped, web(orphaning), ""},
		{"never enrolled", shipped, web(deleted, unmarked), ""},
	} {
		if got := tc.planner.BlindWarning(tc.service); got != tc.want {
			t.Errorf("%s:\n got %s\nwant %s", tc.name, got, tc.want)
		}
	}
}
