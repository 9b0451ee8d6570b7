package reconciler

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"servicepods.io/servicepods/internal/marks"
)

// telling is what became of the write that tells a placeholder its diagnosis.
type telling int

const (
	notTold telling = iota
	told
	podChanged
	tellingRefused
)

// tellPlaceholder holds up nothing else if it fails: the page is only out of date.
func (r *reconciler) tellPlaceholder(ctx context.Context, due writes) telling {
	written, err := r.annotatePod(ctx, due.tell, marks.Diagnosis, new(string(due.diagnosis)))
	if err == nil && written.Annotations[marks.Diagnosis] != string(due.diagnosis) {
		err = errors.New("admission undid the change")
	}
	switch {
	case err == nil:
		return told
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return podChanged
	}
	countFailedPodWrite(verbPatch, err)
	log.FromContext(ctx).Error(err, "Cannot annotate pod", "pod", due.tell.Name)
	return tellingRefused
}
