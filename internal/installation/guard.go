package installation

import (
	"slices"
	"strings"
)

// GuardKind is a kind of admissionregistration.k8s.io/v1.
type GuardKind string

// The kinds that the guard is made of.
const (
	GuardPolicy  GuardKind = "ValidatingAdmissionPolicy"
	GuardBinding GuardKind = "ValidatingAdmissionPolicyBinding"
)

// GuardObject is one of the guard's policies, or its binding.
type GuardObject struct {
	Kind GuardKind
	Name string
}

// GuardObjects returns the guard of the installation whose Deployment has this name.
func GuardObjects(name string) []GuardObject {
	var objects []GuardObject
	for _, suffix := range []string{"-services", "-orphaning", "-namespaces", "-namespace-label"} {
		objects = append(objects, GuardObject{GuardPolicy, name + suffix}, GuardObject{GuardBinding, name + suffix})
	}
	return objects
}

// OwnFieldsSuffix ends the name of the policy that keeps our patches of a Service to our own
// fields. It comes with the chart's rbac.scope namespaces, whether or not the guard is on.
const OwnFieldsSuffix = "-own-fields"

// OwnFieldsObjects returns that policy and its binding.
func OwnFieldsObjects(name string) []GuardObject {
	return []GuardObject{{GuardPolicy, name + OwnFieldsSuffix}, {GuardBinding, name + OwnFieldsSuffix}}
}

func (o GuardObject) String() string { return string(o.Kind) + " " + o.Name }

// Resource names the object's kind as an RBAC rule does.
func (o GuardObject) Resource() string {
	if o.Kind == GuardPolicy {
		return "validatingadmissionpolicies"
	}
	return "validatingadmissionpolicybindings"
}

// ExpectsGuard reports whether the controller is told that its guard was installed.
func (i *Installation) ExpectsGuard() bool {
	container, _ := i.container()
	return slices.ContainsFunc(container.Args, func(arg string) bool {
		name, ok := strings.CutPrefix(arg, "--expect-guard=")
		return ok && name != ""
	})
}
