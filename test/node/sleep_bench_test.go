//go:build node

package node

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// BenchmarkSleep measures the sample chart. Each part fails if a connection is lost,
// or if a namespace is not in the state that it should be.
func BenchmarkSleep(b *testing.B) {
	installOnDemand(b)
	rounds, err := strconv.Atoi(strings.TrimSuffix(flag.Lookup("test.benchtime").Value.String(), "x"))
	if err != nil {
		b.Fatalf("give -benchtime as a count, such as 20x: %v", err)
	}
	few := (rounds + 3) / 4
	// The parts of a group mostly wait, and run side by side.
	type group map[string]func(testing.TB) figures
	for _, parts := range []group{
		{"Job": func(t testing.TB) figures { return jobAfterAVisit(t, few) }},
		{
			"Cycles":           func(t testing.TB) figures { return cycles(t, rounds) },
			"VisitorTraefik":   func(t testing.TB) figures { return withVisitor(t, rounds, func(s *shop) route { return s.traefik }) },
			"VisitorClusterIP": func(t testing.TB) figures { return withVisitor(t, rounds, func(s *shop) route { return s.clusterIP }) },
			"Idle":             func(t testing.TB) figures { return idle(t, few) },
		},
		// Alone, since on a node that is overloaded the proxies lag by more than the preStop.
		{"UnderTraffic": func(t testing.TB) figures { return sleepUnderTraffic(t, few) }},
		{"Fleet": func(t testing.TB) figures { return fleet(t, min((rounds+1)/2, 10)) }},
	} {
		sideBySide(b, parts)
	}
}

// sleepsOnCommand has no sleep-after, so that it stays awake until it is told.
func sleepsOnCommand(t testing.TB) *shop {
	s := prepareShop(t)
	s.ns.Annotate(s.ns.Object(), kit.CreationPolicy, "OnDemand")
	return s
}

func sleepsByItself(t testing.TB) *shop {
	s := prepareShop(t).install()
	s.ns.Annotate(s.ns.Object(), kit.SleepAfter, period.String())
	return s
}

func (s *shop) sleep() {
	s.t.Helper()
	runCLI(s.t, "sleep", "--namespace="+s.ns.Name)
	s.awaitAsleep()
}

// noCronJob keeps a Job from starting in the middle of what is timed.
const noCronJob = "--set=report.schedule=@yearly"

// jobAfterAVisit counts from the client's first act until the worker's row is written. The
// yardstick is a namespace that we leave alone, with a client that scales everything up at
// once and then tries every 20 ms.
func jobAfterAVisit(t testing.TB, rounds int) figures {
	s, byHand := sleepsOnCommand(t), prepareShop(t)
	byHand.ns.Annotate(byHand.ns.Object(), kit.CreationPolicy, "Never")
	all(func() { s.install(noCronJob) }, func() { byHand.install(noCronJob) })
	times := timings{}
	for range rounds {
		byHand.scaleAll(0)
		s.sleep()
		kit.Eventually(t, "the yardstick's pods to go", func() error {
			if pods := byHand.runningPods(); len(pods) > 0 {
				return fmt.Errorf("%v are running", kit.Names(pods))
			}
			return nil
		})

		// kube-proxy and Traefik hold back a change that comes soon after another.
		time.Sleep(traefikThrottle)
		v, err := s.order()
		must(t, err)
		s.awaitAwake()
		times.add("visit", s.awaitRows().Sub(v.sent))

		time.Sleep(traefikThrottle)
		began := time.Now()
		byHand.scaleAll(1)
		_, err = pollUntil(func() error {
			_, err := byHand.order()
			return err
		})
		must(t, err)
		byHand.awaitAwake()
		times.add("by-hand", byHand.awaitRows().Sub(began))
	}
	return figures{"ratio": times.median("visit") / times.median("by-hand")}.addTimes(times)
}

// scaleAll sets each workload to so many times its count.
func (s *shop) scaleAll(times int32) {
	for name, count := range s.counts {
		var workload client.Object = &appsv1.Deployment{}
		if name == "shop-postgres" {
			workload = &appsv1.StatefulSet{}
		}
		workload.SetName(name)
		s.ns.Patch(workload, fmt.Sprintf(`{"spec":{"replicas":%d}}`, times*count))
	}
}

// awaitDirect waits until the holder has left every Service, and no route leads through it.
func (s *shop) awaitDirect() {
	s.t.Helper()
	kit.Eventually(s.t, "the holder to leave", func() error {
		for name := range s.counts {
			if len(s.ns.HolderSlices(name)) > 0 {
				return fmt.Errorf("it is in %s", name)
			}
		}
		for i := range 12 {
			r := []route{s.traefik, s.clusterIP}[i%2]
			_, relayed, err := r.browse()
			if must(s.t, err); relayed {
				return fmt.Errorf("%s leads through it", r.name)
			}
		}
		return nil
	})
}

