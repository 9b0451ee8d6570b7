package doctor

import (
	"slices"
	"strings"

	"servicepods.io/servicepods/internal/installation"
)

// purpose says when the controller needs a right, and where.
type purpose int

const (
	// toRead is needed always, across the cluster.
	toRead purpose = iota
	// toWrite is needed in the covered namespaces, except in a dry run.
	toWrite
	// toReport is like toWrite, but only events are lost without it.
	toReport
	// toLead is needed in the controller's namespace, if it elects a leader.
	toLead
	// toReportLeader is like toLead, but only events are lost without it.
	toReportLeader
	// toServeMetrics is needed to authorize whoever scrapes secure metrics.
	toServeMetrics
	// toWatchGuard is needed to report a missing guard, if one is expected.
	toWatchGuard
	// toScale is like toWrite, and needed only with --scale-workloads.
	toScale
	// toWake is needed to tell a holder from other callers, with --scale-workloads.
	toWake
	// toPlanHolders is like toRead, and needed only with --scale-workloads.
	toPlanHolders
)

// essential reports whether Services, pods or workloads go untended without the right.
func (p purpose) essential() bool {
	return slices.Contains([]purpose{toRead, toWrite, toLead, toScale, toWake, toPlanHolders}, p)
}

// need is the verbs that the controller uses on one resource.
type need struct {
	purpose purpose
	verbs   string
	group   string
	// resource may name a subresource, as in an RBAC rule.
	resource string
	// name is empty for every object.
	name string
}

// needsOf returns every right of the controller that has this name. A test
// compares them with the shipped roles.
func needsOf(name string) []need {
	needs := slices.Clone(commonNeeds)
	for _, object := range installation.GuardObjects(name) {
		needs = append(needs, need{toWatchGuard, "list watch", "admissionregistration.k8s.io", object.Resource(), object.Name})
	}
	return needs
}

var commonNeeds = []need{
	{toRead, "get list watch", "", "namespaces", ""},
	{toRead, "get list watch", "", "services", ""},
	{toRead, "get list watch", "", "pods", ""},
	{toRead, "list watch", "", "podtemplates", ""},
	{toRead, "list watch", "discovery.k8s.io", "endpointslices", ""},
	{toRead, "list watch", "", "replicationcontrollers", ""},
	{toRead, "list watch", "batch", "jobs", ""},
	{toRead, "list watch", "batch", "cronjobs", ""},
	{toRead, "list watch", "apps", "deployments", ""},
	{toRead, "list watch", "apps", "replicasets", ""},
	{toRead, "list watch", "apps", "statefulsets", ""},
	{toRead, "list watch", "apps", "daemonsets", ""},
	{toRead, "list watch", "policy", "poddisruptionbudgets", ""},
	{toWrite, "patch", "", "services", ""},
	{toWrite, "patch", "", "services/status", ""},
	{toWrite, "create patch delete", "", "pods", ""},
	{toReport, "create patch", "events.k8s.io", "events", ""},
	{toLead, "create", "coordination.k8s.io", "leases", ""},
	{toLead, "get update", "coordination.k8s.io", "leases", installation.LeaseName},
	{toReportLeader, "create patch", "", "events", ""},
	{toServeMetrics, "create", "authentication.k8s.io", "tokenreviews", ""},
	{toServeMetrics, "create", "authorization.k8s.io", "subjectaccessreviews", ""},
	{toScale, "get patch", "apps", "deployments", ""},
	{toScale, "get patch", "apps", "statefulsets", ""},
	{toScale, "get patch", "batch", "cronjobs", ""},
	{toScale, "create update delete", "discovery.k8s.io", "endpointslices", ""},
	{toPlanHolders, "list watch", "networking.k8s.io", "networkpolicies", ""},
	{toWake, "create", "authentication.k8s.io", "tokenreviews", ""},
}

// comesFromBinding reports whether, under rbac.scope namespaces, only a RoleBinding grants it.
func (n need) comesFromBinding() bool {
	return n.purpose == toScale || n.purpose == toWrite && n.resource == "pods"
}

// qualifiedResource is the resource as kubectl takes it: replicasets.apps.
func (n need) qualifiedResource() string { return strings.TrimSuffix(n.resource+"."+n.group, ".") }
