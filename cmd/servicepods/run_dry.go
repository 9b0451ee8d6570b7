package main

import (
	"context"

	"github.com/go-logr/logr"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/state"
)

// warnOfFinalizers is for a dry run that has taken the place of a live
// controller. Helm refuses that, but a rollback and other tools do not ask it.
func warnOfFinalizers(ctx context.Context, config *rest.Config, log logr.Logger) {
	held, example := 0, ""
	client, err := corev1client.NewForConfig(config)
	if err == nil {
		_, err = listwatch.Services(client, "").List(ctx, "", func(record state.Record) {
			if service, ok := record.(*state.Service); ok && service.Marks.Finalizer {
				held, example = held+1, service.Namespace+"/"+service.Name
			}
		})
	}
	switch {
	case err != nil:
		log.Error(err, "Cannot tell whether Services have our finalizer, which a dry run never releases")
	case held > 0:
		log.Error(nil, "Services have our finalizer, which a dry run never releases. Unless another controller runs, deleting one or its namespace will hang",
			"count", held, "example", example, "fix", "Turn the dry run off, or run servicepods uninstall and install again.")
	}
}
