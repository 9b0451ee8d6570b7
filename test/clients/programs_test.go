//go:build clients

package clients

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; on Debian, .ci/install-clients installs it", err)
		}
	}
}

// prints runs a client, which must succeed with this output.
func prints(ctx context.Context, want, stdin, program string, args ...string) error {
	out, err := env.Exec(ctx, stdin, program, args...)
	if got := strings.TrimSpace(out.Stdout); err == nil && got != want {
		return fmt.Errorf("%s printed %q, want %q", program, got, want)
	}
	return err
}

func TestPostgreSQL(t *testing.T) {
	t.Parallel()
	// Debian keeps the server's programs off PATH.
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	initdb := append(found, "initdb")[0]
	postgres := strings.TrimSuffix(initdb, "initdb") + "postgres"
	need(t, "psql", initdb, postgres)

	data, err := os.MkdirTemp("", "servicepods-postgres-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(data) })
	as := []string{"--chdir=" + data}
	if os.Geteuid() == 0 {
		const nobody = 65534 // It refuses to run as root.
		must(t, os.Chown(data, nobody, nobody))
		as = append(as, "setpriv", fmt.Sprint("--reuid=", nobody), fmt.Sprint("--regid=", nobody), "--clear-groups")
	}
	_, err = env.Exec(t.Context(), "", "env", slices.Concat(as, []string{initdb, "--pgdata=.", "--username=shop", "--auth=trust", "--no-sync"})...)
	must(t, err)

	wake(t, "postgresql", func(at address) {
		server := run(t, "env", slices.Concat(as, []string{postgres, "-D", ".", "-h", at.host, "-p", at.port, "-k", ""})...)
		t.Cleanup(func() { must(t, server.Stop()) }) // A kill would leave its shared memory behind.
		must(t, server.AwaitLog(t.Context(), "ready to accept connections"))
	}, func(ctx context.Context, at address) error {
		return prints(ctx, "42", "", "psql", "--no-psqlrc", "--host="+at.host, "--port="+at.port, "--username=shop", "--dbname=postgres",
			"--tuples-only", "--command=select 6 * 7")
	})
}

func TestRedis(t *testing.T) {
	t.Parallel()
	need(t, "redis-cli", "redis-server")
	wake(t, "redis", func(at address) {
		server := run(t, "redis-server", "--bind", at.host, "--port", at.port, "--save", "")
		must(t, server.AwaitLog(t.Context(), "Ready to accept connections"))
	}, func(ctx context.Context, at address) error {
		// The value is far larger than what is held, and the answer is its length.
		return prints(ctx, "5000000", strings.Repeat("x", 5_000_000), "redis-cli", "-h", at.host, "-p", at.port, "-x", "append", "key")
	})
}

// An SMTP client sends nothing until it has the server's greeting. Its silence wakes
// because the port's name rules out HTTP.
func TestAServerThatSpeaksFirst(t *testing.T) {
	t.Parallel()
	need(t, "curl", "aiosmtpd")
	var log func() string
	wake(t, "smtp", func(at address) {
		server := run(t, "env", "PYTHONUNBUFFERED=1", "aiosmtpd", "--nosetuid", "--debug", "--listen", at.String())
		must(t, server.AwaitLog(t.Context(), "Server is listening"))
		log = server.Log
	}, func(ctx context.Context, at address) error {
		return prints(ctx, "", "Subject: good morning\r\n\r\n", "curl", "--silent", "--show-error", "--noproxy", "*", "smtp://"+at.String(),
			"--mail-from", "a@example.com", "--mail-rcpt", "b@example.com", "--upload-file", "-")
	})
	if !strings.Contains(log(), "Subject: good morning") {
		t.Error("the server did not get the message")
	}
}
