package doctor

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
)

func TestWhyANamespaceCannotWake(t *testing.T) {
	web := func(change func(*state.Service)) *state.Service {
		s := &state.Service{Namespace: "shop", Name: "web", Selector: "app=web", Ports: []state.Port{{Protocol: corev1.ProtocolTCP}}}
		change(s)
		return s
	}
	holder := func(ready bool) *state.Pod {
		return &state.Pod{Namespace: "shop", Name: "holder", Ready: ready, Placeholder: true, Own: &state.OwnFields{Holder: &state.Holder{}}}
	}
	plain := web(func(*state.Service) {})
	sleepy := &state.Namespace{Name: "shop", Choices: marks.Choices{Creation: marks.OnDemand, SleepAfter: time.Hour}}
	for name, tc := range map[string]struct {
		records []state.Record
		want    string
	}{
		"all is well":       {[]state.Record{sleepy, plain, holder(true)}, ""},
		"nothing asks":      {[]state.Record{plain}, ""},
		"no Service":        {[]state.Record{sleepy}, "no Service is under OnDemand"},
		"restricted":        {[]state.Record{sleepy, web(func(s *state.Service) { s.Marks.Restricted = true }), holder(true)}, "Service web: a restricted Service"},
		"only UDP":          {[]state.Record{sleepy, web(func(s *state.Service) { s.Ports[0].Protocol = corev1.ProtocolUDP }), holder(true)}, "Service web: only TCP is held"},
		"no holder":         {[]state.Record{sleepy, plain}, "it has no holder"},
		"an unready holder": {[]state.Record{sleepy, plain, holder(false)}, "pod holder, is not ready"},
	} {
		planner, ix := &plan.Planner{Settings: settings.Default()}, &state.Index{}
		planner.Settings.Workloads.Scale = true
		for _, record := range tc.records {
			ix.Put(record)
		}
		if got := whyNoWake(planner, ix); !strings.Contains(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
