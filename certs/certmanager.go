package certs

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	cmmeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
)

// AddToScheme registers the types that Diagnose and Remove need of their client.
func AddToScheme(scheme *runtime.Scheme) error { return cmapi.AddToScheme(scheme) }

// dependency is one of the cert-manager objects that a Secret depends on.
type dependency struct {
	kind string
	name string
	// problem is empty if the object does its job.
	problem string
}

func (d dependency) String() string { return d.kind + " " + d.name }

// trace follows a Secret to its Certificate, that to its issuer, a CA Issuer to
// the Certificate of its own Secret, and so on. It returns nothing for a Secret
// that cert-manager does not write, and stops at an issuer of another API group.
func trace(ctx context.Context, c client.Reader, secret client.ObjectKey) ([]dependency, error) {
	var certificates cmapi.CertificateList
	if err := c.List(ctx, &certificates, client.InNamespace(secret.Namespace)); ignoreAbsent(err) != nil {
		return nil, err
	}
	var links []dependency
	for name := secret.Name; ; {
		i := slices.IndexFunc(certificates.Items, func(c cmapi.Certificate) bool { return c.Spec.SecretName == name })
		if i < 0 {
			return links, nil
		}
		certificate := certificates.Items[i]
		certificates.Items = slices.Delete(certificates.Items, i, i+1) // so that a cycle ends
		links = append(links, dependency{cmapi.CertificateKind, certificate.Name, certificateProblem(&certificate)})

		ref := certificate.Spec.IssuerRef
		if ref.Group != "" && ref.Group != cmapi.SchemeGroupVersion.Group {
			return links, nil
		}
		link, caSecret, err := traceIssuer(ctx, c, secret.Namespace, ref)
		if err != nil {
			return nil, err
		}
		links, name = append(links, link), caSecret
	}
}

// traceIssuer also returns the Secret of a CA Issuer. That of a ClusterIssuer
// is in a namespace known only to cert-manager.
func traceIssuer(ctx context.Context, c client.Reader, namespace string, ref cmmeta.IssuerReference) (link dependency, caSecret string, err error) {
	link = dependency{kind: cmp.Or(ref.Kind, cmapi.IssuerKind), name: ref.Name}
	var issuer cmapi.GenericIssuer = &cmapi.Issuer{}
	if link.kind == cmapi.ClusterIssuerKind {
		issuer, namespace = &cmapi.ClusterIssuer{}, ""
	}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, issuer); err != nil {
		link.problem = "does not exist"
		return link, "", client.IgnoreNotFound(err)
	}
	link.problem = unprocessed
	for _, condition := range issuer.GetStatus().Conditions {
		if condition.Type == cmapi.IssuerConditionReady {
			link.problem = readyProblem(condition.Status, condition.Message)
		}
	}
	if ca := issuer.GetSpec().CA; ca != nil && namespace != "" {
		caSecret = ca.SecretName
	}
	return link, caSecret, nil
}

const unprocessed = "has not been processed by cert-manager"

func certificateProblem(certificate *cmapi.Certificate) string {
	problem := unprocessed
	for _, condition := range certificate.Status.Conditions {
		switch {
		// Ready stays true while a renewal fails, until the old certificate expires.
		case condition.Type == cmapi.CertificateConditionIssuing && condition.Status == cmmeta.ConditionFalse:
			return "could not be issued: " + condition.Message
		case condition.Type == cmapi.CertificateConditionReady:
			problem = readyProblem(condition.Status, condition.Message)
		}
	}
	return problem
}

func readyProblem(status cmmeta.ConditionStatus, message string) string {
	if status == cmmeta.ConditionTrue {
		return ""
	}
	return "is not ready: " + message
}

// Remove deletes an installation's Certificates and then their Secrets, which
// cert-manager would leave behind, the CA's key among them. It goes by the
// chart's labels as well as its names, and so spares a Secret of the user's own.
func Remove(ctx context.Context, c client.Client, installed *installation.Installation) error {
	named := func(suffix string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: installed.Namespace, Name: installed.Name + suffix}
	}
	for _, object := range []client.Object{
		&cmapi.Certificate{ObjectMeta: named("")},
		&cmapi.Certificate{ObjectMeta: named("-ca")},
		&corev1.Secret{ObjectMeta: named("-tls")},
		&corev1.Secret{ObjectMeta: named("-ca")},
	} {
		err := c.Get(ctx, client.ObjectKeyFromObject(object), object)
		if err == nil && madeByChart(object) {
			err = c.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())})
		}
		if ignoreAbsent(err) != nil {
			return fmt.Errorf("removing %s: %w", client.ObjectKeyFromObject(object), err)
		}
	}
	return nil
}

func madeByChart(object client.Object) bool {
	labels := object.GetLabels()
	_, isSecret := object.(*corev1.Secret)
	return labels["app.kubernetes.io/name"] == "servicepods" && (!isSecret || labels["app.kubernetes.io/component"] == "certificate")
}

// ignoreAbsent passes over a missing object, and a cluster without cert-manager.
func ignoreAbsent(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}
