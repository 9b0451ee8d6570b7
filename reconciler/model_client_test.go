package reconciler_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	policyv1client "k8s.io/client-go/kubernetes/typed/policy/v1"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/plan"
)

// client answers the reconciler's requests from the simulated API server. A
// request that it does not implement reaches a nil interface, and panics.
type client struct {
	corev1client.CoreV1Interface
	*history
}

type namespaceClient struct {
	corev1client.NamespaceInterface
	*history
}

type serviceClient struct {
	corev1client.ServiceInterface
	*history
}

type podClient struct {
	corev1client.PodInterface
	*history
}

func (c client) Namespaces() corev1client.NamespaceInterface {
	return namespaceClient{history: c.history}
}
func (c client) Services(string) corev1client.ServiceInterface {
	return serviceClient{history: c.history}
}
func (c client) Pods(string) corev1client.PodInterface { return podClient{history: c.history} }

// fault is what happens to one of the controller's writes.
type fault string

const (
	refused fault = "refused"
	// unacknowledged is stored, and reported as an error.
	unacknowledged fault = "unacknowledged"
)

var errDead = errors.New("the process has died")

// write makes one write, unless the process dies first or a fault awaits it.
func (h *history) write(ctx context.Context, store func() error) error {
	h.running.service = serviceOf(ctx)
	if !h.running.pause() {
		return errDead
	}
	if len(h.faults) == 0 {
		return store()
	}
	f := h.faults[0]
	h.faults = h.faults[1:]
	if f == unacknowledged {
		_ = store()
	}
	return apierrors.NewInternalError(errors.New(string(f)))
}

func notFound(resource, name string) error {
	return apierrors.NewNotFound(corev1.Resource(resource), name)
}

func namespaceTerminating(resource, name string) error {
	refusal := apierrors.NewForbidden(corev1.Resource(resource), name, errors.New("the namespace is being terminated"))
	refusal.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause}}
	return refusal
}

func conflict(resource, name string) error {
	return apierrors.NewConflict(corev1.Resource(resource), name, errors.New("it has changed"))
}

func (c namespaceClient) Get(context.Context, string, metav1.GetOptions) (*corev1.Namespace, error) {
	if !c.running.pause() {
		return nil, errDead
	}
	c.running.read.namespace = new(c.namespace)
	return c.namespace.object(), nil
}

func (c client) PolicyV1() policyv1client.PolicyV1Interface { return policyClient{history: c.history} }

type policyClient struct {
	policyv1client.PolicyV1Interface
	*history
}

type budgetClient struct {
	policyv1client.PodDisruptionBudgetInterface
	*history
}

func (c policyClient) PodDisruptionBudgets(string) policyv1client.PodDisruptionBudgetInterface {
	return budgetClient{history: c.history}
}

func (c budgetClient) List(context.Context, metav1.ListOptions) (*policyv1.PodDisruptionBudgetList, error) {
	if !c.running.pause() {
		return nil, errDead
	}
	c.running.read.budgets = maps.Clone(c.budgets)
	list := &policyv1.PodDisruptionBudgetList{}
	for name, b := range c.budgets {
		list.Items = append(list.Items, *b.object(name))
	}
	return list, nil
}

func (c serviceClient) List(context.Context, metav1.ListOptions) (*corev1.ServiceList, error) {
	if !c.running.pause() {
		return nil, errDead
	}
	c.running.read.services = maps.Clone(c.services)
	list := &corev1.ServiceList{}
	for _, v := range c.services {
		list.Items = append(list.Items, *v.object())
	}
	return list, nil
}

func (c serviceClient) Patch(ctx context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, subresource ...string) (*corev1.Service, error) {
	var answer *corev1.Service
	err := c.write(ctx, func() error {
		stored := c.services[name]
		if stored == nil {
			return notFound("services", name)
		}
		patched := applyPatch(stored.object(), patch)
		if patched.ResourceVersion != strconv.Itoa(stored.version) {
			return conflict("services", name)
		}
		if c.refusesMarks && len(subresource) == 0 {
			return apierrors.NewInternalError(errors.New(string(refused)))
		}
		v := *stored
		if len(subresource) > 0 {
			v.backed = meta.FindStatusCondition(patched.Status.Conditions, "servicepods.io/Backed")
			v.serving = meta.FindStatusCondition(patched.Status.Conditions, "servicepods.io/Serving")
			v.swept = ptr.Deref(meta.FindStatusCondition(patched.Status.Conditions, "servicepods.io/Swept"), metav1.Condition{}).Message
			v.yielded = ptr.Deref(meta.FindStatusCondition(patched.Status.Conditions, "servicepods.io/Yielded"), metav1.Condition{}).Message
			if v.swept != stored.swept && v.swept != "" {
				c.fail(survivor, "%s was given the condition Swept", name)
			}
			if v.backed != nil {
				c.counts.reasons[plan.Reason(v.backed.Reason)] = true
			}
		} else {
			v.finalizer, v.annotations = slices.Contains(patched.Finalizers, ourFinalizer), patched.Annotations
			c.noteMarks(stored, &v)
		}
		if !reflect.DeepEqual(&v, stored) {
			v.version = c.putService(v)
		}
		answer = v.object()
		return nil
	})
	return answer, err
}

