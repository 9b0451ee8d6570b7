package uninstall

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/state"
)

// leftovers are what servicepods has in the users' namespaces. Run removes them,
// and DryRun lists them.
type leftovers struct {
	// pods are ours and to be deleted; kept are ours and spared.
	pods, kept []*state.Pod
	services   []markedService
	// scheduled are other people's pods that have a delete-after annotation.
	scheduled []client.ObjectKey
}

func (u *Uninstaller) findLeftovers(ctx context.Context) (leftovers, error) {
	candidates, scheduled, err := u.scanPods(ctx)
	if err != nil {
		return leftovers{}, fmt.Errorf("looking for our pods: %w", err)
	}
	pods, kept, err := u.judgePods(ctx, candidates)
	if err != nil {
		return leftovers{}, fmt.Errorf("looking for our pods: %w", err)
	}
	services, err := u.markedServices(ctx)
	if err != nil {
		return leftovers{}, fmt.Errorf("looking for marked Services: %w", err)
	}
	return leftovers{pods: pods, kept: kept, services: services, scheduled: scheduled}, nil
}
