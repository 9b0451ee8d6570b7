package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// The soak's part for OnDemand, in namespaces of its own. Only the first Deployment has a Service, and pods.

var sleepingDeployments = []string{"web", "worker", "mailer"}

// sleeper is a user who puts a namespace to sleep and wakes it.
type sleeper struct {
	*user
	replica *atomic.Pointer[cluster.Controller]
	// mustWake means that since the last rest, the user has started a workload that slept.
	mustWake bool
	rests    atomic.Int64
}

// restFromNow returns a test of whether each sleeper has come to rest since the call.
func restFromNow(sleepers []*sleeper) func() bool {
	before := map[*sleeper]int64{}
	for _, s := range sleepers {
		before[s] = s.rests.Load()
	}
	return func() bool {
		return !slices.ContainsFunc(sleepers, func(s *sleeper) bool { return s.rests.Load() == before[s] })
	}
}

func newSleeper(t *testing.T, random *rand.Rand, replica *atomic.Pointer[cluster.Controller]) *sleeper {
	t.Helper()
	u := &user{Namespace: env.Namespace(t, kit.OnDemand), random: random, scaled: sets.New[string]()}
	for i, name := range sleepingDeployments {
		d := kit.Deployment(name, "app="+name, int32(i+1))
		d.Spec.Paused = i > 0
		u.Create(d)
	}
	u.Create(kit.Service("web", "app=web"))
	return &sleeper{user: u, replica: replica}
}

// round asks for sleep and disturbs it, and from the rest that follows, wakes the namespace and disturbs that.
func (s *sleeper) round(ctx context.Context, operations *atomic.Int64, disturbances int) error {
	for _, first := range []func(context.Context) error{s.askForSleep, pick(s.user, s.visit, s.visit, s.deploy)} {
		for i := range 1 + disturbances {
			operate := first
			if i > 0 {
				operate = pick(s.user, s.visit, s.deploy, s.stop, s.toggleKeep, s.evictHolder, s.evictHolder, s.interruptPolicy)
			}
			switch err := operate(ctx); {
			case err == nil:
				operations.Add(1)
			case !apierrors.IsNotFound(err) && !apierrors.IsConflict(err):
				return err
			}
		}
		if err := cluster.Await(ctx, "rest", s.atRest); err != nil {
			return err
		}
		s.mustWake = false
		s.rests.Add(1)
	}
	return nil
}

func (s *sleeper) askForSleep(ctx context.Context) (err error) {
	for _, name := range sleepingDeployments {
		err = errors.Join(err, s.Client.Patch(ctx, kit.Deployment(name, "", 0), merge(`{"metadata":{"annotations":{%q:%q}}}`, kit.SleepBy, inAnHour())))
	}
	return err
}

// visit calls as the holder does, until a replica answers.
func (s *sleeper) visit(ctx context.Context) error {
	return cluster.Await(ctx, "a visit to be answered", func(ctx context.Context) error {
		holders := s.Holders()
		if len(holders) == 0 {
			return errors.New("there is no holder")
		}
		return tryVisit(ctx, s.replica.Load(), s.As(&holders[0]))
	})
}

func (s *sleeper) deploy(ctx context.Context) error { return s.scale(ctx, pick(s.user, 1, 2, 3, 4)) }
func (s *sleeper) stop(ctx context.Context) error   { return s.scale(ctx, 0) }

