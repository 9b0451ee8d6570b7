//go:build dist

package dist

import (
	"compress/gzip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

const chart = "servicepods-" + version + ".tgz"

func archiveFor(platform string) string {
	return "servicepods_" + version + "_" + strings.ReplaceAll(platform, "/", "_") + ".tar.gz"
}

func TestDist(t *testing.T) {
	c := newCheckout(t)
	c.run(t, "make", "dist", "VERSION="+version)
	all := platforms("linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64")
	unpacked := t.TempDir()
	c.run(t, "tar", "-xzf", c.path("dist", archiveFor(ownPlatform)), "-C", unpacked)

	t.Run("checksums cover every file", func(t *testing.T) {
		want := []string{"install.yaml: OK", chart + ": OK"}
		for _, platform := range all {
			want = append(want, archiveFor(platform)+": OK")
		}
		slices.Sort(want)
		got := strings.Split(strings.TrimSpace(c.run(t, "sh", "-c", "cd dist && shasum -a 256 -c checksums.txt")), "\n")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	})

	t.Run("each archive is for its platform", func(t *testing.T) {
		for _, platform := range all {
			file, err := os.Open(c.path("dist", archiveFor(platform)))
			must(t, err)
			unzipped, err := gzip.NewReader(file)
			must(t, err)
			checkBuiltFor(t, untar(t, unzipped)["servicepods"], platform)
			must(t, file.Close())
		}
	})

	t.Run("kubectl finds the plugin", func(t *testing.T) {
		kubectl, err := toolchain.Path(t.Context(), toolchain.Kubectl)
		must(t, err)
		if got := c.with("PATH="+unpacked).run(t, kubectl, "servicepods", "version"); !strings.Contains(got, version) {
			t.Errorf("kubectl servicepods version printed %q", got)
		}
	})

	t.Run("the archive and install.yaml do the main job", func(t *testing.T) {
		t.Setenv("SERVICEPODS_BINARY", filepath.Join(unpacked, "servicepods"))
		env := startCluster(t, cluster.Options{})
		_, err := env.Kubectl(t.Context(), "apply", "--filename", c.path("dist", "install.yaml"))
		must(t, err)
		mainJob(t, env, "servicepods:"+version)
	})

	t.Run("go install and the packaged chart do the main job", func(t *testing.T) {
		bin := t.TempDir()
		c.clone(t).with("GOBIN="+bin).run(t, "go", "install", "./cmd/servicepods")
		t.Setenv("SERVICEPODS_BINARY", filepath.Join(bin, "servicepods"))
		env := startCluster(t, cluster.Options{})
		helm, err := toolchain.Path(t.Context(), toolchain.Helm)
		must(t, err)
		_, err = env.Exec(t.Context(), "", helm, "install", "servicepods", c.path("dist", chart), "--namespace=servicepods-system", "--create-namespace")
		must(t, err)
		mainJob(t, env, "servicepods:"+version)
	})
}

func startCluster(t *testing.T, opts cluster.Options) *kit.Env {
	c, err := cluster.Start(t.Context(), opts)
	must(t, err)
	t.Cleanup(c.Stop)
	return &kit.Env{Cluster: c}
}

// mainJob runs the binary as the installed Deployment, through an add, a
// selector change and a deletion.
func mainJob(t *testing.T, env *kit.Env, image string) {
	var err error
	env.Installation, err = env.Adopt(t.Context(), "servicepods-system", "servicepods")
	must(t, err)
	env.StartController(t, cluster.ControllerOptions{})
	ns := env.Namespace(t, kit.Annotation(kit.DeletionDelay, "1s"))

	service := kit.Service("web", "app=old")
	ns.Create(service)
	if !slices.Contains(service.Finalizers, kit.Finalizer) || service.Annotations[kit.OriginalSelector] != "app=old" {
		t.Errorf("admitted with finalizers %v and annotations %v", service.Finalizers, service.Annotations)
	}
	first := ns.AwaitOurPod("web")
	if got := first.Spec.Containers[0].Image; got != image {
		t.Errorf("the placeholder runs %s, want %s", got, image)
	}

	ns.SetSelector("web", "app=new")
	ns.AwaitGone(first)
	second := ns.AwaitOurPod("web")

	bare := kit.Pod("bare", "app=new")
	ns.Create(bare)
	ns.AwaitGone(second)
	ns.Delete(service)
	ns.AwaitGone(service, bare)
}
