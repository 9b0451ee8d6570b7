package lifecycle

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestTurningWorkloadsOffRemovesTheHolderAndItsRights(t *testing.T) {
	r := newRelease(t).install(t, "workloads.enabled=true")
	replica := r.StartController(t, cluster.ControllerOptions{})
	r.apps.Create(kit.Deployment("shop", "app=shop", 0), kit.Service("shop", "app=shop", kit.OnDemand))
	holder := r.apps.AwaitJoined("shop")
	must(t, replica.Stop())

	r.reconfigure(t, "workloads.enabled=false")
	for _, right := range [][2]string{{"create", "endpointslices"}, {"update", "endpointslices"}, {"delete", "endpointslices"}, {"list", "networkpolicies"}} {
		kit.Eventually(t, fmt.Sprint("the controller to lose the right ", right), func() error {
			out, _ := r.Kubectl(t.Context(), "auth", "can-i", right[0], right[1], "--namespace="+r.apps.Name, "--as="+r.account(fullname))
			if out.Stdout != "no\n" {
				return fmt.Errorf("kubectl says %q %s", out.Stdout, out.Stderr)
			}
			return nil
		})
	}

	r.StartController(t, cluster.ControllerOptions{})
	r.apps.AwaitGone(holder.Pod)
	r.apps.AwaitUnjoined("")
	r.apps.AwaitBacked("shop", metav1.ConditionTrue, "Placeholder")
	r.apps.AwaitOurPod("shop")
	awaitFinding(t, r.User, "rights", "OK")
}
