package plan

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
)

func TestWhoBacksAService(t *testing.T) {
	wasBacked := func(s *state.Service) {
		s.Backed = &metav1.Condition{Status: metav1.ConditionTrue, Reason: "ExistingPods"}
	}
	placeholder, program := podOf(web(), ready), podOf(web(withImage), ready)
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		ready   bool
		want    Reason
	}{
		{"a real pod, beside ours", web(), serving(placeholder, pod(ready)), true, ExistingPods},
		{"an external address, beside ours", web(), append(serving(placeholder), externalSlice(true)), true, ExternalEndpoints},
		{"a program, beside a placeholder", web(withImage), serving(placeholder, program), true, CreatedPod},
		{"a placeholder", web(), serving(placeholder), true, Placeholder},
		{"a neighbour's placeholder", web(), serving(podOf(other("api", "app=web"), ready)), true, Placeholder},
		{"our pod is yet to come", web(), nil, false, PodStarting},
		{"our pod does not run", web(), records{podOf(web(), func(p *state.Pod) { p.Own = &state.OwnFields{Trouble: "ErrImagePull"} })}, false, PodFailing},
		{"the slice lags behind the selector", web(selecting("app=next")), serving(pod(ready)), false, PodStarting},
		{"the slice lags behind the pod", web(), serving(pod(terminating)), false, PodsNotReady},
		{"the slice lags behind a rollout", web(wasBacked), append(serving(pod(terminating)), pod(named("new"), ready)), true, ExistingPods},
		{"the slice lags behind the first pod", web(), records{pod(ready)}, false, PodsNotReady},
		{"the last pod goes", web(wasBacked), serving(pod(terminating)), false, PodsNotReady},
		{"the slice publishes an unready pod", web(), serving(pod()), false, PodsNotReady},
		{"the Service is deleted", web(deleted), nil, false, Terminating},
		{"the Service is left out", web(optedOut), serving(pod(ready)), false, ""},
	} {
		if got := planner.Preview(index(tc.around...), tc.service).Backed; got.Ready != tc.ready || got.Reason != tc.want {
			t.Errorf("%s: got %+v, want %t %s", tc.name, got, tc.ready, tc.want)
		}
	}
}

func TestWhenTheConditionIsWritten(t *testing.T) {
	const backed = "pods that servicepods did not create are ready"
	stored := func(s *state.Service) {
		s.Backed = &metav1.Condition{Status: metav1.ConditionTrue, Reason: "ExistingPods", Message: backed}
		s.Serving = s.Backed
	}
	for _, tc := range []struct {
		name    string
		service *state.Service
		around  records
		past    past
		want    Why
		write   bool
	}{
		{"it is missing", web(), serving(pod(ready)), past{}, Why{ExistingPods, backed}, true},
		{"it is current", web(stored), serving(pod(ready)), past{}, Why{ExistingPods, backed}, false},
		{"the Service is left out", web(stored, optedOut), nil, past{}, Why{}, true},
		{"and has none", web(optedOut), nil, past{}, Why{}, false},
		{"our pod was refused", web(), nil, past{create: "no quota"}, Why{CreateFailed, "no quota"}, true},
		{"and the old one serves", web(withImage), serving(podOf(web(), ready)), past{create: "no quota"}, Why{Placeholder, "a placeholder pod answers; no quota"}, true},
		{"and is no longer needed", web(stored), serving(pod(ready)), past{create: "no quota"}, Why{ExistingPods, backed}, false},
		{"the Service is going", web(deleted), serving(pod(ready)), past{}, Why{ExistingPods, backed}, false},
		{"and a refusal holds it", web(stored, deleted), serving(pod(ready)), past{remove: "denied"}, Why{ExistingPods, backed + "; denied"}, true},
	} {
		p := planAfter(planner, index(tc.around...), tc.service, tc.past)
		got, write := p.Conditions, p.Actions.Has(SetConditions)
		if got.Backed.Why != tc.want || write != tc.write {
			t.Errorf("%s: got %+v (write: %t), want %+v (%t)", tc.name, got.Backed.Why, write, tc.want, tc.write)
		}
	}
}

func TestASweptConditionIsNeverAddedAndLastsOnlyUntilTheChangeIsRecorded(t *testing.T) {
	changed := selecting("app=next")
	for _, tc := range []struct {
		name    string
		service *state.Service
		want    string
	}{
		{"the sweep is pending", web(changed), ""},
		{"0.2.0 has left it", web(changed, swept), "app=web"},
		{"the change is recorded or taken back", web(swept), ""},
		{"the Service opts out", web(changed, swept, optedOut), ""},
	} {
		if got := planAfter(planner, index(), tc.service, past{remove: "denied", lasted: time.Hour}).Conditions; got.Swept != tc.want {
			t.Errorf("%s: got %q, want %q", tc.name, got.Swept, tc.want)
		}
	}
}