// cycles wakes with an order. Visitors come from then until none passes through the holder.
func cycles(t testing.TB, rounds int) figures {
	s, got := sleepsOnCommand(t).install(), figures{}
	for range rounds {
		s.sleep()
		got["pods-asleep"] = max(got["pods-asleep"], float64(len(s.runningPods())))
		stop := s.underVisits()
		_, err := s.order()
		must(t, err)
		s.awaitAwake()
		s.awaitRows()
		s.awaitDirect()
		got.addClients(stop())
		got["cycles"]++
	}
	return got
}

func (f figures) addClients(clients, lost int) {
	f["connections"] += float64(clients)
	f["lost"] += float64(lost)
}

// sleepUnderTraffic has visitors come from before the command, until they have woken the shop
// again and the pods that were stopped have gone. A wake can be so quick that Kubernetes
// stops no pod. Such a round does not count as a sleep.
func sleepUnderTraffic(t testing.TB, rounds int) figures {
	s, got := sleepsOnCommand(t).install(), figures{}
	for int(got["sleeps"]) < rounds {
		if int(got["overtaken"]) > 3*rounds {
			t.Fatalf("hardly any sleep stops a pod: %v", got)
		}
		stop, stopped := s.underVisits(), s.whenStopped()
		const web = "app.kubernetes.io/component=web"
		pods := s.ns.AwaitReadyPods(web, 2)
		command, err := env.Run(productBinary(), "sleep", "--kubeconfig="+env.Kubeconfig, "--namespace="+s.ns.Name)
		must(t, err)
		stopped()
		s.awaitAwake()
		s.ns.Kubectl("", "rollout", "status", "deployment/shop-web")
		outcome := "overtaken"
		for _, old := range pods {
			if !slices.Contains(kit.Names(s.ns.Pods(web)), old.Name) {
				s.ns.AwaitGone(&old)
				outcome = "sleeps"
			}
		}
		s.awaitAwake()
		s.awaitDirect()
		got.addClients(stop())
		kit.Eventually(t, "the command to end", func() error {
			if command.Running() {
				return errors.New(command.Log())
			}
			return nil
		})
		got[outcome]++
	}
	return got
}

func withVisitor(t testing.TB, periods int, by func(*shop) route) figures {
	s := sleepsByItself(t)
	got := s.visitFor(by(s), time.Duration(max(periods, 2))*period)
	return figures{
		"requests": float64(got.requests), "lost": float64(got.lost), "relayed-%": 100 * float64(got.relayed) / float64(got.requests),
	}.addTimes(got.waits)
}

// idle counts from the last visit until the workloads are scaled to zero, and until their pods have gone.
func idle(t testing.TB, rounds int) figures {
	s, times := sleepsByItself(t), timings{}
	stopProbes := s.underProbes()
	for range rounds {
		stop := s.underVisits()
		s.awaitAwake()
		time.Sleep(period / 2) // so that the holder sees some of them
		stopped := s.whenStopped()
		stop()
		left := time.Now()
		s.runCronJob()
		times.add("stopped", stopped().Sub(left))
		s.awaitAsleep()
		times.add("one-pod", time.Since(left))
	}
	got := figures{"pods-asleep": float64(len(s.runningPods()))}
	got.addClients(stopProbes())
	return got.addTimes(times)
}

// fleet puts three times as many shops to sleep as it then wakes at once. They have one pod of
// each workload, and are installed a third at a time, since a node takes 110 pods.
func fleet(t testing.TB, woken int) figures {
	var shops []*shop
	for range 3 {
		var installs []func()
		for range woken {
			s := sleepsOnCommand(t)
			s.counts["shop-web"], s.counts["shop-api"] = 1, 1
			shops, installs = append(shops, s), append(installs, func() { s.install(noCronJob, "--set=web.replicas=1,api.minReplicas=1").sleep() })
		}
		if all(installs...); t.Failed() {
			return nil
		}
	}
	got := figures{"namespaces": float64(len(shops))}
	for _, s := range shops {
		got["pods-asleep"] += float64(len(s.runningPods()))
	}

	times := timings{}
	var answers []func() (visit, error)
	for _, s := range shops[:woken] {
		answers = append(answers, later(s.order))
	}
	for i, answer := range answers {
		v, err := answer()
		must(t, err)
		got["answered"]++
		times.add("answer", v.firstByte.Sub(v.sent))
		shops[i].awaitAwake()
		times.add("job", shops[i].awaitRows().Sub(v.sent))
	}
	for _, s := range shops[woken:] {
		s.awaitAsleep()
	}
	return got.addTimes(times)
}
