//go:build node

package node

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

var sessionLength = flag.Duration("session", 10*time.Minute, "how long BenchmarkOnDemand/Session lasts at least")

// BenchmarkOnDemand measures the holder. Each part fails if a connection is lost.
func BenchmarkOnDemand(b *testing.B) {
	installOnDemand(b)
	// The session runs beside the other parts, at one transaction a second. Its
	// upgrade comes before them, since that would disturb them.
	var endSession func(*testing.B)
	if selected(b, "Session") {
		endSession = startSession(b)
	}
	b.Run("Asleep", once(fortyAsleep))
	b.Run("Cold", coldRequests)
	b.Run("Wakes", wakesUnderTraffic)
	b.Run("Gap", gap)
	b.Run("Relay", relaySpeed)
	b.Run("Crowd", once(holdCrowd))
	b.Run("Stalled", once(stallCrowd))
	b.Run("Awake", once(awakeRequests))
	b.Run("Session", once(endSession))
}

// selected reports whether -bench lets this part of b run.
func selected(b *testing.B, part string) bool {
	_, pattern, _ := strings.Cut(flag.Lookup("test.bench").Value.String(), "/")
	matches, err := regexp.MatchString(pattern, part)
	must(b, err)
	return matches
}

// once measures one time, whatever -benchtime says. A benchmark that does not call b.Loop is run twice.
func once(measure func(*testing.B)) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			continue
		}
		b.ReportMetric(0, "ns/op")
		measure(b)
	}
}

// timings has the samples of each figure, by name.
type timings map[string][]time.Duration

func (t timings) add(name string, d time.Duration) { t[name] = append(t[name], d) }

func (t timings) median(name string) float64 {
	return slices.Sorted(slices.Values(t[name]))[len(t[name])/2].Seconds()
}

func (t timings) report(b *testing.B) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range (figures{}).addTimes(t) {
		b.ReportMetric(figure, unit)
	}
}

// fortyAsleep reads the holder's memory after each Service has answered a hundred health checks.
func fortyAsleep(b *testing.B) {
	ns := newNamespace(b)
	var routes []route
	for i := range 40 {
		name := fmt.Sprintf("s%d", i)
		service := kit.Service(name, "app="+name, kit.OnDemand)
		ns.Create(appDeployment(name, "app="+name, 0, appImage), service)
		routes = append(routes, route{name: name, address: clusterAddress(service, 80), host: name})
	}
	for _, r := range routes {
		kit.Eventually(b, "the holder to answer", r.reachesHolder)
		for range 100 {
			must(b, r.checkHealth())
		}
	}
	pods := ns.Pods("")
	if len(pods) != 1 {
		b.Fatalf("the namespace has the pods %v, want one", kit.Names(pods))
	}
	b.ReportMetric(float64(len(pods)), "pods")
	for unit, bytes := range readMemory(b, &pods[0]) {
		b.ReportMetric(bytes/(1<<20), unit+"-MiB")
	}
}

// coldRequests sends one request to an application that is asleep, by each route in
// turn. The yardstick is a Service that we leave alone, with a client that scales it to
// 1 and then tries every 20 ms. "total" counts from the client's first act.
func coldRequests(b *testing.B) {
	s := newSleeper(b, shopDeployment(appImage)).behindTraefik()
	yardstick := newShop(b, newNamespace(b), kit.Annotation(kit.CreationPolicy, "Never"), shopDeployment(appImage)).behindTraefik()
	times := timings{}
	for b.Loop() {
		for _, r := range s.routes {
			s.awaitAsleep()
			ready := s.whenReady()
			v := r.postLater(b)()
			times.add(r.name+"-after-ready", v.firstByte.Sub(ready()))
			times.add(r.name+"-total", v.firstByte.Sub(v.sent))
			s.scale(0)
		}
		// The yardstick depends on kube-proxy and Traefik, which hold back a change that
		// comes soon after another. It must not pay for the changes above.
		s.awaitAsleep()
		time.Sleep(traefikThrottle)
		scaleAndPoll(yardstick, times)
	}
	times.report(b)
	for _, r := range s.routes {
		b.ReportMetric(times.median(r.name+"-total")/times.median(r.name+"-yardstick-total"), r.name+"-ratio")
	}
}

