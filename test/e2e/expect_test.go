package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func assertEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// marks is what admission and the reconciler write into a Service's metadata.
type marks struct {
	Finalizer            bool
	Original, Restricted string
}

func marksOf(s *corev1.Service) marks {
	return marks{slices.Contains(s.Finalizers, kit.Finalizer), s.Annotations[kit.OriginalSelector], s.Annotations[kit.Restricted]}
}

func enrolled(selector string) marks   { return marks{Finalizer: true, Original: selector} }
func restricted(selector string) marks { return marks{true, selector, "true"} }

// untouched returns an error if the Service has a mark, the condition or a pod of ours.
func untouched(ns *kit.Namespace, name string) error {
	s := ns.Service(name)
	_, annotated := s.Annotations[kit.OriginalSelector]
	condition, pods := s.Status.Conditions, kit.Names(ns.OurPods(name))
	if annotated || marksOf(s) != (marks{}) || len(condition) > 0 || len(pods) > 0 {
		return fmt.Errorf("%s has marks %+v, condition %v and pods %v", name, marksOf(s), condition, pods)
	}
	return nil
}

func awaitUntouched(t *testing.T, ns *kit.Namespace, name string) {
	t.Helper()
	kit.Eventually(t, "every trace to leave "+name, func() error { return untouched(ns, name) })
}

func assertNoPodFor(t *testing.T, ns *kit.Namespace, service string) {
	t.Helper()
	if pods := ns.OurPods(service); len(pods) > 0 {
		t.Errorf("%s has pods of ours: %v", service, kit.Names(pods))
	}
}

// deleteService returns when the Service has gone, and so has made every deletion that it will.
func deleteService(ns *kit.Namespace, name string) {
	service := ns.Service(name)
	ns.Delete(service)
	ns.AwaitGone(service)
}

// deploy creates a Deployment of one pod, and returns that pod.
func deploy(ns *kit.Namespace, name, labels string) *corev1.Pod {
	ns.Create(kit.Deployment(name, labels, 1))
	return &ns.AwaitReadyPods(labels, 1)[0]
}

const holdFinalizer = "test.servicepods.io/hold"

// held keeps an object terminating once it is deleted.
func held(meta *metav1.ObjectMeta) { meta.Finalizers = append(meta.Finalizers, holdFinalizer) }

func creation(policy string) kit.Option { return kit.Annotation(kit.CreationPolicy, policy) }
func deletion(policy string) kit.Option { return kit.Annotation(kit.DeletionPolicy, policy) }

var optedOut = kit.Label(kit.Enabled, "false")

func externalName(s *corev1.Service) *corev1.Service {
	s.Spec.Type, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "elsewhere.invalid"
	return s
}

// awaitNoPodFor allows for a pod that was created before its reason not to be was seen.
func awaitNoPodFor(t *testing.T, ns *kit.Namespace, service string) {
	t.Helper()
	kit.Eventually(t, service+" to have no pod of ours", func() error { return differs(kit.Names(ns.OurPods(service)), nil) })
}

// awaitEndpoints waits until exactly these pods are the Service's ready endpoints.
func awaitEndpoints(t *testing.T, ns *kit.Namespace, service string, pods ...string) {
	t.Helper()
	kit.Eventually(t, "the ready endpoints of "+service, func() error {
		var list discoveryv1.EndpointSliceList
		must(t, ns.Client.List(t.Context(), &list, client.MatchingLabels{discoveryv1.LabelServiceName: service}))
		var ready []string
		for _, slice := range list.Items {
			for _, endpoint := range slice.Endpoints {
				if *endpoint.Conditions.Ready {
					ready = append(ready, endpoint.TargetRef.Name)
				}
			}
		}
		return differs(slices.Sorted(slices.Values(ready)), slices.Sorted(slices.Values(pods)))
	})
}

func differs[T any](got, want T) error {
	if diff := cmp.Diff(want, got); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}
