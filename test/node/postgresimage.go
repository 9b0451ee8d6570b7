//go:build node

package node

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const postgresImage = registry + "/postgres:1"

func postgresArchive() string { return filepath.Join(os.TempDir(), "postgres-image.tar") }

// postgresDir returns where Debian has PostgreSQL's bin and lib.
func postgresDir() (string, error) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		return "", errors.New("no PostgreSQL in /usr/lib/postgresql; on Debian, .ci/install-node installs it")
	}
	return filepath.Dir(filepath.Dir(found[len(found)-1])), nil
}

func postgresBinaries(dir string) []string {
	return []string{"/bin/sh", dir + "/bin/initdb", dir + "/bin/postgres", dir + "/bin/pg_isready", dir + "/lib/plpgsql.so", dir + "/lib/dict_snowball.so"}
}

func postgresData(dir string) []string {
	return []string{"/usr/share/postgresql/" + filepath.Base(dir), "/usr/share/zoneinfo/UTC"}
}

// writePostgresImage packs this machine's PostgreSQL. Each start of the image makes a new database in /data.
func writePostgresImage(ctx context.Context) error {
	dir, err := postgresDir()
	if err != nil {
		return err
	}
	// initdb wants a name for its user.
	layer, err := hostLayer(ctx, "postgres", map[string]string{"etc/passwd": "postgres:x:1000:1000::/data:/bin/sh\n"}, postgresBinaries(dir), postgresData(dir))
	if err != nil {
		return err
	}
	image, err := imageOf(layer, v1.Config{
		Entrypoint: []string{"/bin/sh", "-ec", `initdb --no-sync --auth=trust; echo 'host all all all trust' >>$PGDATA/pg_hba.conf; exec postgres -h '*' -k ''`},
		Env:        []string{"PATH=" + dir + "/bin", "PGDATA=/data/db", "TZ=UTC"},
		User:       "1000",
		StopSignal: "SIGINT", // SIGTERM waits for the clients
	})
	if err != nil {
		return err
	}
	return tarball.WriteToFile(postgresArchive(), name.MustParseReference(postgresImage), image)
}
