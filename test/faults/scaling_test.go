package faults

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// scaling is for a replica that has been through grantScaling.
var scaling = []string{"--scale-workloads=true"}

// grantScaling adds the rules of the shipped role for workloads.enabled. The other tests
// of this package run under the default manifests.
func grantScaling(t *testing.T) {
	t.Helper()
	manifest, err := os.ReadFile("../../config/workloads/workloads.yaml")
	must(t, err)
	var role rbacv1.ClusterRole // the first document
	must(t, yaml.UnmarshalStrict(manifest, &role))
	must(t, env.Grant(t.Context(), "system:serviceaccount:"+env.Installation.Namespace+":servicepods", "", role.Rules...))
}

func newScalingRig(t *testing.T, args ...string) *rig {
	t.Helper()
	grantScaling(t)
	return newRigWith(t, slices.Concat(scaling, args), kit.ScalesDown)
}

// deploy makes a Deployment of two replicas, and a Service for it that the reconciler has seen.
func (r *rig) deploy(name string, opts ...kit.Option) client.Object {
	r.t.Helper()
	deployment := kit.Deployment(name, "app="+name, 2)
	r.Create(deployment, kit.Service(name, "app="+name, opts...))
	r.AwaitServing(name, metav1.ConditionTrue, "")
	r.awaitIdle()
	return deployment
}

// scalingFlow ends when the Service is gone, the count is as wanted, and spec.replicas is not ours.
func scalingFlow(want string, restore bool, opts ...kit.Option) flow {
	return func(r *rig, name string) scene {
		deployment := r.deploy(name, opts...)
		s := scene{start: func() { r.Delete(kit.Service(name, "")) }, verify: func() { r.AssertCount(deployment, want) }}
		s.finished = func() error {
			must(r.t, r.Client.Get(r.t.Context(), client.ObjectKeyFromObject(deployment), deployment))
			for _, entry := range deployment.GetManagedFields() {
				if entry.Manager == "servicepods" && strings.Contains(entry.FieldsV1.GetRawString(), `"f:replicas"`) {
					return errors.New("servicepods owns spec.replicas")
				}
			}
			if r.Client.Get(r.t.Context(), client.ObjectKey{Name: name}, kit.Service(name, "")) == nil {
				return errors.New("the Service is there")
			}
			if count := kit.Count(deployment); count != want {
				return errors.New("the count is " + count)
			}
			return nil
		}
		if restore {
			r.DeleteAndAwait(name)
			r.awaitIdle()
			s.start = func() { r.Create(kit.Service(name+"-next", "app="+name)) }
		}
		return s
	}
}

func TestKilledAtEachWriteOfScaling(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		flow        flow
		leastWrites int
	}{
		"down":    {scalingFlow("0, was 2", false), 3},
		"delayed": {scalingFlow("0, was 2", false, kit.Annotation(kit.DeletionDelay, "1s")), 4},
		"restore": {scalingFlow("2", true), 2},
	} {
		for _, when := range []string{"before", "after"} {
			t.Run(name+"/"+when, func(t *testing.T) {
				t.Parallel()
				r := newScalingRig(t)
				kills := 0
				for r.killAtWrite(tc.flow(r, fmt.Sprint("web", kills)), kills+1, when) {
					kills++
				}
				if kills < tc.leastWrites {
					t.Errorf("killed at %d writes, but the flow needs %d", kills, tc.leastWrites)
				}
			})
		}
	}
}

func TestACountSetJustBeforeTheScaleDownIsTheOneStored(t *testing.T) {
	t.Parallel()
	r := newScalingRig(t)
	web := r.deploy("web")
	var once sync.Once
	r.proxy.Intercept(func(call *proxy.Call) {
		if call.Verb == "patch" && call.Resource == "deployments" {
			once.Do(func() {
				if err := r.Client.Patch(t.Context(), kit.Deployment("web", "", 0), merge(`{"spec":{"replicas":3}}`)); err != nil {
					t.Error(err)
				}
			})
		}
	})
	r.DeleteAndAwait("web")
	r.AssertCount(web, "0, was 3")
}

func TestAPersonOverrulesAnUnfinishedSweep(t *testing.T) {
	t.Parallel()
	r := newScalingRig(t)
	web, service := r.deploy("web"), kit.Service("web", "")
	relent := r.proxy.Intercept(func(call *proxy.Call) {
		if call.Verb == "patch" && call.Resource == "services" && call.Name == "web" {
			call.Fail(http.StatusForbidden)
		}
	})
	r.Delete(service)
	r.AwaitCount(web, "0, was 2")
	r.Patch(web, `{"spec":{"replicas":1}}`)
	r.replica.Kill()
	r.start()
	r.assertBystanderServed()
	relent()
	r.AwaitGone(service)
	r.AwaitCount(web, "1")
}

