//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func networkPolicies(t *testing.T) {
	enforceNetworkPolicies(t)
	together(t, map[string]func(*testing.T){
		"a policy for the application alone": policyForTheApplication,
		"a policy for the whole namespace":   policyForTheNamespace,
		"no egress":                          policyAgainstEgress,
		"a blocked call":                     blockedCall,
		"a blocked relay":                    blockedRelay,
	})
}

func selecting(labels string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: kit.Labels(labels)}
}

// admitOnly closes the pods with these labels to all but one peer.
func admitOnly(name, labels string, from networkingv1.NetworkPolicyPeer) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: *selecting(labels),
			Ingress:     []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{from}}},
		},
	}
}

// clientIn returns a route to the Service from a new pod, which has the label role=name.
func (s *sleeper) clientIn(ns *kit.Namespace, name string) route {
	return newRelay(s.t, ns, name, s.clusterIP().address, corev1.ResourceRequirements{})
}

func (s *sleeper) applySamplePolicy() {
	s.ns.Kubectl("", "apply", "--filename", filepath.Join(root, "config", "samples", "holder-network-policy.yaml"))
}

// awaitShutOut waits for the enforcer, which takes a moment to learn of a pod. It wakes nothing.
func awaitShutOut(t *testing.T, r route) {
	t.Helper()
	kit.Eventually(t, r.name+" to be shut out", func() error {
		if r.checkHealth() == nil {
			return errors.New("it was answered")
		}
		return nil
	})
}

// A holder that this policy does not cover would answer anyone, and could not reach the application.
func policyForTheApplication(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage), admitOnly("friends", "app=shop", networkingv1.NetworkPolicyPeer{PodSelector: selecting("role=friend")}))
	s.scale(1)
	friend, stranger := s.clientIn(s.ns, "friend"), s.clientIn(s.ns, "stranger")
	s.awaitAwake()
	kit.Eventually(t, "the friend to be admitted", friend.checkHealth)
	awaitShutOut(t, stranger)

	s.scale(0)
	s.ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", "NetworkPolicy")
	s.awaitNoPods()
	if err := visitOnce(stranger); err == nil {
		t.Error("the stranger reached the application")
	}
	if joined := s.ns.HolderSlices(s.service.Name); len(joined) > 0 {
		t.Errorf("the holder has joined by %s", joined[0].Name)
	}
	s.assertAtZero()

	s.applySamplePolicy()
	holder := s.awaitAsleep()
	kit.Eventually(t, "the friend to reach the holder", friend.reachesHolder)
	if got := friend.postLater(t)(); got.body != holder.Status.PodIP {
		t.Errorf("the friend's request came from %s, and not from the holder", got.body)
	}
	s.awaitAwake()
	awaitShutOut(t, stranger)
}

// This one treats the holder like the application, and so needs no other.
func policyForTheNamespace(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage), admitOnly("neighbours", "", networkingv1.NetworkPolicyPeer{PodSelector: selecting("")}))
	neighbour, outsider := s.clientIn(s.ns, "neighbour"), s.clientIn(newNamespace(t), "outsider")
	s.awaitAsleep()
	kit.Eventually(t, "the neighbour to reach the holder", neighbour.reachesHolder)
	awaitShutOut(t, outsider)
	if err := visitOnce(outsider); err == nil {
		t.Error("the outsider reached the application")
	}
	s.assertAtZero()
	must(t, visitOnce(neighbour))
}

func policyAgainstEgress(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage), &networkingv1.NetworkPolicy{
		ObjectMeta: metav1.ObjectMeta{Name: "no-egress"},
		Spec:       networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress}},
	})
	s.ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", "NetworkPolicy")
	s.applySamplePolicy()
	s.awaitAsleep()
	must(t, visitOnce(s.clusterIP()))
}

// blockedCall has the policy in the controller's namespace, where no rule of ours looks.
func blockedCall(t *testing.T) {
	ns := newNamespace(t)
	policy := admitOnly("all-but-one", "", networkingv1.NetworkPolicyPeer{NamespaceSelector: &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: []string{ns.Name}}},
	}})
	policy.Namespace = releaseNamespace
	must(t, env.Client.Create(t.Context(), policy))
	allow := func() { must(t, client.IgnoreNotFound(env.Client.Delete(context.WithoutCancel(t.Context()), policy))) }
	t.Cleanup(allow)
	controller := newRelay(t, ns, "prober", replicas(t)[0].Status.PodIP+":8081", corev1.ResourceRequirements{})
	kit.Eventually(t, "the controller to be out of reach", func() error {
		if got, err := get(t.Context(), controller.address); err == nil {
			return fmt.Errorf("it answers %d", got.status)
		}
		return nil
	})

	s := newShop(t, ns, kit.OnDemand, shopDeployment(appImage))
	ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", "cannot reach the controller")
	if joined := s.ns.HolderSlices(s.service.Name); len(joined) > 0 {
		t.Errorf("the holder has joined by %s", joined[0].Name)
	}
	allow()
	ns.AwaitServing("shop", metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
	s.awaitAsleep()
	must(t, visitOnce(s.clusterIP()))
}

// blockedRelay drops packets by a rule that no NetworkPolicy shows, as a CNI's own kind of policy would.
func blockedRelay(t *testing.T) {
	s := newSleeper(t, shopDeployment(appImage))
	holder := s.awaitAsleep()
	iptables := func(verb string) {
		// kube-router rewrites the filter table.
		_, err := env.Exec(context.WithoutCancel(t.Context()), "", "iptables", "--wait", "--table", "mangle", verb, "FORWARD",
			"--source", holder.Status.PodIP, "--protocol", "tcp", "--dport", "8080", "--jump", "DROP")
		must(t, err)
	}
	iptables("--insert")
	allow := sync.OnceFunc(func() { iptables("--delete") })
	t.Cleanup(allow)

	awaitAnswer := s.clusterIP().postLater(t)
	s.ns.AwaitEvent("shop", "Warning WakeBlocked", "cannot reach")
	allow()
	awaitAnswer()
}