func scaleAndPoll(s *sleeper, times timings) {
	ready, began := s.whenReady(), time.Now()
	s.scale(1)
	answers := map[string]func() (time.Time, error){}
	for _, r := range s.routes {
		answers[r.name] = later(func() (time.Time, error) {
			return pollUntil(func() error {
				_, err := r.poll()
				return err
			})
		})
	}
	for name, answer := range answers {
		at, err := answer()
		must(s.t, err)
		times.add(name+"-yardstick-after-ready", at.Sub(ready()))
		times.add(name+"-yardstick-total", at.Sub(began))
	}
	s.scale(0)
	s.awaitNoPods()
}

// wakesUnderTraffic wakes a Deployment and a StatefulSet side by side. Clients come by
// both routes, from before the wake until none passes through the holder.
func wakesUnderTraffic(b *testing.B) {
	sleepers := map[string]*sleeper{
		"deployment":  newSleeper(b, shopDeployment(appImage)).behindTraefik(),
		"statefulset": newStatefulSleeper(b, appImage).behindTraefik(),
	}
	counts := map[string]int{}
	for b.Loop() {
		for _, s := range sleepers {
			s.awaitAsleep()
		}
		stops := map[string]func() (int, int){}
		for kind, s := range sleepers {
			stops[kind] = s.underTraffic(visitOnce)
		}
		for kind, s := range sleepers {
			s.awaitAwake()
			clients, lost := stops[kind]()
			counts[kind+"-connections"] += clients
			counts[kind+"-lost"] += lost
			s.scale(0)
		}
	}
	b.Log(counts) // A failed benchmark reports no metric.
	b.ReportMetric(0, "ns/op")
	for name, n := range counts {
		b.ReportMetric(float64(n), name)
	}
}

// gap counts from someone else's write that scales to zero, until our slice is there,
// and until the holder answers on the ClusterIP. What lies between is kube-proxy's.
func gap(b *testing.B) {
	s := newSleeper(b, shopDeployment(appImage))
	times := timings{}
	for b.Loop() {
		s.awaitAsleep()
		must(b, visitOnce(s.clusterIP()))
		s.awaitAwake()
		joined, began := s.whenJoined(), time.Now()
		s.scale(0)
		answered, err := pollUntil(s.clusterIP().reachesHolder)
		must(b, err)
		times.add("joined", joined().Sub(began))
		times.add("answers", answered.Sub(began))
	}
	times.report(b)
}

// transferMiB takes several of the 100 ms periods over which a CPU limit is applied.
const transferMiB = 512

// relaySpeed has three connections to one pod take turns: through the holder, through
// a pod that does a plain io.Copy with the holder's resources, and direct.
func relaySpeed(b *testing.B) {
	s := newSleeper(b, shopDeployment(appImage))
	holder := s.awaitAsleep()
	ways := map[string]*connection{"holder": connect(b, s.clusterIP())}
	if peer := ways["holder"].upload(b, 0); peer != holder.Status.PodIP {
		b.Fatalf("the connection came from %s, and not from the holder", peer)
	}
	s.awaitAwake()
	direct := route{name: "direct", address: s.ns.Pods(realPods)[0].Status.PodIP + ":8080", host: "shop"}
	ways["direct"] = connect(b, direct)
	ways["plain"] = connect(b, newRelay(b, s.ns, "plain", direct.address, holder.Spec.Containers[0].Resources))

	times := timings{}
	for b.Loop() {
		for name, way := range ways {
			began := time.Now()
			way.download(b, transferMiB)
			downloaded := time.Now()
			way.upload(b, transferMiB)
			times.add("down-"+name, downloaded.Sub(began))
			times.add("up-"+name, time.Since(downloaded))
		}
	}
	b.ReportMetric(0, "ns/op")
	for name := range times {
		b.ReportMetric(transferMiB/times.median(name), name+"-MiB/s")
	}
	for _, direction := range []string{"down", "up"} {
		b.ReportMetric(times.median(direction+"-plain")/times.median(direction+"-holder"), direction+"-holder/plain")
	}
}

