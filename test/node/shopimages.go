//go:build node

package node

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func shopArchive() string { return filepath.Join(os.TempDir(), "shop-images.tar") }

// startPostgres does what the sample chart needs of the public image's entrypoint.
const startPostgres = `
if [ ! -s "$PGDATA/PG_VERSION" ]; then
	echo "$POSTGRES_PASSWORD" >/tmp/password
	initdb --no-sync --pwfile=/tmp/password
	echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
fi
exec postgres -h '*' -k ''`

// writeShopImages gives Debian's programs the names, and the stop signals, of the public
// images in the sample chart. Their versions are Debian's.
func writeShopImages(ctx context.Context) error {
	postgres, err := postgresDir()
	if err != nil {
		return err
	}
	python, err := filepath.EvalSymlinks("/usr/bin/python3")
	if err != nil {
		return fmt.Errorf("%w; on Debian, .ci/install-node installs it", err)
	}
	layer, err := hostLayer(ctx, "shop", map[string]string{"etc/passwd": "postgres:x:999:999::/tmp:/bin/sh\n"},
		append(postgresBinaries(postgres), postgres+"/bin/psql", "/usr/sbin/nginx", "/usr/bin/redis-server", "/usr/bin/python3", "/bin/bash", "/bin/cat", "/bin/sleep"),
		append(postgresData(postgres), "/usr/lib/"+filepath.Base(python)))
	if err != nil {
		return err
	}
	images := map[name.Tag]v1.Image{}
	for image, config := range map[string]v1.Config{
		"nginx:1.28":       {StopSignal: "SIGQUIT"},
		"python:3.13-slim": {},
		"redis:7.4":        {},
		"postgres:17":      {StopSignal: "SIGINT", Entrypoint: []string{"/bin/sh", "-ec", startPostgres}},
	} {
		tag, err := name.NewTag("docker.io/library/" + image)
		if err != nil {
			return err
		}
		config.Env = []string{"PATH=" + postgres + "/bin:/usr/sbin:/usr/bin:/bin", "TZ=UTC"}
		if images[tag], err = imageOf(layer, config); err != nil {
			return err
		}
	}
	return tarball.MultiWriteToFile(shopArchive(), images)
}
