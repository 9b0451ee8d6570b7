//go:build node

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/kit"
)

// BenchmarkPlaceholder times a Service from its create to its first answer
// through the ClusterIP, with the image on the node. It then sends the
// placeholder a thousand requests and reads its memory; each figure is the
// largest seen.
func BenchmarkPlaceholder(b *testing.B) {
	helmInstall(b, "--set=createDelay=0s")
	ns := newNamespace(b)
	// The first also waits for the leader's election, and is not counted.
	firstAnswer(b, ns, kit.Service("warm-up", "app=warm-up"))

	var waits []time.Duration
	memory := map[string]float64{}
	for b.Loop() {
		name := fmt.Sprintf("s%d", len(waits))
		service := kit.Service(name, "app="+name)
		waits = append(waits, firstAnswer(b, ns, service))
		for range 100 {
			awaitPlaceholder(b, service, 80) // ten requests
		}
		pod := ns.AwaitOurPod(name)
		for unit, bytes := range readMemory(b, pod) {
			memory[unit] = max(memory[unit], bytes)
		}
		ns.Delete(service)
		ns.AwaitGone(service, pod)
	}
	slices.Sort(waits)
	b.ReportMetric(0, "ns/op") // it would include the requests and the clean-up
	b.ReportMetric(waits[0].Seconds(), "answer-min-s")
	b.ReportMetric(waits[len(waits)/2].Seconds(), "answer-p50-s")
	b.ReportMetric(waits[len(waits)-1].Seconds(), "answer-max-s")
	for unit, bytes := range memory {
		b.ReportMetric(bytes/(1<<20), unit+"-MiB")
	}
}

func firstAnswer(b *testing.B, ns *kit.Namespace, service *corev1.Service) time.Duration {
	start := time.Now()
	ns.Create(service)
	answered, err := pollUntil(func() error {
		_, err := get(b.Context(), clusterAddress(service, 80))
		return err
	})
	must(b, err)
	return answered.Sub(start)
}

// readMemory returns bytes by name. RSS counts the binary's pages, which all
// pods of the image share. The working set is what the kubelet holds against the
// limit; here the binary is on a tmpfs and is not charged to it.
func readMemory(b *testing.B, pod *corev1.Pod) map[string]float64 {
	dir := memoryCgroup(pod)
	usage, inactive := "memory.current", "inactive_file"
	if _, err := os.Stat(filepath.Join(dir, usage)); err != nil {
		usage, inactive = "memory.usage_in_bytes", "total_inactive_file"
	}
	status := fmt.Sprintf("/proc/%.0f/status", readNumber(b, filepath.Join(dir, "cgroup.procs"), ""))
	return map[string]float64{
		"rss":         readNumber(b, status, "VmRSS:") * 1024,
		"rss-anon":    readNumber(b, status, "RssAnon:") * 1024,
		"working-set": readNumber(b, filepath.Join(dir, usage), "") - readNumber(b, filepath.Join(dir, "memory.stat"), inactive),
		"limit":       pod.Spec.Containers[0].Resources.Limits.Memory().AsApproximateFloat64(),
	}
}

// readNumber returns the number that follows key in a file, or with no key the first.
func readNumber(b *testing.B, path, key string) float64 {
	text, err := os.ReadFile(path)
	must(b, err)
	words := strings.Fields(string(text))
	at := slices.Index(words, key)
	if at < 0 && key != "" {
		b.Fatalf("%s has no %s", path, key)
	}
	number, err := strconv.ParseFloat(words[at+1], 64)
	must(b, err)
	return number
}

// memoryCgroup returns the folder of the pod's first container, under cgroup v1 or v2.
func memoryCgroup(pod *corev1.Pod) string {
	hierarchy := "/sys/fs/cgroup/memory"
	if _, err := os.Stat(hierarchy); err != nil {
		hierarchy = "/sys/fs/cgroup"
	}
	return filepath.Join(hierarchy, "k8s.io", containerOf(pod))
}

func containerOf(pod *corev1.Pod) string {
	return strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
}
