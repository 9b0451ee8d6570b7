package kit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// OnDemand gives a Service or a Namespace the creation policy OnDemand.
func OnDemand(meta *metav1.ObjectMeta) { Annotation(CreationPolicy, "OnDemand")(meta) }

// Headless returns the Service with no ClusterIP.
func Headless(service *corev1.Service) *corev1.Service {
	service.Spec.ClusterIP = corev1.ClusterIPNone
	return service
}

// Holders returns the holders that are not being deleted.
func (ns *Namespace) Holders() []corev1.Pod {
	ns.t.Helper()
	return ns.Pods(Holder + "=true")
}

// HolderSlices returns the EndpointSlices that servicepods has written for a Service, or with "" for any.
func (ns *Namespace) HolderSlices(service string) []discoveryv1.EndpointSlice {
	ns.t.Helper()
	var list discoveryv1.EndpointSliceList
	ns.must(ns.Client.List(ns.t.Context(), &list, client.MatchingLabels{discoveryv1.LabelManagedBy: "servicepods.io"}))
	return slices.DeleteFunc(list.Items, func(slice discoveryv1.EndpointSlice) bool {
		return service != "" && slice.Labels[discoveryv1.LabelServiceName] != service
	})
}

// AwaitJoined waits until one slice of ours leads the Service to a holder that is not being
// deleted, and returns that holder.
func (ns *Namespace) AwaitJoined(service string) Caller {
	ns.t.Helper()
	var holder corev1.Pod
	Eventually(ns.t, "a holder to join "+service, func() error {
		ours, holders := ns.HolderSlices(service), ns.Holders()
		for _, holder = range holders {
			if len(ours) == 1 && ours[0].Endpoints[0].TargetRef.UID == holder.UID {
				return nil
			}
		}
		return fmt.Errorf("it has %d slices of ours, and the holders are %v", len(ours), Names(holders))
	})
	return ns.As(&holder)
}

// AwaitUnjoined waits until HolderSlices is empty.
func (ns *Namespace) AwaitUnjoined(service string) {
	ns.t.Helper()
	Eventually(ns.t, "the holder's slices to go", func() error {
		if ours := ns.HolderSlices(service); len(ours) > 0 {
			return fmt.Errorf("%s leads to %s", ours[0].Name, ours[0].Endpoints[0].TargetRef.Name)
		}
		return nil
	})
}
