package doctor

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
)

// renewalWait covers two renewals of the Lease by a healthy leader.
const renewalWait = 5 * time.Second

func (e *checker) controller() installation.Result {
	d := e.installed
	wanted, ready := ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas
	const message = "Deployment %s has %d of %d replicas ready"
	switch {
	case wanted == 0:
		return installation.Failed.Because("Deployment %s is scaled to 0", d).WithFix("kubectl scale -n %s deployment/%s --replicas=2", d.Namespace, d.Name)
	case ready >= wanted:
		return installation.OK.Because(message, d, ready, wanted)
	}
	result := installation.Warning.Because(message, d, ready, wanted)
	if ready == 0 {
		result.Status = installation.Failed
	}
	return result.WithFix("See why: kubectl describe -n %s pods; %s", d.Namespace, e.logs())
}

func (e *checker) leader(ctx context.Context) installation.Result {
	if e.settings.DryRun || !e.installed.ElectsLeader() {
		return installation.Skipped.Because("leader election is off")
	}
	// A Lease that looks lapsed may only show that this machine's clock is
	// ahead, so seeing it renewed counts too.
	var holder, lastVersion string
	err := wait.PollUntilContextTimeout(ctx, time.Second, renewalWait, true, func(context.Context) (bool, error) {
		var lease coordinationv1.Lease
		if err := e.client.Get(ctx, e.installed.Key(installation.LeaseName), &lease); err != nil {
			return false, client.IgnoreNotFound(err)
		}
		renewed := lastVersion != "" && lease.ResourceVersion != lastVersion
		holder, lastVersion = ptr.Deref(lease.Spec.HolderIdentity, ""), lease.ResourceVersion
		return holder != "" && (renewed || current(lease.Spec)), nil
	})
	const fix = "No pod is created or deleted until a replica leads. See why none does: %s"
	switch {
	case err == nil:
		return installation.OK.Because("%s leads", holder)
	case !wait.Interrupted(err):
		return installation.CheckError(err)
	case holder == "":
		return installation.Failed.Because("no replica holds the Lease").WithFix(fix, e.logs())
	}
	return installation.Failed.Because("%s has stopped renewing the Lease, and no replica has taken over", holder).WithFix(fix, e.logs())
}

func current(lease coordinationv1.LeaseSpec) bool {
	duration := time.Duration(ptr.Deref(lease.LeaseDurationSeconds, 0)) * time.Second
	return lease.RenewTime != nil && time.Since(lease.RenewTime.Time).Abs() < duration
}
