//go:build node

package node

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// sleepingPostgres is a StatefulSet at zero, with only its headless Service. It
// returns when CoreDNS gives the holder's address for the name of the member.
func sleepingPostgres(t testing.TB) (s *sleeper, member string) {
	set := appStatefulSet("db", postgresImage)
	spec := &set.Spec.Template.Spec
	spec.Volumes = []corev1.Volume{{Name: "data"}}
	spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	spec.Containers[0].Ports = nil
	// PostgreSQL listens a moment before it takes sessions.
	spec.Containers[0].ReadinessProbe.ProbeHandler = corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"pg_isready", "--host=127.0.0.1"}}}
	s = &sleeper{t: t, ns: newNamespace(t), workload: set, service: kit.Headless(kit.Service("db", "app=db", kit.OnDemand))}
	s.service.Spec.Ports = []corev1.ServicePort{{Name: "postgres", Port: databasePort}}
	s.ns.Create(set, s.service)

	member = "db-0.db." + s.ns.Name + ".svc.cluster.local"
	awaitResolved(t, member, s.awaitJoined().Status.PodIP)
	return s, member
}

func appStatefulSet(name, image string) *appsv1.StatefulSet {
	set := kit.StatefulSet(name, "app="+name+","+realPods, 0)
	set.Spec.Template.Spec = appSpec(image)
	return set
}

// psql is one session. When it reads from a pipe, psql ends at the first error and never connects again.
type psql struct {
	input   io.Writer
	answers *bufio.Reader
	kill    context.CancelFunc
	close   func() error
}

func startPsql(t testing.TB, host string) *psql {
	dir, err := postgresDir()
	must(t, err)
	ctx, kill := context.WithCancel(t.Context())
	cmd := env.Command(ctx, dir+"/bin/psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1", "--host="+host, "--username=postgres")
	input, err := cmd.StdinPipe()
	must(t, err)
	output, err := cmd.StdoutPipe()
	must(t, err)
	cmd.Stderr = cmd.Stdout
	must(t, cmd.Start())
	return &psql{input, bufio.NewReader(output), kill, func() error { return errors.Join(input.Close(), cmd.Wait()) }}
}

// expect runs statements that print one line between them.
func (p *psql) expect(statements, want string) error {
	defer time.AfterFunc(cluster.Patience, p.kill).Stop()
	_, writeErr := fmt.Fprintln(p.input, statements)
	got, readErr := p.answers.ReadString('\n')
	if strings.TrimSpace(got) != want {
		return errors.Join(fmt.Errorf("psql: %s gave %q, want %q", statements, got, want), writeErr, readErr)
	}
	return nil
}

const selectClient = "select host(inet_client_addr());"
