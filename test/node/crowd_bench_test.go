//go:build node

package node

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"servicepods.io/servicepods/test/kit"
)

const crowd = 1000

// holdCrowd sends bodies that fill every buffer, and lets the real pod be ready only once all are held.
func holdCrowd(b *testing.B) {
	s := newSleeper(b, shopDeployment(unreadyImage))
	holder := s.awaitAsleep()
	b.ReportMetric(holderMemory(b, holder), "idle-MiB")
	var clients sync.WaitGroup
	failures := make([]error, crowd)
	pace := time.Tick(time.Millisecond) // A burst would overflow the node's own queues.
	for i := range failures {
		<-pace
		clients.Go(func() { _, failures[i] = s.clusterIP().post(64 << 10) })
	}
	ports := s.ns.HolderSlices(s.service.Name)[0].Ports
	web := ports[slices.IndexFunc(ports, func(port discoveryv1.EndpointPort) bool { return *port.Name == "http" })]
	awaitSockets(b, holder, fmt.Sprintf("sport = :%d", *web.Port))
	b.ReportMetric(holderMemory(b, holder), "held-MiB")
	ready := s.whenReady()
	s.makeReady()
	clients.Wait()
	b.ReportMetric(time.Since(ready()).Seconds(), "ready-to-all-answered-s")
	if failures = slices.DeleteFunc(failures, func(err error) bool { return err == nil }); len(failures) > 0 {
		b.Errorf("%d of %d held connections were lost, the first with: %v", len(failures), crowd, failures[0])
	}
	b.ReportMetric(holderMemory(b, holder), "peak-MiB")
}

// stallCrowd is the costliest case: relays whose clients send and never read, so that
// the buffers of both sockets are full both ways.
func stallCrowd(b *testing.B) {
	s := newSleeper(b, shopDeployment(unreadyImage))
	holder := s.awaitAsleep()
	var conns []*net.TCPConn
	for range crowd {
		conn, err := net.Dial("tcp", clusterAddress(s.service, databasePort))
		must(b, err)
		defer conn.Close()
		tcp := conn.(*net.TCPConn)
		must(b, errors.Join(tcp.SetReadBuffer(32<<10), tcp.SetWriteBuffer(32<<10)))
		conns = append(conns, tcp)
	}
	s.makeReady()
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
	b.ReportMetric(holderMemory(b, holder), "MiB")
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
