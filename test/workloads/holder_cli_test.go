package workloads

import (
	"encoding/json"
	"testing"

	"servicepods.io/servicepods/test/kit"
)

func TestPlanAndStatusKnowTheHolder(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	manifest := kit.JSON(t, server("shop", "app=shop", 0)) + "\n" + kit.JSON(t, kit.Service("shop", "app=shop", kit.OnDemand))
	kit.WantText(t, printed(t, ns, manifest, "plan", "-f", "-"), "<none> Create a holder", "shop Join", "create 1.")

	_, holder := sleepingShop(ns)
	kit.WantText(t, printed(t, ns, "", "plan"), "No changes.")
	kit.WantText(t, printed(t, ns, kit.JSON(t, kit.Service("second", "app=shop", kit.OnDemand)), "plan", "-f", "-"), "second Join")
	kit.WantText(t, printed(t, ns, "", "plan", "--delete", "shop"), "shop Unjoin", "Delete "+holder.Name)

	kit.WantText(t, printed(t, ns, "", "status"), "HOLDER STATE SERVICES IT ANSWERS FOR "+holder.Name+" Ready 1")
	kit.WantText(t, printed(t, ns, "", "status", "shop"), holder.Status.PodIP, holder.Name, "a connection wakes it")
	var report struct{ Holders []map[string]any }
	must(t, json.Unmarshal([]byte(printed(t, ns, "", "status", "-o", "json")), &report))
	wantEqual(t, "the holders", report.Holders, []map[string]any{{"namespace": ns.Name, "pod": holder.Name, "state": "Ready", "services": []any{"shop"}}})
}
