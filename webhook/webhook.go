// Package webhook enrolls Services at admission, and tells the requester what
// a write will do to pods.
package webhook

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// Register serves admission. The API server has asked its authorizer about the
// requester, and gives the answer by the path that it calls. The cluster feeds
// the previews only; the marks never depend on it.
func Register(server webhook.Server, planner *plan.Planner, cluster *state.Cluster) {
	previews := &previewer{planner: planner, cluster: cluster, late: map[string]int{}}
	for path, requester := range map[string]plan.Requester{
		"/mutate-service":            {MayDeletePods: true},
		"/mutate-service-restricted": {MayDeletePods: false},
	} {
		server.Register(path, &admission.Webhook{
			Handler: &handler{planner: planner, previews: previews, requester: requester},
			// A recovered panic is answered as a denial. Left to net/http it breaks
			// the connection, which fails open.
			RecoverPanic: new(false),
		})
	}
}

type handler struct {
	planner   *plan.Planner
	previews  *previewer
	requester plan.Requester
}

// Handle never denies: failurePolicy Ignore covers a webhook that does not
// answer, not one that answers with an error.
func (h *handler) Handle(ctx context.Context, request admission.Request) admission.Response {
	response := admission.Allowed("")
	if !h.planner.Settings.Covers(request.Namespace) {
		return response
	}
	w, err := decode(request)
	if err != nil {
		log.FromContext(ctx).Info("Admitting a request that cannot be read", "error", err.Error())
		return response.WithWarnings(warning("admitted without marks: " + err.Error()))
	}

	if request.Operation != admissionv1.Delete {
		admitted := w.requested.AsWritten(w.stored, plan.Admit(w.stored, w.requested, h.requester))
		response.Patches = jsonPatch(w.object, w.requested.Marks.PatchTo(admitted.Marks))
		w.requested = admitted
		response.Warnings = h.notices(w)
	}
	response.Warnings = append(response.Warnings, h.previews.warnings(ctx, w, h.requester)...)

	if h.planner.Settings.DryRun {
		log.FromContext(ctx).Info("Dry run: would admit", "operation", request.Operation, "patch", response.Patches, "warnings", response.Warnings)
		return admission.Allowed("")
	}
	return response
}

// notices tells the requester where the write does not mean what it seems to.
func (h *handler) notices(w write) []string {
	var notices []string
	if _, err := marks.OptedOut(w.object.Labels); err != nil {
		notices = append(notices, warning(err.Error()))
	}
	for _, misspelling := range marks.Misspellings(marks.OnService, w.object.Labels, w.object.Annotations) {
		if w.stored == nil || !slices.Contains(w.stored.Choices.Problems, misspelling) {
			// kubectl drops repeated warnings, so each must name its Service.
			notices = append(notices, warning(cmp.Or(w.requested.Name, "the new Service")+": "+misspelling))
		}
	}
	if !h.requester.MayDeletePods && w.requested.Marks.Restricted && !w.requested.Choices.OptedOut && plan.TiesPods(w.stored, w.requested) {
		notices = append(notices, warning(fmt.Sprintf(
			"you may not delete pods in namespace %s, so this Service is restricted: it deletes only the pods that servicepods creates for it",
			w.requested.Namespace)))
	}
	return notices
}

// warningLimit is the length past which the API server may cut a warning.
const warningLimit = 256

func warning(text string) string { return printable.Line("servicepods: "+text, warningLimit) }
