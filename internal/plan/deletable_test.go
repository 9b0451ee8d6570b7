package plan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

func TestDeletables(t *testing.T) {
	after := func(delay time.Duration) serviceOption {
		return func(s *state.Service) { s.Choices.Delay = marks.Delay{Set: true, Duration: delay} }
	}
	for name, tc := range map[string]struct {
		records records
		want    string
	}{
		"a bare pod":              {records{web(), pod()}, "[web] by [web] after 0s"},
		"before enrolment":        {records{web(unmarked), pod()}, "[web] by [web] after 0s"},
		"a finished pod":          {records{web(), pod(finished)}, ""},
		"a terminating pod":       {records{web(), pod(terminating)}, ""},
		"a kept pod":              {records{web(), pod(kept)}, ""},
		"a workload's pod":        {records{web(), pod(owned)}, ""},
		"the same, under All":     {records{web(deleting(marks.All)), pod(owned)}, "[web] by [web] after 0s"},
		"our own pod":             {records{web(), podOf(web())}, ""},
		"a restricted Service":    {records{web(restricted), pod()}, ""},
		"an opted-out Service":    {records{web(optedOut), pod()}, ""},
		"a shared pod":            {records{web(), other("api", "app=web"), pod()}, "[api web] by [api web] after 0s"},
		"shared with a bystander": {records{web(), other("api", "app=web", optedOut), pod()}, "[api web] by [web] after 0s"},
		"shared with one going":   {records{web(), other("api", "app=web", deleted), pod()}, "[web] by [web] after 0s"},
		"the shortest delay":      {records{web(after(time.Minute)), other("api", "app=web", after(time.Hour)), pod()}, "[api web] by [api web] after 1m0s"},
	} {
		var got []string
		for _, d := range planner.Deletables(index(tc.records...)) {
			got = append(got, fmt.Sprintf("%v by %v after %v", d.Services, d.DeletedBy, d.Delay))
		}
		if strings.Join(got, "; ") != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