// connection is HTTP/1, kept alive.
type connection struct {
	route
	conn    net.Conn
	answers *bufio.Reader
	buffer  []byte
}

func connect(b *testing.B, r route) *connection {
	conn, err := dial(r.address)
	must(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	return &connection{r, conn, bufio.NewReader(conn), make([]byte, 1<<20)}
}

// exchange sends a request with a body of so many MiB, and copies the answer's body.
func (c *connection) exchange(b *testing.B, method, path string, mebibytes int, to io.Writer) int64 {
	must(b, c.conn.SetDeadline(time.Now().Add(holdTimeout)))
	request := net.Buffers{[]byte(c.request(method, path, visitorAgent, mebibytes<<20))}
	request = append(request, slices.Repeat([][]byte{c.buffer}, mebibytes)...)
	_, err := request.WriteTo(c.conn)
	must(b, err)
	response, err := http.ReadResponse(c.answers, nil)
	must(b, err)
	n, err := io.CopyBuffer(struct{ io.Writer }{to}, response.Body, c.buffer) // hides ReadFrom and its small buffer
	must(b, errors.Join(err, response.Body.Close()))
	if response.StatusCode != http.StatusOK {
		b.Fatalf("by %s: %s", c.name, response.Status)
	}
	return n
}

// upload returns the address that the application saw.
func (c *connection) upload(b *testing.B, mebibytes int) string {
	var peer strings.Builder
	c.exchange(b, http.MethodPost, "/peer", mebibytes, &peer)
	return peer.String()
}

func (c *connection) download(b *testing.B, mebibytes int) {
	if n := c.exchange(b, http.MethodGet, "/mebibytes/"+strconv.Itoa(mebibytes), 0, io.Discard); n != int64(mebibytes)<<20 {
		b.Fatalf("by %s: got %d bytes of %d MiB", c.name, n, mebibytes)
	}
}

// awakeRequests counts those that pass through the holder, which stays beside the application.
func awakeRequests(b *testing.B) {
	const requests = 1000
	s := newSleeper(b, shopDeployment(appImage)).behindTraefik()
	holder := s.awaitAsleep()
	for _, r := range s.routes {
		must(b, visitOnce(r))
	}
	s.awaitAwake()
	for _, r := range s.routes {
		relayed, err := countRelayed(func() (visit, error) { return r.post(0) }, requests)
		if err != nil || relayed > 0 {
			b.Errorf("by %s, %d of %d passed through the holder; error: %v", r.name, relayed, requests, err)
		}
		b.ReportMetric(float64(relayed), r.name+"-relayed")
	}
	b.ReportMetric(requests, "requests-each")
	s.ns.AssertKept(holder)
}

// startSession wakes PostgreSQL with psql, and upgrades servicepods so that the holder
// is replaced. The session is in a transaction all the while, and commits one a second.
// end waits for the rest of its time.
func startSession(b *testing.B) (end func(*testing.B)) {
	s, member := sleepingPostgres(b)
	old := s.awaitJoined()
	session := startPsql(b, member)
	must(b, session.expect("create table orders (id serial); begin; "+selectClient, old.Status.PodIP))

	began, ending := time.Now(), make(chan struct{})
	transactions := later(func() (n int, err error) {
		for tick := time.Tick(time.Second); err == nil; <-tick {
			select {
			case <-ending:
				if time.Since(began) >= *sessionLength {
					return n, nil
				}
			default:
			}
			n++
			err = session.expect("insert into orders default values; commit; begin; select count(*) from orders;", strconv.Itoa(n))
		}
		return n, fmt.Errorf("after %s: %w", time.Since(began), err)
	})
	must(b, upgradeHolders(b))
	s.awaitRetired(old)

	return func(b *testing.B) {
		close(ending)
		n, err := transactions()
		must(b, errors.Join(err, session.close()))
		b.ReportMetric(time.Since(began).Seconds(), "session-s")
		b.ReportMetric(float64(n), "transactions")
		kit.Eventually(b, "the old holder to go", func() error {
			if err := env.Client.Get(b.Context(), client.ObjectKeyFromObject(old), &corev1.Pod{}); !apierrors.IsNotFound(err) {
				return errors.Join(errors.New("it is there"), err)
			}
			return nil
		})
	}
}