func (s *sleeper) scale(ctx context.Context, replicas int) error {
	var d appsv1.Deployment
	if err := s.Client.Get(ctx, client.ObjectKey{Name: pick(s.user, sleepingDeployments...)}, &d); err != nil {
		return err
	}
	_, marked := sleptFrom(&d)
	before, slept := d.ResourceVersion, marked && *d.Spec.Replicas == 0
	err := s.Client.Patch(ctx, &d, merge(`{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, before, replicas))
	if err == nil && d.ResourceVersion != before {
		s.scaled.Insert(d.ResourceVersion)
		// A stop can take back a start before the controller has seen it.
		s.mustWake = replicas > 0 && (s.mustWake || slept)
	}
	return err
}

func (s *sleeper) toggleKeep(ctx context.Context) error {
	return s.Client.Patch(ctx, kit.Deployment(pick(s.user, sleepingDeployments...), "", 0),
		merge(`{"metadata":{"annotations":{%q:%s}}}`, kit.Keep, pick(s.user, `"true"`, "null", "null")))
}

func (s *sleeper) evictHolder(ctx context.Context) error {
	return s.Client.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(s.Name), client.HasLabels{kit.Holder})
}

// interruptPolicy takes OnDemand away until nothing sleeps.
func (s *sleeper) interruptPolicy(ctx context.Context) error {
	set := func(policy string) error {
		return cluster.Await(ctx, "the policy to be set", func(ctx context.Context) error {
			return s.Client.Patch(ctx, kit.Service("web", ""), merge(`{"metadata":{"annotations":{%q:%s}}}`, kit.CreationPolicy, policy))
		})
	}
	if err := set(`"Never"`); err != nil {
		return err
	}
	s.mustWake = false
	return errors.Join(cluster.Await(ctx, "the end of OnDemand to wake all", func(ctx context.Context) error {
		_, err := s.settled(ctx, true)
		return err
	}), set("null"))
}

// settled returns the Deployments by name, unless one is in the middle of a sleep or a wake.
func (s *sleeper) settled(ctx context.Context, awake bool) (map[string]appsv1.Deployment, error) {
	var list appsv1.DeploymentList
	if err := s.Client.List(ctx, &list); err != nil {
		return nil, err
	}
	byName := map[string]appsv1.Deployment{}
	for _, d := range list.Items {
		if _, marked := sleptFrom(&d); marked && (awake || *d.Spec.Replicas > 0) || d.Annotations[kit.SleepBy] != "" {
			return nil, fmt.Errorf("%s has %d replicas and the annotations %v", d.Name, *d.Spec.Replicas, d.Annotations)
		}
		byName[d.Name] = d
	}
	return byName, nil
}

func (s *sleeper) atRest(ctx context.Context) error {
	deployments, err := s.settled(ctx, s.mustWake)
	if err != nil {
		return err
	}
	var ours discoveryv1.EndpointSliceList
	if err := s.Client.List(ctx, &ours, client.MatchingLabels{discoveryv1.LabelManagedBy: "servicepods.io"}); err != nil {
		return err
	}
	// A twin that a kill has caused is retired, and on the simulated node it never exits.
	holders := slices.DeleteFunc(s.Holders(), func(p corev1.Pod) bool { return p.Annotations[kit.Retired] != "" })
	for _, slice := range ours.Items {
		if target := slice.Endpoints[0].TargetRef; !slices.ContainsFunc(holders, func(p corev1.Pod) bool { return p.UID == target.UID }) {
			return fmt.Errorf("slice %s is left on holder %s, which has gone or is retired", slice.Name, target.Name)
		}
	}
	if replicas := *deployments["web"].Spec.Replicas; len(holders) != 1 || (len(ours.Items) > 0) != (replicas == 0) {
		return fmt.Errorf("web has %d replicas, %d slices of ours and %d holders", replicas, len(ours.Items), len(holders))
	}
	return nil
}

// audit judges each change to a Deployment that the user did not make. One watch brought them, in order.
func (s *sleeper) audit(t *testing.T, versions []version, total *tally) {
	t.Helper()
	latest := map[string]*appsv1.Deployment{}
	for _, v := range versions {
		d, ok := v.Object.(*appsv1.Deployment)
		if !ok {
			continue
		}
		before := latest[d.Name]
		if latest[d.Name] = d; before == nil || s.scaled.Has(d.ResourceVersion) {
			continue
		}
		fail := func(count *int, what string) {
			*count++
			t.Errorf("%s at resource version %s %s: %v became %v", client.ObjectKeyFromObject(d), d.ResourceVersion, what, before.Annotations, d.Annotations)
		}
		was, slept := sleptFrom(before)
		is, _ := sleptFrom(d)
		switch from, to := *before.Spec.Replicas, *d.Spec.Replicas; {
		case from > 0 && to == 0:
			if total.sleeps++; is != from {
				fail(&total.lostCounts, "was put to sleep without its count")
			}
			if before.Annotations[kit.SleepBy] == "" || before.Annotations[kit.Keep] != "" {
				fail(&total.wrongScalings, "was put to sleep unasked, or with a keep mark")
			}
		case from == 0 && to > 0 && slept:
			if total.wakes++; to != was {
				fail(&total.lostCounts, fmt.Sprintf("woke to %d replicas", to))
			}
		case from != to && (from > 0 || d.Name != "web"):
			// A visit starts its own Service's workload, whoever stopped that.
			fail(&total.wrongScalings, fmt.Sprintf("was scaled from %d to %d", from, to))
		case to == 0 && is != was:
			fail(&total.lostCounts, "had its stored count changed at zero")
		}
	}
}
