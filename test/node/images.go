//go:build node

package node

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	memoryregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// registry is on the sandbox's loopback, and empty until a test pushes to it.
const registry = "127.0.0.1:5000"

// These are all ./app, and are on the node from the start.
const (
	pauseImage    = registry + "/pause:1"
	appImage      = registry + "/app:1"
	slowImage     = registry + "/app:slow"
	unreadyImage  = registry + "/app:unready"
	crashingImage = registry + "/app:crashing"
	sampleImage   = "docker.io/nginxinc/nginx-unprivileged:stable-alpine"
	helloV1Image  = "docker.io/library/hello:v1"
	helloV2Image  = "docker.io/library/hello:v2"
)

var appFlags = map[string][]string{
	pauseImage:    {"-pause"},
	appImage:      {"-name=app"},
	slowImage:     {"-name=slow", "-listen-after=5s"},
	unreadyImage:  {"-name=app", "-ready=false"},
	crashingImage: {"-ready=false", "-crash-after=3s"},
	sampleImage:   {"-name=sample"},
	helloV1Image:  {"-name=Hello from v1"},
	helloV2Image:  {"-name=Hello from v2"},
}

func appArchive() string { return filepath.Join(os.TempDir(), "app-images.tar") }

func writeAppImages(ctx context.Context) error {
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", os.TempDir(), "./app")
	build.Dir, build.Env = filepath.Join(root, "test", "node"), append(os.Environ(), "CGO_ENABLED=0")
	pack := exec.CommandContext(ctx, "tar", "-cf", "app-layer.tar", "--mode=555", "app")
	pack.Dir = os.TempDir()
	for _, cmd := range []*exec.Cmd{build, pack} {
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", cmd, err, out)
		}
	}
	layer, err := tarball.LayerFromFile(filepath.Join(os.TempDir(), "app-layer.tar"))
	if err != nil {
		return err
	}
	images := map[name.Tag]v1.Image{}
	for image, flags := range appFlags {
		tag, err := name.NewTag(image)
		if err != nil {
			return err
		}
		if images[tag], err = imageOf(layer, v1.Config{Entrypoint: append([]string{"/app"}, flags...), User: "1000"}); err != nil {
			return err
		}
	}
	return tarball.MultiWriteToFile(appArchive(), images)
}

func imageOf(layer v1.Layer, config v1.Config) (v1.Image, error) {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: config})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

func productArchive() string { return filepath.Join(root, "bin", "image", runtime.GOARCH+".tar") }

// productBinary is the one in the image.
func productBinary() string {
	return filepath.Join(root, "bin", "release", "linux_"+runtime.GOARCH, "servicepods")
}

func loadImages(ctx context.Context) error {
	for _, archive := range []string{appArchive(), postgresArchive(), shopArchive(), productArchive()} {
		if err := ctr(ctx, "images", "import", archive); err != nil {
			return err
		}
	}
	return nil
}

func startRegistry() error {
	listener, err := net.Listen("tcp", registry)
	if err != nil {
		return err
	}
	handler := memoryregistry.New(memoryregistry.Logger(log.New(io.Discard, "", 0)))
	go func() { log.Fatal(http.Serve(listener, handler)) }()
	return nil
}
