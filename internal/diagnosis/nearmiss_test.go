package diagnosis

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/labelset"
)

func TestNearMisses(t *testing.T) {
	const mismatch = "SelectorMismatch: the selector has "
	web, blue := deployment("web", "app=web", 1), deployment("blue", "app=web,colour=blue", 1)
	ownedBy := func(kind string) podOption { return func(p *corev1.Pod) { p.OwnerReferences = controlledBy(kind) } }
	var fleet objects
	for i := range 100 {
		fleet = append(fleet, deployment(fmt.Sprint("d", i), labelset.Set(fmt.Sprintf("release=shop,unit=unit-%d", i)), 1))
	}
	check(t, []row{
		{"a typo", selecting("app=wbe"), objects{web}, mismatch + "app=wbe; Deployment web has app=web"},
		{"a typo in the key", selecting("ap=web"), objects{web}, mismatch + "ap=web; Deployment web has app=web"},
		{"another key for the name", selecting("app.kubernetes.io/name=web"), objects{web}, mismatch + "app.kubernetes.io/name=web; Deployment web has app=web"},
		{"another value", selecting("app=web,colour=green"), objects{blue}, mismatch + "colour=green; Deployment blue has colour=blue"},
		{"a label too many", selecting("app=web,tier=front"), objects{web}, mismatch + "tier=front; Deployment web has no label tier"},
		{"the Service's namesake", selecting("app=shop"), objects{deployment("front", "app=web", 1)}, mismatch + "app=shop; Deployment front has app=web"},
		{"a namesake that is two labels off", selecting("app=shop,colour=green"), objects{deployment("front", "app=web,colour=blue", 1)}, mismatch + "app=shop,colour=green; Deployment front has app=web, colour=blue"},
		{"one that has none of the keys", selecting("release=r1,tier=a"), objects{deployment("front", "app=web", 1)}, mismatch + "release=r1,tier=a; Deployment front has no label release, no label tier"},
		{"a typo comes before a namesake", selecting("app=wbe,colour=blue"), objects{blue, deployment("front", "app=x", 1)}, mismatch + "app=wbe; Deployment blue has app=web"},
		{"a bare pod", selecting("app=wbe"), objects{pod("a")}, mismatch + "app=wbe; Pod a has app=web"},
		{"an operator's pod", selecting("app=wbe"), objects{pod("a", ownedBy("Cluster"))}, mismatch + "app=wbe; Pod a has app=web"},
		{"a workload comes before a pod", selecting("app=wbe"), objects{pod("a"), web}, mismatch + "app=wbe; Deployment web has app=web"},
		{"a typo comes before a mere difference", selecting("app=web,colour=gren"), objects{blue, deployment("green", "app=web,colour=green", 1)}, mismatch + "colour=gren; Deployment green has colour=green"},
		{"the Deployment has moved on", selecting("app=web,colour=red"), objects{blue, replicaSetOfWeb("app=web,colour=red", 0)}, mismatch + "colour=red; Deployment blue has colour=blue"},
		{"a typo in a fleet", selecting("release=shop,unit=uint-42"), fleet, mismatch + "unit=uint-42; Deployment d42 has unit=unit-42"},
		{"a typo in the fleet's own label", selecting("release=shpo,unit=unit-42"), fleet, mismatch + "release=shpo; Deployment d42 has release=shop"},
		{"the pod that is named stays", saying(SelectorMismatch, "the selector has app=web; Pod b has app=wbe"), objects{pod("a", labelled("app=wbe")), pod("b", labelled("app=wbe"))}, mismatch + "app=web; Pod b has app=wbe"},

		{"another application", selecting("app=api"), objects{web}, noPods},
		{"another application of one release", selecting("app=api,release=shop"), objects{deployment("web", "app=web,release=shop", 1)}, noPods},
		{"the next of a fleet", selecting("release=shop,unit=unit-100"), fleet, noPods},
		{"two labels off", selecting("app=wbe,colour=green"), objects{blue}, noPods},
		{"a pod of that name, two labels off", selecting("app=shop,colour=green"), objects{pod("front")}, noPods},
		{"a finished pod", selecting("app=wbe"), objects{pod("a", evicted)}, noPods},
		{"a pod that its workload stands for", selecting("app=wbe"), objects{pod("a", ownedBy("ReplicaSet"))}, noPods},
		{"green has a workload of its own", selecting("app=web,colour=green"), objects{blue, deployment("green", "app=web,colour=green", 0)}, "ScaledToZero: Deployment green is scaled to zero"},
		{"green is serving", selecting("app=web,colour=green"), objects{blue, pod("a", labelled("app=web,colour=green"), ready)}, "serving: "},
	})
}
