package status

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"servicepods.io/servicepods/internal/cli/snapshot"
)

// each visits objects that only add to the answer, so a failure to list them is a warning.
func each[Item, List runtime.Object](ctx context.Context, reader *snapshot.Reader, kind, namespace, fields string,
	list func(context.Context, metav1.ListOptions) (List, error), visit func(Item),
) {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	err := pages.EachListItem(ctx, metav1.ListOptions{FieldSelector: fields}, func(object runtime.Object) error {
		visit(object.(Item))
		return nil
	})
	switch where := (snapshot.Scope{Namespace: namespace}); {
	case apierrors.IsForbidden(err):
		reader.Warn("you may not list %s %s: they are left out", kind, where)
	case err != nil && ctx.Err() == nil:
		reader.Warn("%s %s are left out: %v", kind, where, err)
	}
}
