package forecast

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

func TestWhichPodsAreAtRisk(t *testing.T) {
	type records = []state.Record
	// service enrolls it, with the selector app=web, and pod gives it that label.
	service := func(name string, s state.Service) *state.Service {
		s.Namespace, s.Name, s.UID, s.Selector = "shop", name, types.UID(name), "app=web"
		s.Marks.Finalizer, s.Marks.Original, s.Marks.HasOriginal = true, "app=web", true
		return &s
	}
	pod := func(p state.Pod) *state.Pod {
		p.Namespace, p.Name, p.UID, p.Labels = "shop", "pod", "pod", "app=web"
		return &p
	}
	after := func(delay time.Duration) state.Service {
		return state.Service{Choices: marks.Choices{Delay: marks.Delay{Set: true, Duration: delay}}}
	}
	web, bare, owned := service("web", state.Service{}), pod(state.Pod{}), pod(state.Pod{Owner: state.NewOwner("ReplicaSet", "web-7d9", "")})
	optedOut := state.Service{Choices: marks.Choices{OptedOut: true}}
	for name, tc := range map[string]struct {
		records records
		want    string
	}{
		"a bare pod":               {records{web, bare}, "[web] by [web] after 1m0s"},
		"with no delay":            {records{service("web", after(0)), bare}, "[web] by [web] after "},
		"before enrolment":         {records{&state.Service{Namespace: "shop", Name: "web", Selector: "app=web"}, bare}, "[web] by [web] after 1m0s"},
		"a finished pod":           {records{web, pod(state.Pod{Finished: true})}, ""},
		"a terminating pod":        {records{web, pod(state.Pod{Terminating: true})}, ""},
		"a kept pod":               {records{web, pod(state.Pod{Keep: marks.OurKeep})}, ""},
		"a workload's pod":         {records{web, owned}, ""},
		"the same, under All":      {records{service("web", state.Service{Choices: marks.Choices{Deletion: marks.All}}), owned}, "[web] by [web] after 1m0s"},
		"our own pod":              {records{web, pod(state.Pod{CreatedFor: "web", Placeholder: true, Owner: state.NewOwner("Service", "web", "web")})}, ""},
		"a restricted Service":     {records{service("web", state.Service{Marks: marks.Marks{Restricted: true}}), bare}, ""},
		"an opted-out Service":     {records{service("web", optedOut), bare}, ""},
		"a doubtful Service":       {records{service("web", state.Service{Choices: marks.Choices{Doubtful: true}}), bare}, ""},
		"a shared pod":             {records{web, service("api", state.Service{}), bare}, "[api web] by [api web] after 1m0s"},
		"shared with one left out": {records{web, service("api", optedOut), bare}, "[api web] by [web] after 1m0s"},
		"shared with one going":    {records{web, service("api", state.Service{Deleted: time.Unix(1000, 0)}), bare}, "[web] by [web] after 1m0s"},
		"the shortest delay":       {records{service("web", after(time.Second)), service("api", after(time.Hour)), bare}, "[api web] by [api web] after 1s"},
	} {
		seen, ix := &snapshot.Snapshot{}, &state.Index{}
		*seen.InForce() = settings.Default()
		for _, record := range tc.records {
			ix.Put(record)
		}
		w := newWorld(seen, "shop", ix)
		w.settle()
		pods, _ := w.atRisk()
		var got []string
		for _, d := range pods {
			got = append(got, fmt.Sprintf("%v by %v after %s", d.Services, d.DeletedBy, d.Delay))
		}
		if strings.Join(got, "; ") != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
