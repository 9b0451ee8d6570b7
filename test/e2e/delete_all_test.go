package e2e

import (
	"fmt"
	"testing"

	"servicepods.io/servicepods/test/kit"
)

// kubectl waits for each name that it deleted, and a placeholder's successor has the same one.
// Each try has a namespace of its own, since repeated repairs back off.
func TestDeletingAllPodsReturns(t *testing.T) {
	t.Parallel()
	for try := range 5 {
		t.Run(fmt.Sprint(try), func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			for _, name := range []string{"a", "b", "c"} {
				ns.Create(kit.Service(name, "kind=placeholder,app="+name))
			}
			pods := ns.AwaitReadyPods("kind=placeholder", 3)
			ns.Kubectl("", "delete", "pods", "--all", "--timeout=1m")
			ns.AwaitGone(&pods[0], &pods[1], &pods[2])
			ns.AwaitReadyPods("kind=placeholder", 3)
		})
	}
}