func TestARefusedScaleDownHoldsTheServiceAndNamesTheWayOut(t *testing.T) {
	t.Parallel()
	r := newScalingRig(t)
	web, service := r.deploy("web"), kit.Service("web", "")
	attempts := r.timeRequests("patch deployments")
	r.proxy.Intercept(func(call *proxy.Call) {
		if call.Verb == "patch" && call.Resource == "deployments" {
			call.Fail(http.StatusForbidden)
		}
	})
	r.Delete(service)
	r.AwaitEvent("web", "Warning ScaleFailed", "annotate the workload with "+kit.Keep+"=true")
	r.AwaitBacked("web", metav1.ConditionTrue, "", "updating Deployment web")
	attempts.assertBackOff(t)
	if metrics, err := r.replica.Metrics(t.Context()); err != nil || metrics.Sum("servicepods_workload_write_failures_total") == 0 {
		t.Errorf("the refusals were not counted (%v)", err)
	}

	r.Annotate(web, kit.Keep, "true")
	r.AwaitGone(service)
	r.AssertCount(web, "2")
}

func TestARefusedRestoreBacksOffAndKeepsTheCount(t *testing.T) {
	t.Parallel()
	r := newScalingRig(t)
	s := scalingFlow("2", true)(r, "web")
	attempts := r.timeRequests("patch deployments")
	relent := r.proxy.Intercept(func(call *proxy.Call) {
		if call.Verb == "patch" && call.Resource == "deployments" {
			call.Fail(http.StatusForbidden)
		}
	})
	s.start()
	r.AwaitEvent("web", "Warning ScaleFailed", "scale it to 2 by hand")
	attempts.assertBackOff(t)
	relent()
	r.finish(s)
}

func TestAStaleCacheScalesNothing(t *testing.T) {
	t.Parallel()
	t.Run("down", func(t *testing.T) {
		t.Parallel()
		r := newScalingRig(t)
		kept, claimed := r.deploy("kept"), r.deploy("claimed")
		defer r.proxy.HoldWatches("deployments", "pods")()
		r.Annotate(kept, kit.Keep, "true")
		r.Patch(&r.Pods("app=claimed")[0], `{"metadata":{"labels":{"role":"primary"}}}`)
		unseen := kit.Deployment("unseen", "app=kept,role=unseen", 1)
		r.Create(unseen, kit.Service("primary", "role=primary"))
		r.DeleteAndAwait("kept")
		r.DeleteAndAwait("claimed")
		r.AssertCount(kept, "2")
		r.AssertCount(claimed, "2")
		r.AssertCount(unseen, "0, was 1")
	})
	// The cache shows a Service that is gone, or not that it has been restricted.
	for name, change := range map[string]func(*rig){
		"up for a Service that is gone": func(r *rig) {
			r.Patch(r.Service("web"), `{"metadata":{"finalizers":null,"labels":{"`+kit.Enabled+`":"false"}}}`)
			r.DeleteAndAwait("web")
		},
		"up for a restricted Service": func(r *rig) { r.Annotate(r.Service("web"), kit.Restricted, "true") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newScalingRig(t)
			web := r.deploy("web")
			defer r.proxy.HoldWatches("services")()
			change(r)
			r.Patch(web, `{"metadata":{"annotations":{"`+kit.StoredReplicas+`":"2"}},"spec":{"replicas":0}}`)
			kit.Eventually(t, "the reconciler to consider a restore", func() error {
				if r.count("list deployments") == 0 {
					return errors.New("it has not read the Deployment")
				}
				return nil
			})
			r.awaitIdle()
			r.AssertCount(web, "0, was 2")
		})
	}
}

func TestNoWorkloadIsWrittenTo(t *testing.T) {
	t.Parallel()
	for flag, logged := range map[string]string{"--scale-workloads=false": "needs the chart value workloads.enabled", "--dry-run=true": "would update workload"} {
		t.Run(flag, func(t *testing.T) {
			t.Parallel()
			r := newScalingRig(t, flag)
			down, stale := kit.Deployment("down", "app=down", 0), kit.Deployment("stale", "app=stale", 1)
			down.Annotations, stale.Annotations = map[string]string{kit.StoredReplicas: "2"}, map[string]string{kit.StoredReplicas: "2"}
			r.Create(down, stale, kit.Deployment("web", "app=web", 1), kit.Service("down", "app=down"), kit.Service("web", "app=web"))
			r.SetSelector("web", "app=next")
			wanted := []string{logged}
			if flag == "--dry-run=true" {
				wanted = append(wanted, "ScaleDown", "Restore", "ForgetReplicas")
			} else {
				r.AwaitSelector("web")
			}
			kit.Eventually(t, "the log", func() error {
				if i := slices.IndexFunc(wanted, func(part string) bool { return !strings.Contains(r.replica.Log(), part) }); i >= 0 {
					return errors.New("it lacks " + wanted[i])
				}
				return nil
			})
			r.awaitIdle()
			if n := r.count("patch deployments"); n > 0 {
				t.Errorf("%d writes to Deployments", n)
			}
		})
	}
}
