package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// admission times single requests in each lane.
type admission struct {
	*rig
	controller *cluster.Controller
	// user is no administrator, for whom the authorizer would skip RBAC.
	user     *cluster.User
	lanes    []lane
	requests int
	serial   int
}

// A request is sent in one lane, and returns how long its timed part took.
type request func(context.Context, lane) (time.Duration, error)

// timings holds, for each lane, a quantile of each round.
type timings map[lane]series

const (
	createWork = "Service create"
	dryRunWork = "Dry-run create with its preview"
	updateWork = "Update that needs nothing from us"
)

// noPods keeps pod creation, which is no part of admission, out of the way.
var noPods = []string{"--create-delay=24h"}

func benchAdmission(ctx context.Context, s size, out *report) error {
	r, err := startRig(ctx, false)
	if err != nil {
		return err
	}
	defer r.Stop()
	a := &admission{rig: r, lanes: []lane{laneOurs, laneConstant, laneNothing}, requests: s.requests}
	if r.Version > toolchain.Between {
		a.lanes = append(a.lanes, lanePolicy)
	}
	if err := a.setUp(ctx); err != nil {
		return err
	}
	if err := a.addYardsticks(ctx); err != nil {
		return err
	}
	if err := a.benchCreate(ctx, createWork, 1.15, a.create, out); err != nil {
		return err
	}
	if err := a.benchCreate(ctx, dryRunWork, noTarget, a.dryRunCreate, out); err != nil {
		return err
	}
	if err := a.benchUpdate(ctx, out); err != nil {
		return err
	}
	return errors.Join(a.profileOurs(ctx, "create", a.dryRunCreate), a.profileOurs(ctx, "update", a.update))
}

func (a *admission) setUp(ctx context.Context) (err error) {
	if err := a.install(ctx); err != nil {
		return err
	}
	if a.controller, err = a.startReadyController(ctx, cluster.ControllerOptions{Args: noPods}); err != nil {
		return err
	}
	if a.user, err = a.NewUser("developer"); err != nil {
		return err
	}
	return a.Grant(ctx, a.user.Name, "", kit.Rule("services"), kit.Rule("pods"))
}

