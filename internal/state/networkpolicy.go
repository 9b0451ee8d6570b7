package state

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

// NetworkPolicy is the record of a NetworkPolicy.
type NetworkPolicy struct {
	Namespace string
	Name      string
	Pods      PodChoice
	// Ingress and Egress are nil where the policy does not limit that direction.
	Ingress, Egress []Rule
}

// PodChoice is a policy's podSelector, or a peer's.
type PodChoice struct {
	matcher Matcher
	// mentionsHolder means that it has the holder's label, which its author must have meant.
	mentionsHolder bool
}

// Rule allows traffic with any of its peers on any of its ports. An empty list stands for all.
type Rule struct {
	Peers []Peer
	Ports []PolicyPort
}

// Peer is one entry of a rule's from or to.
type Peer struct {
	// ID is the same for two peers that are written alike.
	ID   string
	Pods PodChoice
	// namespaces matches all of them if the peer has no namespaceSelector.
	namespaces Matcher
}

// PolicyPort is a port's name, or a range of numbers.
type PolicyPort struct {
	Protocol    corev1.Protocol
	Name        string
	First, Last int32
}

func newNetworkPolicy(n *networkingv1.NetworkPolicy) *NetworkPolicy {
	policy := &NetworkPolicy{Namespace: n.Namespace, Name: n.Name, Pods: newPodChoice(&n.Spec.PodSelector)}
	// A manifest may leave the types to the API server's defaults.
	types := n.Spec.PolicyTypes
	if len(types) == 0 || slices.Contains(types, networkingv1.PolicyTypeIngress) {
		policy.Ingress = []Rule{}
		for _, rule := range n.Spec.Ingress {
			policy.Ingress = append(policy.Ingress, newRule(rule.From, rule.Ports))
		}
	}
	if len(types) == 0 && len(n.Spec.Egress) > 0 || slices.Contains(types, networkingv1.PolicyTypeEgress) {
		policy.Egress = []Rule{}
		for _, rule := range n.Spec.Egress {
			policy.Egress = append(policy.Egress, newRule(rule.To, rule.Ports))
		}
	}
	return policy
}

func newRule(peers []networkingv1.NetworkPolicyPeer, ports []networkingv1.NetworkPolicyPort) (rule Rule) {
	for _, peer := range peers {
		id, _ := json.Marshal(peer) // It always encodes, and in order.
		rule.Peers = append(rule.Peers, Peer{
			ID: string(id), Pods: newPodChoice(peer.PodSelector),
			namespaces: newMatcher(cmp.Or(peer.NamespaceSelector, &metav1.LabelSelector{})),
		})
	}
	for _, port := range ports {
		at := ptr.Deref(port.Port, intstr.IntOrString{})
		allowed := PolicyPort{Protocol: ptr.Deref(port.Protocol, corev1.ProtocolTCP), Name: at.StrVal, First: at.IntVal, Last: ptr.Deref(port.EndPort, at.IntVal)}
		if port.Port == nil {
			allowed.First, allowed.Last = 1, 65535
		}
		rule.Ports = append(rule.Ports, allowed)
	}
	return rule
}

func newPodChoice(selector *metav1.LabelSelector) PodChoice {
	selector = cmp.Or(selector, &metav1.LabelSelector{})
	_, mentioned := selector.MatchLabels[marks.Holder]
	return PodChoice{newMatcher(selector), mentioned || slices.ContainsFunc(selector.MatchExpressions, func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == marks.Holder
	})}
}

// Selects reports whether it selects a pod with these labels.
func (c PodChoice) Selects(podLabels labelset.Set) bool { return c.matcher.matches(podLabels) }

// Names reports whether it selects a holder, which has these labels, by the holder's own label.
func (c PodChoice) Names(holderLabels labelset.Set) bool {
	return c.mentionsHolder && c.Selects(holderLabels)
}

// MayInclude reports whether the peer may stand for a pod of the policy's own namespace.
// An ipBlock may, since network plugins differ in whether one matches pods.
func (p Peer) MayInclude(namespace *Namespace, podLabels labelset.Set) bool {
	return p.namespaces.matches(namespace.Labels) && p.Pods.Selects(podLabels)
}

// NetworkPolicies yields every NetworkPolicy.
func (ix *Index) NetworkPolicies() iter.Seq[*NetworkPolicy] {
	return all[*NetworkPolicy](ix, KindNetworkPolicy)
}

// Key implements Record.
func (n *NetworkPolicy) Key() Key { return Key{KindNetworkPolicy, n.Namespace, n.Name} }
