package main

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestNarrowKeepsAFixedOrder(t *testing.T) {
	for list, want := range map[string][]platform{
		"":                         imagePlatforms,
		"linux/arm64":              {{"linux", "arm64"}},
		"linux/arm64, linux/amd64": imagePlatforms,
		"linux/amd64 linux/amd64":  {{"linux", "amd64"}},
	} {
		got, err := narrow(imagePlatforms, list)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(platform{})); diff != "" {
			t.Errorf("narrow(%q) (-want +got):\n%s", list, diff)
		}
	}
}

// The root is empty, so a step that went on to compile would fail otherwise.
func TestBadInputIsRefusedBeforeAnyWork(t *testing.T) {
	for args, want := range map[string]string{
		"publish":                                   "usage:",
		"-image=servicepods:1 push":                 "REGISTRY/NAME:TAG",
		"-image=127.0.0.1:1/servicepods push":       "REGISTRY/NAME:TAG",
		"-image=Servicepods:1 image":                "NAME:TAG",
		"-image=sp:1 -platforms=darwin/arm64 image": `"darwin/arm64" is not one of [linux/amd64 linux/arm64]`,
		"-platforms=windows/amd64 dist":             `"windows/amd64" is not one of`,
	} {
		err := run(append([]string{"-root", t.TempDir(), "-version=1"}, strings.Fields(args)...))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("release %s: got %v, want an error with %q", args, err, want)
		}
	}
}

func TestWithImage(t *testing.T) {
	const manifests = `
servicepods.io/placeholder-image: IMAGE
image: IMAGE
name: servicepods:viewer
`
	const image = "registry.example:5000/team/servicepods:rc.1"
	got, err := withImage(strings.ReplaceAll(manifests, "IMAGE", "servicepods:0.1.0"), image)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.ReplaceAll(manifests, "IMAGE", image), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if _, err := withImage(manifests, image); err == nil {
		t.Error("manifests without the default image were accepted")
	}
	if _, err := withImage("image: servicepods:0.1.0", "web\nkind: Secret"); err == nil {
		t.Error("YAML was accepted as an image's name")
	}
}
