package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// sleptFrom returns the count in a workload's mark, and whether it has one.
func sleptFrom(workload client.Object) (int32, bool) {
	var mark struct{ Replicas int32 }
	marked := json.Unmarshal([]byte(workload.GetAnnotations()[kit.Asleep]), &mark) == nil
	return mark.Replicas, marked
}

func inAnHour() string { return time.Now().Add(time.Hour).UTC().Format(time.RFC3339) }

// tryVisit makes a holder's call once.
func tryVisit(ctx context.Context, replica *cluster.Controller, holder kit.Caller) error {
	status, err := kit.CallListener(ctx, replica, "POST /visit", holder.Token, `{"service":"web"}`, nil)
	if err == nil && status != http.StatusOK {
		return fmt.Errorf("the status is %d", status)
	}
	return err
}

// environment has one workload of each kind that sleeps, and one that someone else has stopped.
type environment struct {
	*rig
	workloads []client.Object
}

const (
	allAwake  = "web 2; db 3; report active; stopped 0"
	allAsleep = "web 0, asleep from 2; db 0, asleep from 3; report suspended, asleep from 0; stopped 0"
)

func newEnvironment(t *testing.T) environment {
	t.Helper()
	grantScaling(t)
	e := environment{rig: newRigWith(t, scaling, kit.OnDemand)}
	e.workloads = []client.Object{e.deploy("web"), kit.StatefulSet("db", "app=db", 3), kit.CronJob("report"), kit.Deployment("stopped", "app=stopped", 0)}
	e.Create(e.workloads[1:]...)
	return e
}

func (e environment) askForSleep() {
	for _, workload := range e.workloads[:3] {
		e.Annotate(workload, kit.SleepBy, inAnHour())
	}
}

// describe spells each workload's count, and all that a sleep or a wake has left on it.
func (e environment) describe() string {
	var all []string
	for _, workload := range e.workloads {
		workload.SetAnnotations(nil) // A read adds to a map.
		must(e.t, e.Client.Get(e.t.Context(), client.ObjectKeyFromObject(workload), workload))
		text := workload.GetName() + " " + kit.Count(workload)
		if count, marked := sleptFrom(workload); marked {
			text += fmt.Sprint(" from ", count)
		}
		if slices.ContainsFunc(workload.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == "servicepods" && strings.Contains(entry.FieldsV1.GetRawString(), `"f:spec"`)
		}) {
			text += " owned by us"
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

// is returns nil if the workloads are so, and the holder is joined just if they sleep.
func (e environment) is(want string) error {
	if got := e.describe(); got != want {
		return fmt.Errorf("got %q, want %q", got, want)
	}
	if joined := len(e.HolderSlices("web")) > 0; joined != (want == allAsleep) {
		return fmt.Errorf("the holder is joined: %t", joined)
	}
	return nil
}

func TestKilledAtEachWriteOfSleep(t *testing.T) {
	t.Parallel()
	asleep := func(e environment) kit.Caller {
		e.askForSleep()
		kit.Eventually(e.t, "sleep", func() error { return e.is(allAsleep) })
		e.awaitIdle()
		return e.AwaitJoined("web")
	}
	for name, tc := range map[string]struct {
		// prepare returns the step that begins the flow, which is repeated until a workload shows it.
		prepare func(environment) func()
		want    string
		// leastWrites counts those to workloads.
		leastWrites int
	}{
		"sleep": {func(e environment) func() { return e.askForSleep }, allAsleep, 6},
		"wake by a visit": {func(e environment) func() {
			holder := asleep(e)
			return func() { _ = tryVisit(e.t.Context(), e.replica, holder) } // The kill cuts it.
		}, allAwake, 7},
		"wake by a deploy": {func(e environment) func() {
			asleep(e)
			return func() {
				e.Patch(kit.StatefulSet("db", "", 0), `{"spec":{"replicas":3}}`)
			}
		}, allAwake, 7},
	} {
		for _, when := range []string{"before", "after"} {
			t.Run(name+"/"+when, func(t *testing.T) {
				t.Parallel()
				e := newEnvironment(t)
				begin := tc.prepare(e)
				atFirst, begun := e.describe(), false
				killedAt := e.killAtEveryWrite(when, func() error {
					if begun = begun || e.describe() != atFirst; !begun {
						begin()
					}
					return e.is(tc.want)
				})
				t.Logf("SIGKILL %s each of: %s", when, strings.Join(killedAt, "; "))
				toWorkloads := slices.DeleteFunc(killedAt, func(write string) bool {
					return strings.Contains(write, " services") || strings.Contains(write, " endpointslices") || strings.Contains(write, " pods")
				})
				if len(toWorkloads) < tc.leastWrites {
					t.Errorf("killed at %d writes to workloads, but the flow needs %d", len(toWorkloads), tc.leastWrites)
				}
			})
		}
	}
}

// killAtEveryWrite kills and restarts the reconciler at each write, until it is idle and finished
// returns nil. A sleep waits for the proxies, so playing it anew for each kill would take minutes.
func (r *rig) killAtEveryWrite(when string, finished func() error) (killedAt []string) {
	r.t.Helper()
	// The lock takes the writes one at a time, and holds them while a replica starts.
	var mu sync.Mutex
	// dropped has the writes whose next attempt is let through.
	dropped := map[string]bool{}
	defer r.proxy.Intercept(func(call *proxy.Call) {
		if !r.ours(call.Request) || !call.IsWrite() {
			return
		}
		mu.Lock()
		defer mu.Unlock()
		switch write := call.Verb + " " + call.Resource + " " + call.Name; {
		case !r.replica.Running():
		case dropped[write]:
			delete(dropped, write)
			call.Forward()
			return
		default:
			if dropped[write] = when == "before"; when == "after" {
				call.Forward()
			}
			killedAt = append(killedAt, write)
			r.replica.Kill()
		}
		call.Drop()
	})()
	restart := func() {
		mu.Lock()
		defer mu.Unlock()
		r.start()
	}
	for alive := false; !alive; {
		kit.Eventually(r.t, "a kill or the end of the flow", func() error {
			if !r.replica.Running() {
				return nil
			}
			err := errors.Join(finished(), r.replica.Idle(r.t.Context()))
			alive = err == nil
			return err
		})
		if !alive {
			restart()
		}
	}
	mu.Lock()
	defer mu.Unlock()
	return slices.Clone(killedAt)
}
