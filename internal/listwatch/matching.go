package listwatch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Matching narrows a Resource to a label selector, which replaces any that List
// is given. To a Follower, an object that stops matching is removed.
func (r Resource) Matching(labelSelector string) Resource {
	narrowed := r
	narrowed.list = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		options.LabelSelector = labelSelector
		return r.list(ctx, options)
	}
	narrowed.watch = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		options.LabelSelector = labelSelector
		return r.watch(ctx, options)
	}
	return narrowed
}
