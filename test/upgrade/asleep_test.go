//go:build upgrade

package upgrade

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// asleep starts from the second release's holders, of which each Service had its own.
var asleep = map[string]scenario{
	"sleeping Services": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t, kit.OnDemand)
		shop, db := kit.Deployment("shop", "app=shop", 0), kit.StatefulSet("db", "app=db", 0)
		shop.Annotations = map[string]string{kit.WakeReplicas: "2"}
		awake := kit.Deployment("awake", "app=awake", 1)
		ns.Create(shop, db, awake, kit.Service("shop", "app=shop"), kit.Service("db", "app=db"), kit.Service("awake", "app=awake"))
		var old []client.Object
		for _, name := range []string{"shop", "db"} {
			ns.AwaitServing(name, metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
			ns.AwaitBacked(name, metav1.ConditionTrue, "Placeholder")
			old = append(old, ns.AwaitOurPod(name))
		}
		ns.AwaitServing("awake", metav1.ConditionTrue, "ExistingPods")

		upgrade(func() { ns.Patch(awake, `{"spec":{"replicas":0}}`) })

		ns.AwaitGone(old...)
		for workload, count := range map[client.Object]string{shop: "2", db: "1", awake: "1"} {
			name := workload.GetName()
			ns.AwaitServing(name, metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
			ns.AwaitJoined(name).Wake(env.Controller, name)
			ns.AssertCount(workload, count)
			ns.AwaitServing(name, metav1.ConditionTrue, "ExistingPods")
		}
		ns.AwaitUnjoined("")
		ns.AwaitReadyPods("", 5) // the four that woke, and one holder
	},
}
