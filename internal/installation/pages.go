package installation

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 500

// Each visits the objects in a list of the type of empty, across the cluster unless an option
// narrows that. It holds two pages at a time, whatever the size of the cluster.
func Each[O client.Object](ctx context.Context, c client.Reader, empty client.ObjectList, visit func(O), options ...client.ListOption) error {
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		// Decoding into a used list would leave fields of the last page's items behind.
		page := empty.DeepCopyObject().(client.ObjectList)
		return page, c.List(ctx, page, append([]client.ListOption{client.Limit(next.Limit), client.Continue(next.Continue)}, options...)...)
	}}
	return pages.EachListItem(ctx, metav1.ListOptions{}, func(object runtime.Object) error {
		visit(object.(O))
		return nil
	})
}
