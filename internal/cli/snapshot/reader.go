// Package snapshot reads a cluster for the command line. Unlike the controller, it
// runs with a user's rights: it goes on without what it may not read, and says so.
package snapshot

import (
	"context"
	"fmt"
	"path"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// Reader reads as one user. It writes nothing.
type Reader struct {
	Clientset kubernetes.Interface
	Client    client.Reader
	// Overrides are the settings given on the command line.
	Overrides Overrides
	// Warn tells the user where an answer may not be what it seems.
	Warn func(format string, args ...any)
	// Quiet leaves out the warnings that bear only on what the controller will do: that the
	// user may not read its settings, or PodTemplates. Kubernetes' edit role may read neither.
	Quiet bool
}

func (r *Reader) warnUnlessQuiet(format string, args ...any) {
	if !r.Quiet {
		r.Warn(format, args...)
	}
}

// Scope says which Services a command is about.
type Scope struct {
	// Namespace is empty for all of them.
	Namespace string
	// Name and Labels, a label selector, narrow the scope unless they are empty.
	Name   string
	Labels string
}

// String reads after "No Services".
func (s Scope) String() string {
	text := "in namespace " + s.Namespace
	if s.Namespace == "" {
		text = "in any namespace"
	}
	if s.Labels != "" {
		text += " with labels " + s.Labels
	}
	return text
}

// Filter returns a test of whether a Service in the scope's namespace is in the
// scope. Records hold no labels, so the API server is asked which match.
func (r *Reader) Filter(ctx context.Context, scope Scope) (func(state.Key) bool, error) {
	labelled := sets.New[state.Key]()
	if scope.Labels != "" {
		if _, err := listwatch.Services(r.Clientset.CoreV1(), scope.Namespace).List(ctx, scope.Labels, func(record state.Record) {
			labelled.Insert(record.Key())
		}); err != nil {
			return nil, err
		}
	}
	return func(key state.Key) bool {
		return (scope.Name == "" || scope.Name == key.Name) && (scope.Labels == "" || labelled.Has(key))
	}, nil
}

// May asks the API server whether the user may make a request.
func (r *Reader) May(ctx context.Context, request authorizationv1.ResourceAttributes) (bool, error) {
	review, err := r.Clientset.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &request},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("asking whether you may %s %s: %w", request.Verb, path.Join(request.Resource, request.Subresource), err)
	}
	return review.Status.Allowed, nil
}

// Read takes a snapshot of the given namespaces, where "" stands for all of them.
func (r *Reader) Read(ctx context.Context, namespaces ...string) (*Snapshot, error) {
	s := &Snapshot{Time: time.Now(), Cluster: &state.Cluster{}, warn: r.warnUnlessQuiet, templatesUnread: sets.New[string](), Absent: sets.New[string]()}
	var err error
	if s.planner.Settings, s.Settings, err = r.settings(ctx); err != nil {
		return nil, err
	}
	for _, namespace := range namespaces {
		if err := r.readNamespace(ctx, s, namespace); err != nil {
			return nil, err
		}
	}
	if s.bindingsUnread || s.Settings.Source == Forbidden {
		s.inferBindings()
	}
	if s.Settings.Source != FromController {
		s.trustPlaceholders()
	}
	return s, nil
}

func (r *Reader) readNamespace(ctx context.Context, s *Snapshot, namespace string) error {
	var unread []string
	var labelsUnread bool
	for _, resource := range listwatch.Resources(r.Clientset, namespace, &s.planner.Settings) {
		var err error
		if resource.Kind == state.KindNamespace && namespace != "" {
			// A role in a namespace can allow this, but never a list.
			err = r.getNamespace(ctx, s, namespace)
		} else {
			_, err = resource.List(ctx, "", s.Cluster.Put)
		}
		switch {
		case err == nil:
		case !apierrors.IsForbidden(err) || resource.Kind == state.KindService || resource.Kind == state.KindPod:
			return err
		case resource.Kind == state.KindTemplate:
			// Kubernetes' view, edit and admin roles all lack this right, and few
			// Services need it. Snapshot.Plan warns about those that do.
			s.templatesUnread.Insert(namespace)
		case resource.Kind == state.KindBinding:
			s.bindingsUnread = true
		default:
			unread = append(unread, resource.Kind.Plural())
			s.incomplete = true
			s.slicesUnread = s.slicesUnread || resource.Kind == state.KindSlice
			labelsUnread = labelsUnread || resource.Kind == state.KindNamespace
		}
	}
	if len(unread) > 0 {
		r.Warn("you may not read %s %s: going on as if there were none", strings.Join(unread, ", "), Scope{Namespace: namespace})
	}
	if labelsUnread && s.Settings.OptIn {
		r.assumeJoined(s, namespace)
	}
	return nil
}

// assumeJoined stands in for Namespaces that the user may not read. To assume the
// opposite would be to promise that no pod is deleted.
func (r *Reader) assumeJoined(s *Snapshot, namespace string) {
	names, subject := []string{namespace}, "namespace "+namespace
	if namespace == "" {
		names, subject = s.Cluster.Namespaces(), "every namespace"
	}
	r.Warn("only namespaces labelled %s=true are covered: going on as if %s were", marks.Enabled, subject)
	for _, name := range names {
		s.Cluster.Put(&state.Namespace{Name: name, Joined: true})
	}
}

func (r *Reader) getNamespace(ctx context.Context, s *Snapshot, name string) error {
	namespace, err := r.Clientset.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		s.Absent.Insert(name)
	case err != nil:
		return fmt.Errorf("reading Namespace %s: %w", name, err)
	default:
		s.Cluster.Put(state.NewNamespace(namespace))
	}
	return nil
}
