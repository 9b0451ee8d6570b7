package installation

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"servicepods.io/servicepods/internal/printable"
)

// Status is the outcome of one of doctor's checks.
type Status string

// The outcomes.
const (
	OK Status = "OK"
	// Skipped means that the check does not apply, or rests on one that failed.
	Skipped Status = "Skipped"
	// Warning means that servicepods works, but not as well as it should.
	Warning Status = "Warning"
	Failed  Status = "Failed"
	// Unknown means that the check could not be made, as for lack of a right.
	Unknown Status = "Unknown"
)

// Reapply is the fix for an object of ours that is missing or was edited.
const Reapply = "Apply the manifests again (helm upgrade, or kubectl apply -k)."

// Result is what one check found.
type Result struct {
	Check   string `json:"check"`
	Status  Status `json:"status"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
	// LacksRight means that the check is Unknown because the user may not make one of its requests.
	LacksRight bool `json:"-"`
}

// Because returns a result with this status. The message may quote what others wrote.
func (s Status) Because(format string, args ...any) Result {
	return Result{Status: s, Message: printable.Line(fmt.Sprintf(format, args...), 1024)}
}

// CheckError returns the result of a check that could not be made.
func CheckError(err error) Result {
	result := Unknown.Because("%v", err)
	// A quota or a webhook answers 403 too, so this goes by the authorizer's words.
	result.LacksRight = apierrors.IsForbidden(err) && strings.Contains(err.Error(), `" cannot `)
	return result
}

// WithFix adds what to do about it.
func (r Result) WithFix(format string, args ...any) Result {
	r.Fix = fmt.Sprintf(format, args...)
	return r
}

// As names the check.
func (r Result) As(name string) Result {
	r.Check = name
	return r
}
