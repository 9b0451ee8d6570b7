package reconciler_test

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	batchv1client "k8s.io/client-go/kubernetes/typed/batch/v1"
)

// The simulated API server's CronJobs.

type batchClient struct {
	batchv1client.BatchV1Interface
	*history
}

type cronJobClient struct {
	batchv1client.CronJobInterface
	*history
}

func (c client) BatchV1() batchv1client.BatchV1Interface { return batchClient{history: c.history} }

func (c batchClient) CronJobs(string) batchv1client.CronJobInterface {
	return cronJobClient{history: c.history}
}

func (c cronJobClient) Get(context.Context, string, metav1.GetOptions) (*batchv1.CronJob, error) {
	return getWorkload[batchv1.CronJob](c.history, "CronJob")
}

func (c cronJobClient) Patch(ctx context.Context, _ string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*batchv1.CronJob, error) {
	return nil, c.patchWorkload(ctx, "CronJob", func(stored runtime.Object) (metav1.ObjectMeta, int32) {
		patched := applyPatch(stored.(*batchv1.CronJob), patch)
		if *patched.Spec.Suspend {
			return patched.ObjectMeta, 0
		}
		return patched.ObjectMeta, 1
	})
}
