package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/google/go-containerregistry/pkg/name"
)

// printManifests is for hack/deploy.sh, which so installs what dist would ship.
func (r release) printManifests(ctx context.Context) error {
	manifests, err := r.render(ctx)
	if err != nil {
		return err
	}
	_, err = fmt.Print(manifests)
	return err
}

func (r release) render(ctx context.Context) (string, error) {
	manifests, err := output(r.command(ctx, r.kubectl, "kustomize", r.kustomization))
	if err != nil {
		return "", err
	}
	return withImage(manifests, r.image)
}

// defaultImage finds the container's image, and the annotation that names the
// placeholder's.
var defaultImage = regexp.MustCompile(`(?m)image: servicepods:[\w.-]+$`)

// withImage swaps the image in the rendered text, since `kustomize edit` would
// write to the checkout.
func withImage(manifests, image string) (string, error) {
	if _, err := name.ParseReference(image); err != nil {
		return "", fmt.Errorf("IMG=%q is not an image's name: %w", image, err)
	}
	if !defaultImage.MatchString(manifests) {
		return "", errors.New("the manifests do not name the default image, so IMG cannot replace it")
	}
	return defaultImage.ReplaceAllLiteralString(manifests, "image: "+image), nil
}
