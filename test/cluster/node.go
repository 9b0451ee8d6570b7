package cluster

import (
	"cmp"
	"context"
	"net/netip"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// NodeName is the simulated node. It does a scheduler's and a kubelet's writes
// and runs nothing.
const NodeName = "simulated"

// SimulateKey is the annotation that holds a Fate. A pod's own comes before its
// Namespace's, and either may change at any time.
const SimulateKey = "test.servicepods.io/simulate"

// Fate is what the simulated node does with a pod.
type Fate string

// The fates. A pod that has finished stays finished.
const (
	Ready            Fate = "ready" // the default
	Unready          Fate = "unready"
	Unschedulable    Fate = "unschedulable" // if it is not yet bound
	PullFailure      Fate = "pull-failure"
	CrashLoop        Fate = "crash-loop"
	Failed           Fate = "failed"
	Succeeded        Fate = "succeeded"
	StuckTerminating Fate = "stuck-terminating" // ready, and its deletion never finishes
)

type node struct {
	client    client.Client
	pods      cache.SharedIndexInformer
	queue     workqueue.TypedRateLimitingInterface[string]
	addresses atomic.Uint32
}

func (c *Cluster) startNode(ctx context.Context) error {
	object := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: NodeName, Labels: map[string]string{corev1.LabelHostname: NodeName, corev1.LabelOSStable: "linux"}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}
	if err := c.Client.Create(ctx, object); err != nil {
		return err
	}
	// Admission taints every new node as not ready.
	if err := c.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"taints":null}}`))); err != nil {
		return err
	}
	n := &node{
		client: c.Client,
		pods:   coreinformers.NewPodInformer(c.Clientset, metav1.NamespaceAll, 0, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc}),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedItemBasedRateLimiter[string]()),
	}
	enqueue := func(pod any) { n.queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod)).String()) }
	_, err := n.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }})
	if err != nil {
		return err
	}
	namespaces := coreinformers.NewNamespaceInformer(c.Clientset, 0, nil)
	_, err = namespaces.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(_, namespace any) {
		pods, _ := n.pods.GetIndexer().ByIndex(cache.NamespaceIndex, namespace.(*corev1.Namespace).Name)
		for _, pod := range pods {
			enqueue(pod)
		}
	}})
	if err != nil {
		return err
	}
	c.tasks.Go(func() { n.pods.RunWithContext(c.life) })
	c.tasks.Go(func() { namespaces.RunWithContext(c.life) })
	for range 4 {
		c.tasks.Go(func() { n.work(c.life) })
	}
	context.AfterFunc(c.life, n.queue.ShutDown)
	return nil
}

func (n *node) work(ctx context.Context) {
	for {
		key, shutdown := n.queue.Get()
		if shutdown {
			return
		}
		pod, found, _ := n.pods.GetStore().GetByKey(key)
		if found && client.IgnoreNotFound(n.sync(ctx, pod.(*corev1.Pod).DeepCopy())) != nil {
			n.queue.AddRateLimited(key)
		} else {
			n.queue.Forget(key)
		}
		n.queue.Done(key)
	}
}

// sync makes at most one write, whose watch event brings the pod back for the next.
func (n *node) sync(ctx context.Context, pod *corev1.Pod) error {
	if cmp.Or(pod.Spec.NodeName, NodeName) != NodeName {
		return nil
	}
	fate := Fate(pod.Annotations[SimulateKey])
	if fate == "" { // read live: a test annotates the Namespace just before the pod appears
		var namespace corev1.Namespace
		if err := n.client.Get(ctx, client.ObjectKey{Name: pod.Namespace}, &namespace); err != nil {
			return err
		}
		fate = cmp.Or(Fate(namespace.Annotations[SimulateKey]), Ready)
	}
	before := pod.Status.DeepCopy()
	switch {
	case pod.DeletionTimestamp != nil:
		// Even a deletion with no grace period is two steps in the API server, and
		// stops after the first if its client dies. A kubelet finishes that too.
		if fate == StuckTerminating || *pod.DeletionGracePeriodSeconds == 0 && len(pod.Finalizers) > 0 {
			return nil
		}
		return n.client.Delete(ctx, pod, client.GracePeriodSeconds(0), client.Preconditions{UID: &pod.UID})
	case pod.Status.Phase == corev1.PodFailed, pod.Status.Phase == corev1.PodSucceeded, len(pod.Spec.SchedulingGates) > 0:
		return nil
	case pod.Spec.NodeName == "" && fate == Unschedulable:
		setCondition(pod, corev1.PodCondition{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse,
			Reason: corev1.PodReasonUnschedulable, Message: "0/1 nodes are available",
		})
	case pod.Spec.NodeName == "":
		return n.client.SubResource("binding").Create(ctx, pod, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: NodeName},
		})
	default:
		n.play(pod, fate)
	}
	if equality.Semantic.DeepEqual(before, &pod.Status) {
		return nil
	}
	return n.client.Status().Update(ctx, pod)
}

// play sets the status that a kubelet would report for a pod with this fate.
func (n *node) play(pod *corev1.Pod, fate Fate) {
	status := &pod.Status
	if status.PodIP == "" {
		i := n.addresses.Add(1)
		status.PodIP = netip.AddrFrom4([4]byte{10, 128 + byte(i>>16), byte(i >> 8), byte(i)}).String()
		status.PodIPs = []corev1.PodIP{{IP: status.PodIP}}
	}
	status.StartTime = cmp.Or(status.StartTime, new(metav1.Now()))

	status.Phase = corev1.PodRunning
	ready := corev1.ConditionFalse
	state := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *status.StartTime}}
	switch fate {
	case Ready, StuckTerminating, Unschedulable:
		ready = corev1.ConditionTrue
	case Unready:
	case PullFailure:
		status.Phase = corev1.PodPending
		state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image"}}
	case CrashLoop:
		state = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off restarting failed container"}}
	case Failed:
		status.Phase = corev1.PodFailed
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: metav1.Now()}}
	case Succeeded:
		status.Phase = corev1.PodSucceeded
		state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}}
	}
	status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, State: state, Ready: ready == corev1.ConditionTrue,
		})
	}
	setCondition(pod, corev1.PodCondition{Type: corev1.ContainersReady, Status: ready})
	podReady := corev1.PodCondition{Type: corev1.PodReady, Status: ready}
	if ready == corev1.ConditionTrue && len(pod.Spec.ReadinessGates) > 0 { // nothing here opens a gate
		podReady.Status, podReady.Reason = corev1.ConditionFalse, "ReadinessGatesNotReady"
	}
	setCondition(pod, podReady)
}

func setCondition(pod *corev1.Pod, want corev1.PodCondition) {
	want.LastTransitionTime = metav1.Now()
	for i, have := range pod.Status.Conditions {
		if have.Type == want.Type {
			if have.Status != want.Status || have.Reason != want.Reason {
				pod.Status.Conditions[i] = want
			}
			return
		}
	}
	pod.Status.Conditions = append(pod.Status.Conditions, want)
}
