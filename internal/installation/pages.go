package installation

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

const pageSize = 500

// EachPage lists a kind, across the cluster unless an option narrows that, and calls visit
// with every page. It holds one page at a time, whatever the size of the cluster.
func EachPage[L client.ObjectList](ctx context.Context, c client.Reader, empty L, visit func(L), options ...client.ListOption) error {
	for next := ""; ; {
		// Decoding into a used list would leave fields of the last page's items behind.
		page, _ := empty.DeepCopyObject().(L)
		if err := c.List(ctx, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...); err != nil {
			return err
		}
		visit(page)
		next = page.GetContinue()
		if next == "" {
			return nil
		}
	}
}
