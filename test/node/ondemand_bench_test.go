//go:build node

package node

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

const crowd = 1000

// BenchmarkOnDemand puts a Deployment to sleep and wakes it through its ClusterIP. It
// then holds a crowd, stalls one, and kills the leader, once each. It fails if a
// connection is lost or the holder outgrows its limit.
func BenchmarkOnDemand(b *testing.B) {
	helmInstall(b, "--set=workloads.enabled=true")
	s := newSleeper(b, appImage, 1)
	// The first also waits for the leader's election, and is not counted.
	s.sleep()
	s.wake()

	times := map[string][]time.Duration{}
	var clients, lost int
	for b.Loop() {
		asleep, f := s.sleep(), s.wake()
		for name, d := range map[string]time.Duration{
			"holder-created": asleep.created, "holder-ready": asleep.ready, "gap": asleep.gap,
			"scaled": f.scaled, "answered": f.answered, "last-relayed": f.lastRelayed,
		} {
			times[name] = append(times[name], d)
		}
		clients, lost = clients+f.clients, lost+f.lost
	}
	b.Logf("%d connections, %d lost", clients, lost) // A failed benchmark reports no metric.
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(clients), "connections")
	b.ReportMetric(float64(lost), "lost")
	for name, all := range times {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2].Seconds(), name+"-p50-s")
		b.ReportMetric(all[len(all)-1].Seconds(), name+"-max-s")
	}
	holdCrowd(b)
	stallCrowd(b)
	killLeader(b)
}

// holdCrowd sends bodies that fill every buffer, and lets the real pod be ready only once all are held.
func holdCrowd(b *testing.B) {
	s := newSleeper(b, unreadyImage, 0)
	holder := s.awaitHolder()
	b.ReportMetric(holderMemory(b, holder), "idle-MiB")
	var clients sync.WaitGroup
	failures := make([]error, crowd)
	pace := time.Tick(time.Millisecond) // A burst would overflow the node's own queues.
	for i := range failures {
		<-pace
		clients.Go(func() { _, failures[i] = s.post(64 << 10) })
	}
	awaitSockets(b, holder, "sport = :80")
	b.ReportMetric(holderMemory(b, holder), "held-MiB")
	ready := s.whenReady()
	setReady(b, s.ns, http.MethodPut)
	clients.Wait()
	b.ReportMetric(time.Since(ready()).Seconds(), "crowd-answered-s")
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > 0 {
		b.Errorf("%d of %d held connections were lost, the first with: %v", len(failures), crowd, failures[0])
	}
}

// stallCrowd is the costliest case: relays whose clients send and never read, so that
// the buffers of both sockets are full both ways.
func stallCrowd(b *testing.B) {
	s := newSleeper(b, unreadyImage, 0)
	holder := s.awaitHolder()
	var conns []*net.TCPConn
	for range crowd {
		conn, err := net.Dial("tcp", clusterAddress(s.service, databasePort))
		must(b, err)
		defer conn.Close()
		tcp := conn.(*net.TCPConn)
		must(b, errors.Join(tcp.SetReadBuffer(32<<10), tcp.SetWriteBuffer(32<<10)))
		conns = append(conns, tcp)
	}
	setReady(b, s.ns, http.MethodPut)
	awaitSockets(b, holder, fmt.Sprintf("dport = :%d", databasePort))
	var clients sync.WaitGroup
	data := make([]byte, 4<<10)
	for _, conn := range conns {
		clients.Go(func() {
			var err error
			for err == nil {
				_ = conn.SetWriteDeadline(time.Now().Add(5 * time.Second))
				_, err = conn.Write(data)
			}
			if !errors.Is(err, os.ErrDeadlineExceeded) {
				b.Errorf("a stalled connection ended: %v", err)
			}
		})
	}
	clients.Wait()
	b.ReportMetric(holderMemory(b, holder), "stalled-MiB")
}

// killLeader kills it while a connection is held, and before the real pod is ready.
func killLeader(b *testing.B) {
	s := newSleeper(b, unreadyImage, 0)
	s.awaitHolder()
	var lease coordinationv1.Lease
	must(b, env.Client.Get(b.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: "servicepods"}, &lease))
	name, _, _ := strings.Cut(*lease.Spec.HolderIdentity, "_")
	var leader corev1.Pod
	must(b, env.Client.Get(b.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: name}, &leader))

	scaled, ready, awaitAnswer := s.whenScaled(), s.whenReady(), s.postLater()
	scaled()
	must(b, ctr(b.Context(), "tasks", "kill", "--signal=SIGKILL", strings.TrimPrefix(leader.Status.ContainerStatuses[0].ContainerID, "containerd://")))
	setReady(b, s.ns, http.MethodPut)
	b.ReportMetric(awaitAnswer().firstByte.Sub(ready()).Seconds(), "leaderless-answered-s")
}

func processOf(b *testing.B, pod *corev1.Pod) string {
	return fmt.Sprintf("%.0f", readNumber(b, filepath.Join(memoryCgroup(pod), "cgroup.procs"), ""))
}

// sockets lists the pod's TCP sockets, each with its memory.
func sockets(b *testing.B, pod *corev1.Pod, filter ...string) string {
	out, err := env.Exec(b.Context(), "", "nsenter", append([]string{"--net", "--target=" + processOf(b, pod), "ss", "--tcp", "--numeric", "--memory"}, filter...)...)
	must(b, err)
	return out.Stdout
}

func awaitSockets(b *testing.B, pod *corev1.Pod, filter string) {
	kit.Eventually(b, "the crowd's connections", func() error {
		if n := strings.Count(sockets(b, pod, "state", "established", filter), "skmem"); n < crowd {
			return fmt.Errorf("%d with %s", n, filter)
		}
		return nil
	})
}

// socketMemory finds the bytes that are received, set aside and queued to send.
var socketMemory = regexp.MustCompile(`skmem:\(r(\d+),rb\d+,t\d+,tb\d+,f(\d+),w(\d+)`)

// holderMemory returns the process's peak RSS and its sockets' buffers, in MiB. Those
// count against the limit under cgroup v2, and are in no figure of cgroup v1.
func holderMemory(b *testing.B, pod *corev1.Pod) float64 {
	process := readNumber(b, "/proc/"+processOf(b, pod)+"/status", "VmHWM:") * 1024
	var buffers float64
	for _, match := range socketMemory.FindAllStringSubmatch(sockets(b, pod), -1) {
		for _, digits := range match[1:] {
			n, err := strconv.ParseFloat(digits, 64)
			must(b, err)
			buffers += n
		}
	}
	b.Logf("the holder has %.1f MiB, and its sockets %.1f", process/(1<<20), buffers/(1<<20))
	if limit := pod.Spec.Containers[0].Resources.Limits.Memory(); process+buffers > limit.AsApproximateFloat64() {
		b.Errorf("that is over its limit of %s", limit)
	}
	return (process + buffers) / (1 << 20)
}
