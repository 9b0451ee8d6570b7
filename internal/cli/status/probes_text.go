package status

import (
	"fmt"
	"slices"

	"servicepods.io/servicepods/internal/cli/probe"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// describeResult reads after "port 8080 of pod web".
func describeResult(result probe.Result, pod *state.Pod, policies []*state.NetworkPolicy) string {
	// Most network plugins drop what a policy forbids, and kube-router refuses it.
	var policy string
	if i := slices.IndexFunc(policies, func(n *state.NetworkPolicy) bool { return n.Ingress != nil && n.Pods.Selects(pod.Labels) }); i >= 0 {
		policy = "NetworkPolicy " + policies[i].Name
	}
	switch outcome := result.Outcome(); {
	case outcome == probe.Open:
		return "is open"
	case outcome == probe.Forbidden:
		return "was not tried: you may not get pods/proxy, as the edit role may"
	case outcome == probe.LeftOut:
		return fmt.Sprintf("was left out after %s: probe fewer Services at a time", probe.Deadline)
	case outcome == probe.LoopbackOnly && policy != "":
		return fmt.Sprintf("answers only on loopback: the application must listen on %s, unless it is %s that refuses the API server", wildcard(pod), policy)
	case outcome == probe.LoopbackOnly:
		return "answers only on loopback: the application must listen on " + wildcard(pod)
	case outcome == probe.Refused && result.Loopback.Outcome == probe.Refused:
		return "refuses connections: nothing listens there"
	case outcome == probe.Refused:
		return "refuses connections; " + describeLoopback(result.Loopback)
	case outcome == probe.TimedOut && policy != "":
		return fmt.Sprintf("timed out: %s may keep the API server out; %s", policy, describeLoopback(result.Loopback))
	case outcome == probe.TimedOut:
		return "timed out: a firewall or a network policy may keep the API server out; " + describeLoopback(result.Loopback)
	}
	return fmt.Sprintf("could not be tried: %s; %s", printable.Message(result.Address.Detail, state.MessageLimit), describeLoopback(result.Loopback))
}

func describeLoopback(attempt probe.Attempt) string {
	switch attempt.Outcome {
	case probe.Open:
		return "it answers on loopback"
	case probe.Refused:
		return "nothing listens on loopback"
	case probe.Forbidden:
		return "loopback was not tried: you may not create pods/portforward"
	default:
		return "loopback could not be tried: " + printable.Message(attempt.Detail, state.MessageLimit)
	}
}

// wildcard is for the pod's first address, which is the one that the API server dials.
func wildcard(pod *state.Pod) string {
	if addresses := pod.IPs.Addresses(); len(addresses) > 0 && addresses[0].Is6() {
		return "[::]"
	}
	return "0.0.0.0"
}

// describeProbes has one sentence for the pods that gave the same answer at a port.
func (s Service) describeProbes() (sentences []string) {
	alike := func(p Probe) Probe { return Probe{Port: p.Port, Check: p.Check, Message: p.Message} }
	pods := map[Probe]int{}
	for _, p := range s.Probes {
		pods[alike(p)]++
	}
	for _, p := range s.Probes {
		n, subject := pods[alike(p)], fmt.Sprintf("port %d of pod %s", p.Port, p.Pod)
		delete(pods, alike(p))
		switch {
		case n == 0:
			continue
		case p.Pod == "":
			subject = "left out, since"
		case p.Check != "":
			subject = fmt.Sprintf("%s uses port %d, which", p.Check, p.Port)
		case n > 1:
			subject = fmt.Sprintf("port %d of %d pods", p.Port, n)
		}
		sentences = append(sentences, subject+" "+p.Message)
	}
	return sentences
}
