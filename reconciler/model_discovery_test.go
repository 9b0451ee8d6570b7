package reconciler_test

import (
	"context"
	"errors"
	"strconv"

	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	discoveryv1client "k8s.io/client-go/kubernetes/typed/discovery/v1"
	"k8s.io/utils/ptr"
)

// The simulated API server's EndpointSlices.

type discoveryClient struct {
	discoveryv1client.DiscoveryV1Interface
	*history
}

type sliceClient struct {
	discoveryv1client.EndpointSliceInterface
	*history
}

func (c client) DiscoveryV1() discoveryv1client.DiscoveryV1Interface {
	return discoveryClient{history: c.history}
}

func (c discoveryClient) EndpointSlices(string) discoveryv1client.EndpointSliceInterface {
	return sliceClient{history: c.history}
}

func (c sliceClient) Create(ctx context.Context, request *discoveryv1.EndpointSlice, _ metav1.CreateOptions) (*discoveryv1.EndpointSlice, error) {
	return request, c.write(ctx, func() error {
		if c.namespace.terminating {
			return namespaceTerminating("endpointslices", request.Name)
		}
		if c.slices[request.Name] != nil {
			return apierrors.NewAlreadyExists(discoveryv1.Resource("endpointslices"), request.Name)
		}
		c.counts.joins++
		return c.store(request, c.newUID())
	})
}

func (c sliceClient) Update(ctx context.Context, request *discoveryv1.EndpointSlice, _ metav1.UpdateOptions) (*discoveryv1.EndpointSlice, error) {
	return request, c.write(ctx, func() error {
		stored := c.slices[request.Name]
		if stored == nil {
			return notFound("endpointslices", request.Name)
		}
		if request.ResourceVersion != strconv.Itoa(stored.version) {
			return conflict("endpointslices", request.Name)
		}
		if stored.owner.name != request.OwnerReferences[0].Name {
			c.counts.moves++
		}
		return c.store(request, stored.uid)
	})
}

func (c sliceClient) store(request *discoveryv1.EndpointSlice, uid string) error {
	if len(request.Endpoints) != 1 || len(request.Ports) != 1 || len(request.OwnerReferences) != 1 || request.Labels[discoveryv1.LabelManagedBy] != ourManager {
		c.fail(wrongSlice, "%s wrote %v", c.running.service, request)
		return errors.New("the model has no such slice")
	}
	e, parent := request.Endpoints[0], request.OwnerReferences[0]
	s := slice{
		uid: uid, service: request.Labels[discoveryv1.LabelServiceName], owner: owner{parent.Kind, parent.Name, string(parent.UID)},
		endpoints: []endpoint{{e.TargetRef.Name, *e.Conditions.Ready}}, port: *request.Ports[0].Port,
		family: string(request.AddressType), address: e.Addresses[0], hostname: ptr.Deref(e.Hostname, ""),
	}
	c.logf("  %s: writes slice %s %+v", c.running.service, request.Name, s)
	c.judgeJoin(&s)
	c.putSlice(request.Name, s)
	return nil
}

func (c sliceClient) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return c.write(ctx, func() error {
		stored := c.slices[name]
		if stored == nil {
			return notFound("endpointslices", name)
		}
		if only := options.Preconditions; only != nil && only.UID != nil && string(*only.UID) != stored.uid {
			return conflict("endpointslices", name)
		}
		c.logf("  %s: deletes slice %s", c.running.service, name)
		c.judgeUnjoin(stored)
		c.removeSlice(name)
		return nil
	})
}
