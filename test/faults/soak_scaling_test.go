package faults

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// The soak's part for the policy ScaleDown. Its one Deployment is paused, and has no pods.

const soakDeployment = "paused"

// exposeOrDelete gives the Deployment a Service, or takes that away. Chance alone
// seldom leaves it with one Service, under the right policy.
func (u *user) exposeOrDelete(ctx context.Context) error {
	if u.deployment == nil {
		return u.toggleDeployment(ctx)
	}
	service := kit.Service(serviceNames[0], u.deployment.String(), kit.ScalesDown, pick(u, plain, plain, kit.Annotation(kit.DeletionDelay, "1s")))
	if err := u.Client.Create(ctx, service); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return u.Client.Delete(ctx, service)
}

func (u *user) editDeployment(ctx context.Context) error {
	deployment := kit.Deployment(soakDeployment, "", 0)
	if u.random.IntN(4) == 0 {
		return u.Client.Patch(ctx, deployment, merge(`{"metadata":{"annotations":{%q:%s}}}`, kit.Keep, pick(u, `"true"`, "null", "null")))
	}
	// With the version as a precondition, the answer is of a change that the user made.
	if err := u.Client.Get(ctx, client.ObjectKeyFromObject(deployment), deployment); err != nil {
		return err
	}
	before := deployment.ResourceVersion
	err := u.Client.Patch(ctx, deployment, merge(`{"metadata":{"resourceVersion":%q},"spec":{"replicas":%d}}`, before, pick(u, 0, 2, 3, 4)))
	if err == nil && deployment.ResourceVersion != before {
		u.scaled.Insert(deployment.ResourceVersion)
	}
	return err
}

func deploymentSchedule(d *appsv1.Deployment) (s schedule, ok bool) {
	ok = json.Unmarshal([]byte(d.Annotations[kit.DeleteAfter]), &s) == nil
	return s, ok
}

func protected(d *appsv1.Deployment, services []*corev1.Service) bool {
	return *d.Spec.Replicas == 0 || cmp.Or(d.Annotations[kit.Keep], "false") != "false" || slices.ContainsFunc(services, func(s *corev1.Service) bool {
		return s.DeletionTimestamp == nil && selects(s.Spec.Selector, d.Spec.Template.Labels)
	})
}

// scalesDown reports whether s calls for a scale-down, at once or after its delay, among the given Services.
func scalesDown(s *corev1.Service, d *appsv1.Deployment, services []*corev1.Service) bool {
	givenUp := selects(kit.Labels(s.Annotations[kit.OriginalSelector]), d.Spec.Template.Labels)
	if s.DeletionTimestamp != nil {
		givenUp = (givenUp || selects(s.Spec.Selector, d.Spec.Template.Labels)) && held(s) &&
			!slices.Contains(s.Finalizers, metav1.FinalizerOrphanDependents) && !d.CreationTimestamp.After(s.DeletionTimestamp.Time)
	}
	return givenUp && s.Annotations[kit.DeletionPolicy] == "ScaleDown" && !optedOut(s) && d.Annotations[kit.StoredReplicas] == "" && !protected(d, services) &&
		!slipSpares(s, d.Spec.Template.Labels, d.CreationTimestamp)
}

func restores(s *corev1.Service, d *appsv1.Deployment) bool {
	return s.DeletionTimestamp == nil && !optedOut(s) && selects(s.Spec.Selector, d.Spec.Template.Labels)
}

func (u *user) deploymentAtRest(ctx context.Context, services []corev1.Service) error {
	var d appsv1.Deployment
	if err := u.Client.Get(ctx, client.ObjectKey{Name: soakDeployment}, &d); err != nil {
		return client.IgnoreNotFound(err)
	}
	_, scheduled := deploymentSchedule(&d)
	wanted := *d.Spec.Replicas > 0 || slices.ContainsFunc(services, func(s corev1.Service) bool { return restores(&s, &d) })
	if scheduled || d.Annotations[kit.StoredReplicas] != "" && wanted {
		return fmt.Errorf("the count of the Deployment is %q", kit.Count(&d))
	}
	return nil
}

// deploymentChanged judges each change of the count or of our annotations that the user did not make.
func (a *auditor) deploymentChanged(d *appsv1.Deployment, gone bool, seen time.Time) {
	before := a.deployment
	if a.deployment = d; gone {
		a.deployment = nil
	}
	if before == nil || gone || a.user.scaled.Has(d.ResourceVersion) {
		return
	}
	atSomeMoment := func(test func([]*corev1.Service) bool) bool { return slices.ContainsFunc(a.moments, test) }
	calledFor := func(scheduled bool) bool {
		return atSomeMoment(func(services []*corev1.Service) bool {
			return slices.ContainsFunc(services, func(s *corev1.Service) bool { return schedules(s) == scheduled && scalesDown(s, before, services) })
		})
	}
	was, wasScheduled := deploymentSchedule(before)
	is, isScheduled := deploymentSchedule(d)
	calledOff := func(services []*corev1.Service) bool {
		s := was.unrecorded(services)
		return protected(before, services) || s != nil && (!scalesDown(s, before, services) || slipMaySpare(s, d.Spec.Template.Labels, d.CreationTimestamp))
	}
	switch from, to := *before.Spec.Replicas, *d.Spec.Replicas; {
	case to == 0 && from > 0:
		a.scaleDowns++
		elapsed := wasScheduled && !seen.Before(was.Time) && atSomeMoment(func(services []*corev1.Service) bool {
			return !protected(before, services) && was.unrecorded(services) == nil
		})
		if !calledFor(false) && !elapsed {
			a.fail(&a.wrongScalings, d, "was scaled down, and the rules spare it")
		}
		if d.Annotations[kit.StoredReplicas] != fmt.Sprint(from) {
			a.fail(&a.lostCounts, d, "was scaled down without its count")
		}
	case to != from:
		a.restores++
		// No mark shows that a restore is under way, so one may land after a rest.
		selected := slices.ContainsFunc(slices.Concat(slices.Concat(a.lastMoments...), slices.Concat(a.moments...)), func(s *corev1.Service) bool { return restores(s, d) })
		if from != 0 || before.Annotations[kit.StoredReplicas] != fmt.Sprint(to) || !selected {
			a.fail(&a.wrongScalings, d, fmt.Sprintf("was scaled from %d to %d", from, to))
		}
	case to == 0 && d.Annotations[kit.StoredReplicas] != before.Annotations[kit.StoredReplicas]:
		a.fail(&a.lostCounts, d, "had its stored count changed at zero")
	case isScheduled && is != was && !calledFor(true):
		a.fail(&a.wrongScalings, d, "was scheduled for a scale-down, and the rules spare it")
	case wasScheduled && !isScheduled && !atSomeMoment(calledOff):
		a.fail(&a.missed, d, "had its scale-down cancelled for no reason")
	}
}

// owesScaleDown reports whether a Service has yet to scale the Deployment down, or to schedule that.
func (a *auditor) owesScaleDown(s *corev1.Service) bool {
	if a.deployment == nil {
		return false
	}
	_, scheduled := deploymentSchedule(a.deployment)
	return (!scheduled || !schedules(s)) && !slipMaySpare(s, a.deployment.Spec.Template.Labels, a.deployment.CreationTimestamp) &&
		scalesDown(s, a.deployment, a.moments[len(a.moments)-1])
}
