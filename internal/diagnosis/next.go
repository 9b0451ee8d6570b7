package diagnosis

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/state"
)

// NextCommand returns the command that shows more of the fault, or mends it. It holds
// only names, and is safe to paste into a shell.
func (d Diagnosis) NextCommand(service *state.Service) string {
	kubectl := "kubectl -n " + service.Namespace + " "
	subject := d.Subject.Kind.ForKubectl(d.Subject.Name)
	// A container's name comes from a pod's status, which the API server does not check.
	if len(validation.IsDNS1123Label(d.Subject.Container)) > 0 {
		d.Subject.Container = ""
	}
	switch {
	case d.Serving:
		return ""
	case d.Reason == NoPods:
		return kubectl + "get pods --show-labels"
	case d.Reason == SelectorMismatch, d.Reason == PortMismatch:
		return kubectl + "edit service/" + service.Name
	case d.Subject.Kind == "":
		return kubectl + "describe service/" + service.Name
	case isPlain(d.Subject.Controller):
		return kubectl + "describe " + d.Subject.Controller.Kind().ForKubectl(d.Subject.Controller.Name())
	case d.Reason == ScaledToZero && !d.Subject.Controller.Exists():
		return kubectl + "scale " + subject + " --replicas=1"
	case d.Reason == CrashLooping && d.Subject.Container != "":
		return kubectl + fmt.Sprintf("logs %s -c %s --previous", subject, d.Subject.Container)
	}
	return kubectl + "describe " + subject
}

// isPlain is false of no owner, and of one that a shell could take for more than a word.
// The API server does not check an owner's kind or name.
func isPlain(owner state.Owner) bool {
	return len(validation.IsDNS1123Label(strings.ToLower(string(owner.Kind()))))+len(validation.IsDNS1123Subdomain(owner.Name())) == 0
}
