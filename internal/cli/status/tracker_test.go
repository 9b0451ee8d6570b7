package status

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

func TestWatchEvents(t *testing.T) {
	var printed strings.Builder
	s := &stream{tracker: tracker{shown: map[state.Key]sighting{}}, print: newPrinter(&printed, output.Text, snapshot.Scope{Namespace: "ns"})}
	services, pods := s.follower(state.KindService), s.follower(state.KindPod)
	service := func(name string, selector labelset.Set) *state.Service {
		return &state.Service{Namespace: "ns", Name: name, Selector: selector}
	}
	pod := func(name string, uid types.UID, labels labelset.Set, ready bool) *state.Pod {
		return &state.Pod{Namespace: "ns", Name: name, UID: uid, Labels: labels, Ready: ready}
	}
	expect := func(what string, want ...string) {
		t.Helper()
		var got []string
		for line := range strings.Lines(printed.String()) {
			got = append(got, strings.Join(strings.Fields(line), " "))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", what, diff)
		}
		printed.Reset()
	}

	services.Replace([]state.Record{service("web", "app=a")})
	pods.Replace([]state.Record{pod("a2", "2", "app=a", true), pod("a1", "1", "app=a", false), pod("b", "3", "app=b", true)})
	expect("the start", "EVENT POD STATE SERVICES", "ADDED a1 NotReady web", "ADDED a2 Ready web")

	pods.Put(pod("a2", "2", "app=a", true))
	services.Put(service("web", "app=a"))
	expect("changes that show nothing")

	services.Put(service("all", "app=a"))
	expect("a second Service", "MODIFIED a1 NotReady all,web", "MODIFIED a2 Ready all,web")

	services.Remove(service("all", "").Key())
	pods.Put(pod("a1", "1", "app=a", true))
	expect("its removal", "MODIFIED a1 NotReady web", "MODIFIED a2 Ready web", "MODIFIED a1 Ready web")

	services.Put(service("web", "app=b"))
	expect("a new selector", "MODIFIED a1 Ready formerly web", "MODIFIED a2 Ready formerly web", "ADDED b Ready web")

	pods.Replace([]state.Record{pod("a2", "2", "app=a", true), pod("b", "4", "app=b", false)})
	expect("an expired watch", "DELETED a1 Ready formerly web", "DELETED b Ready web", "ADDED b NotReady web")
}
