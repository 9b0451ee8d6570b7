package plan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/state"
)

// The holder has neither the application's labels nor, as a rule, its ports. So a NetworkPolicy
// may let in callers that it keeps from the application, or keep out ones that it lets in.

// policyObstacle keeps the holder away from a Service unless the namespace's policies treat it
// as they do the application, or one names its label.
func (p *Planner) policyObstacle(h Held) Why {
	n := network{namespaceOf(h.ix), slices.SortedFunc(h.ix.NetworkPolicies(), func(a, b *state.NetworkPolicy) int { return cmp.Compare(a.Name, b.Name) })}
	if len(n.policies) == 0 {
		return Why{}
	}
	holderLabels := podspec.HolderLabels(p.Settings.PlaceholderOverrides)
	for _, pod := range h.podKinds() {
		if n.names(holderLabels, pod.labels) {
			continue
		}
		table := pod.ports.Table()
		for _, port := range h.Ports {
			number := table.Number(port)
			app := socket{pod.labels, number, number, port.Target.StrVal, table}
			holder := socket{labels: holderLabels, first: firstHolderPort, last: lastHolderPort}
			if h.Service.Headless {
				holder.first, holder.last = h.targetNumber(port), h.targetNumber(port)
			}
			if policy := n.tellsApart(app, holder); policy != nil {
				return Why{WakeBlocked, "NetworkPolicy " + policy.Name + " does not treat the holder like the application; add one that names the label " + marks.Holder}
			}
		}
	}
	return Why{}
}

// podKind is what a NetworkPolicy can tell of a pod.
type podKind struct {
	labels labelset.Set
	ports  state.DeclaredPorts
}

// podKinds describes, in order, every pod that the holder might relay to.
func (h Held) podKinds() []podKind {
	kinds := sets.New[podKind]()
	for _, w := range h.servers {
		kinds.Insert(podKind{w.PodLabels(), w.Ports})
	}
	for pod := range h.ix.RealPods(h.Service.Selector) {
		if h.counts(pod) {
			kinds.Insert(podKind{pod.Labels, pod.Ports()})
		}
	}
	if len(kinds) == 0 {
		return []podKind{{labels: h.Service.Selector}}
	}
	return slices.SortedFunc(maps.Keys(kinds), func(a, b podKind) int {
		return cmp.Or(cmp.Compare(a.labels, b.labels), cmp.Compare(a.ports, b.ports))
	})
}

// socket is a pod's TCP port, or a range that it may be anywhere in.
type socket struct {
	labels      labelset.Set
	first, last int32
	name        string
	declared    state.PortTable
}

func (s socket) isAllowedBy(rule state.Rule) bool {
	return len(rule.Ports) == 0 || slices.ContainsFunc(rule.Ports, func(port state.PolicyPort) bool {
		switch {
		case port.Protocol != corev1.ProtocolTCP:
			return false
		case port.Name != "":
			named := state.Port{Protocol: corev1.ProtocolTCP, Target: intstr.FromString(port.Name)}
			return port.Name == s.name || s.declared.Has(named) && s.declared.Number(named) == s.first
		}
		return port.First <= s.first && s.last <= port.Last
	})
}

// network is a namespace's policies, by name.
type network struct {
	namespace *state.Namespace
	policies  []*state.NetworkPolicy
}

// names reports whether a policy is for the holder, or is for the application and admits the holder by its label.
func (n network) names(holder, app labelset.Set) bool {
	admitsHolder := func(rule state.Rule) bool {
		return slices.ContainsFunc(rule.Peers, func(peer state.Peer) bool { return peer.Pods.Names(holder) && peer.MayInclude(n.namespace, holder) })
	}
	return slices.ContainsFunc(n.policies, func(policy *state.NetworkPolicy) bool {
		return policy.Pods.Names(holder) || policy.Pods.Selects(app) && slices.ContainsFunc(policy.Ingress, admitsHolder)
	})
}

// tellsApart returns a policy under which the holder is no faithful stand-in for the application, or nil.
func (n network) tellsApart(app, holder socket) *state.NetworkPolicy {
	appCallers, appLimit := n.callers(app)
	holderCallers, holderLimit := n.callers(holder)
	admitsHolder := slices.ContainsFunc(appCallers, func(peer state.Peer) bool { return peer.MayInclude(n.namespace, holder.labels) })
	sameCallers := slices.EqualFunc(appCallers, holderCallers, func(a, b state.Peer) bool { return a.ID == b.ID })
	if (appLimit == nil) != (holderLimit == nil) || appLimit != nil && (!sameCallers || !admitsHolder) {
		return cmp.Or(appLimit, holderLimit)
	}

	var confining *state.NetworkPolicy
	relays := false
	for _, policy := range n.policies {
		reachesApp := n.letsOut(policy, app)
		if reachesApp != n.letsOut(policy, holder) {
			return policy
		}
		if policy.Egress != nil && policy.Pods.Selects(holder.labels) {
			confining, relays = cmp.Or(confining, policy), relays || reachesApp
		}
	}
	if relays {
		return nil
	}
	return confining
}

// callers returns, in order, who may connect to a socket, and the first policy that limits
// that. The policy is nil if anyone may.
func (n network) callers(to socket) (peers []state.Peer, limit *state.NetworkPolicy) {
	for _, policy := range n.policies {
		if policy.Ingress == nil || !policy.Pods.Selects(to.labels) {
			continue
		}
		limit = cmp.Or(limit, policy)
		for _, rule := range policy.Ingress {
			switch {
			case !to.isAllowedBy(rule):
			case len(rule.Peers) == 0:
				return nil, nil
			default:
				peers = append(peers, rule.Peers...)
			}
		}
	}
	slices.SortFunc(peers, func(a, b state.Peer) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(peers, func(a, b state.Peer) bool { return a.ID == b.ID }), limit
}

// letsOut reports whether a policy has a rule that lets its pods connect to a socket.
func (n network) letsOut(policy *state.NetworkPolicy, to socket) bool {
	return slices.ContainsFunc(policy.Egress, func(rule state.Rule) bool {
		return to.isAllowedBy(rule) && (len(rule.Peers) == 0 || slices.ContainsFunc(rule.Peers, func(peer state.Peer) bool {
			return peer.MayInclude(n.namespace, to.labels)
		}))
	})
}