// applyPatch serves for a merge patch too, where that has no list.
func applyPatch[T corev1.Service | corev1.Pod | appsv1.Deployment | appsv1.StatefulSet | batchv1.CronJob](object *T, patch []byte) *T {
	original, err := json.Marshal(object)
	if err != nil {
		panic(err)
	}
	merged, err := strategicpatch.StrategicMergePatch(original, patch, object)
	if err != nil {
		panic(err)
	}
	patched := new(T)
	if err := json.Unmarshal(merged, patched); err != nil {
		panic(err)
	}
	return patched
}

// noteMarks judges the controller's change to a Service's marks, and updates the oracle's memory.
func (h *history) noteMarks(before, after *service) {
	h.logf("  %s: marks it, as %v", before.name, after)
	if after.annotations.has(keyCutoff) && after.annotations[keyCutoff] != before.annotations[keyCutoff] {
		h.fail(wrongRest, "%s was given a cutoff", before.name)
	}
	after.copiedOriginal = after.copiedOriginal && after.annotations.has(keyOriginal) && after.annotations[keyOriginal] == before.annotations[keyOriginal]
	h.judgeSurvivors(before)
	h.judgeRunningWorkloads(before)
	switch {
	case !after.annotations.has(keyOriginal):
		after.actedOn = nil
	case after.deleted == 0:
		after.actedOn = after.selects()
	}
	after.untrusted = after.untrusted && len(after.selects()) > 0
}

func (c podClient) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Pod, error) {
	if !c.running.pause() {
		return nil, errDead
	}
	if c.pods[name] == nil {
		return nil, notFound("pods", name)
	}
	return c.pods[name].object(), nil
}

func (c podClient) List(_ context.Context, options metav1.ListOptions) (*corev1.PodList, error) {
	if !c.running.pause() {
		return nil, errDead
	}
	selector, err := labels.Parse(options.LabelSelector)
	if err != nil {
		return nil, err
	}
	if c.running.read.pods == nil {
		c.running.read.pods = maps.Clone(c.pods)
	}
	c.running.read.podLists = append(c.running.read.podLists, maps.Clone(c.pods))
	c.running.read.selectors = append(c.running.read.selectors, selector)
	list := &corev1.PodList{}
	for _, p := range c.pods {
		if selector.Matches(labels.Set(p.labels)) {
			list.Items, c.running.read.listed[p.name] = append(list.Items, *p.object()), p
		}
	}
	return list, nil
}

func (c podClient) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return c.write(ctx, func() error {
		p := c.pods[name]
		if p == nil {
			return notFound("pods", name)
		}
		if only := options.Preconditions; only != nil &&
			(only.UID != nil && string(*only.UID) != p.uid || only.ResourceVersion != nil && *only.ResourceVersion != strconv.Itoa(p.version)) {
			return conflict("pods", name)
		}
		c.logf("  %s: deletes pod %s", c.running.service, name)
		switch {
		case p.isHolder():
			c.judgeHolderDeletion(p)
		case c.running.service == "":
			c.judgeScheduledDeletion(p)
		default:
			c.judgeDeletion(p)
		}
		c.terminate(*p)
		return nil
	})
}

func (c podClient) Patch(ctx context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*corev1.Pod, error) {
	var answer *corev1.Pod
	err := c.write(ctx, func() error {
		stored := c.pods[name]
		if stored == nil {
			return notFound("pods", name)
		}
		patched := applyPatch(stored.object(), patch)
		if patched.ResourceVersion != strconv.Itoa(stored.version) {
			return conflict("pods", name)
		}
		p := *stored
		p.annotations = patched.Annotations
		c.logf("  %s: annotates %v", c.running.service, &p)
		switch {
		case p.isHolder():
			c.judgeRetirement(stored, &p)
		case p.annotations[keyDiagnosis] == stored.annotations[keyDiagnosis]:
			c.judgeAnnotation(stored, &p)
		case !p.placeholder:
			c.fail(wrongRest, "pod %s is no placeholder, and was given a diagnosis", name)
		}
		c.putPod(p)
		answer = patched
		return nil
	})
	return answer, err
}

func (c podClient) Create(ctx context.Context, request *corev1.Pod, _ metav1.CreateOptions) (*corev1.Pod, error) {
	return request, c.write(ctx, func() error {
		if c.namespace.terminating {
			return namespaceTerminating("pods", request.Name)
		}
		if c.pods[request.Name] != nil {
			return apierrors.NewAlreadyExists(corev1.Resource("pods"), request.Name)
		}
		c.logf("  %s: creates pod %s", c.running.service, request.Name)
		parent := request.OwnerReferences[0]
		p := pod{
			name: request.Name, uid: c.newUID(), created: c.second(), phase: starting,
			labels: request.Labels, annotations: request.Annotations, owner: owner{parent.Kind, parent.Name, string(parent.UID)},
			createdFor: c.running.service, request: request,
		}
		if p.isHolder() {
			p.prompt, p.relaying, p.stuck = !c.oneIn(4), c.oneIn(2), c.oneIn(8)
			c.judgeHolderCreation(&p)
		} else {
			p.placeholder = imageOf(request) == placeholderImage
			c.judgeCreation(request)
		}
		c.putPod(p)
		return nil
	})
}

func imageOf(p *corev1.Pod) string { return p.Spec.Containers[0].Image }
