package standin

import (
	"encoding/json"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/diagnosis"
	"servicepods.io/servicepods/internal/wake/call"
)

const retryAfterSeconds = 5

// situation is all that an answer is made of. It has no text from a request, so none can reach an answer.
type situation struct {
	service types.NamespacedName
	reason  diagnosis.Reason
	// waking means that a visit has found the application asleep, and nothing has gone wrong since.
	waking bool
	parts  call.Parts
	// leavesEarly is true of a placeholder, which may go long before a pod is ready. A holder stays.
	leavesEarly bool
}

// facts are the answer in JSON. The keys are released, and an open page of an earlier release reads them too.
type facts struct {
	Status      int              `json:"status"`
	Message     string           `json:"message"`
	Namespace   string           `json:"namespace"`
	Service     string           `json:"service"`
	Reason      diagnosis.Reason `json:"reason,omitempty"`
	Explanation string           `json:"explanation"`
	// Page is only in the answer to a page's check.
	Page *view `json:"page,omitempty"`
}

func (s situation) message() string {
	return fmt.Sprintf("Service %q is not ready yet. This is a placeholder from servicepods.", s.service)
}

func (s situation) why() string {
	if s.reason == "" {
		return s.reason.Sentence()
	}
	return s.reason.Sentence() + " (" + string(s.reason) + ")"
}

func (s situation) json(page *view) []byte {
	// Strings and numbers always encode.
	object, _ := json.Marshal(facts{
		Status: http.StatusServiceUnavailable, Message: s.message(), Namespace: s.service.Namespace, Service: s.service.Name,
		Reason: s.reason, Explanation: s.reason.Sentence(), Page: page,
	})
	return append(object, '\n')
}