func (a *admission) addYardsticks(ctx context.Context) error {
	if err := a.installYardsticks(ctx, a.lanes); err != nil {
		return err
	}
	return cluster.Await(ctx, "admission to take effect", func(ctx context.Context) error {
		for _, l := range a.lanes {
			if _, err := a.dryRunCreate(ctx, l); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a *admission) services(l lane) typedcorev1.ServiceInterface {
	return a.user.Clientset.CoreV1().Services(string(l))
}

func (a *admission) benchCreate(ctx context.Context, work string, atMost float64, create request, out *report) error {
	p50, p99, err := a.interleave(ctx, a.lanes, create)
	if err != nil {
		return err
	}
	targets := map[lane]float64{laneConstant: atMost, laneNothing: noTarget, lanePolicy: noTarget}
	for _, l := range a.lanes[1:] {
		out.compare(work+", p50", p50[laneOurs], laneNames[l], p50[l], " ms", targets[l])
	}
	for _, l := range a.lanes[1:] {
		out.compare(work+", p99", p99[laneOurs], laneNames[l], p99[l], " ms", noTarget)
	}
	return nil
}

// timeCreate fails if the lane's admission did not run, as after a time-out.
func (a *admission) timeCreate(ctx context.Context, l lane, name string, options metav1.CreateOptions) (time.Duration, error) {
	start := time.Now()
	created, err := a.services(l).Create(ctx, kit.Service(name, "app="+name), options)
	took := time.Since(start)
	if err == nil && (len(created.Finalizers) == 0) != (l == laneNothing) {
		err = fmt.Errorf("a Service in %s has finalizers %q", l, created.Finalizers)
	}
	return took, err
}

func (a *admission) dryRunCreate(ctx context.Context, l lane) (time.Duration, error) {
	return a.timeCreate(ctx, l, "web", metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

// create removes its Service again. Allocating an address takes longer with each
// one in use, which would hide the cost of admission.
func (a *admission) create(ctx context.Context, l lane) (time.Duration, error) {
	took, err := a.timeCreate(ctx, l, "web", metav1.CreateOptions{})
	if err != nil {
		return 0, err
	}
	if l == laneConstant || l == lanePolicy {
		_, err = a.services(l).Patch(ctx, "web", types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`), metav1.PatchOptions{})
	}
	if err := errors.Join(err, a.services(l).Delete(ctx, "web", metav1.DeleteOptions{})); err != nil {
		return 0, err
	}
	return took, poll(ctx, 2*time.Millisecond, "the Service to go", func() error {
		if _, err := a.services(l).Get(ctx, "web", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it is still there"), err)
		}
		return nil
	})
}

// prepareUpdate creates the Service that update changes, in each lane.
func (a *admission) prepareUpdate(ctx context.Context, lanes []lane) error {
	// Like most Services, ours has a pod behind it.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	inOurs := client.NewNamespacedClient(a.Client, string(laneOurs))
	if err := errors.Join(inOurs.Create(ctx, account), inOurs.Create(ctx, kit.Pod("updated", "app=updated"))); err != nil {
		return err
	}
	for _, l := range lanes {
		if _, err := a.timeCreate(ctx, l, "updated", metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

// benchUpdate has a second yardstick, a Service with marks and conditions like
// ours and no admission, to tell the cost of a larger object from that of CEL.
func (a *admission) benchUpdate(ctx context.Context, out *report) error {
	lanes := []lane{laneOurs, laneNothing, laneConstant}
	if err := a.prepareUpdate(ctx, lanes); err != nil {
		return err
	}
	condition := fmt.Appendf(nil, `{"status":{"conditions":[{"type":"Sample","status":"False","reason":"PodsNotReady",
		"message":"no endpoint is ready: other pods match the selector","lastTransitionTime":%[1]q},
		{"type":"Other","status":"False","reason":"Starting","message":"pod updated is starting","lastTransitionTime":%[1]q}]}}`, time.Now().Format(time.RFC3339))
	if _, err := a.Clientset.CoreV1().Services(string(laneConstant)).Patch(ctx, "updated", types.MergePatchType, condition, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}

	before, err := a.controller.Metrics(ctx)
	if err != nil {
		return err
	}
	p50, _, err := a.interleave(ctx, lanes, a.update)
	if err != nil {
		return err
	}
	after, err := a.controller.Metrics(ctx)
	if err != nil {
		return err
	}
	const work, calls = updateWork + ", p50", "controller_runtime_webhook_requests_total"
	if before.Sum(calls) == 0 {
		return errors.New("the controller does not count webhook calls in " + calls)
	}
	out.compare(work, p50[laneOurs], laneNames[laneNothing], p50[laneNothing], " ms", noTarget)
	out.compare(work, p50[laneOurs], "nothing installed, a Service as large", p50[laneConstant], " ms", noTarget)
	out.state("Webhook calls for those updates", series{after.Sum(calls) - before.Sum(calls)}, "", 0)
	return nil
}

func (a *admission) update(ctx context.Context, l lane) (time.Duration, error) {
	a.serial++
	patch := fmt.Appendf(nil, `{"metadata":{"labels":{"revision":"%d"},"annotations":{"example.com/revision":"%[1]d"}}}`, a.serial)
	start := time.Now()
	_, err := a.services(l).Patch(ctx, "updated", types.MergePatchType, patch, metav1.PatchOptions{})
	return time.Since(start), err
}

func (a *admission) profileOurs(ctx context.Context, name string, send request) error {
	return a.profile(ctx, name, func() error {
		_, err := send(ctx, laneOurs)
		return err
	})
}

// interleave sends one request at a time, in the lanes' shuffled order.
func (a *admission) interleave(ctx context.Context, lanes []lane, send request) (p50, p99 timings, err error) {
	p50, p99 = timings{}, timings{}
	for range rounds {
		samples, err := sampleLanes(ctx, lanes, send, a.requests)
		if err != nil {
			return nil, nil, err
		}
		for l, took := range samples {
			p50[l], p99[l] = append(p50[l], took.median()), append(p99[l], took.quantile(0.99))
		}
	}
	return p50, p99, nil
}

// sampleLanes returns the milliseconds that n requests took in each lane, after a warm-up.
func sampleLanes(ctx context.Context, lanes []lane, send request, n int) (map[lane]series, error) {
	const warmUp = 20
	random, samples := rand.New(rand.NewPCG(1, 1)), map[lane]series{}
	for sent := range warmUp + n {
		for _, i := range random.Perm(len(lanes)) {
			took, err := send(ctx, lanes[i])
			if err != nil {
				return nil, err
			}
			if sent >= warmUp {
				samples[lanes[i]] = append(samples[lanes[i]], milliseconds(took))
			}
			// What a write sets off must not be charged to the next lane.
			time.Sleep(3 * time.Millisecond)
		}
	}
	return samples, nil
}
