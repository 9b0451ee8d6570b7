//go:build node

package node

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"testing"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	certmanagermeta "github.com/cert-manager/cert-manager/pkg/apis/meta/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func rollingUpgrade(t *testing.T) {
	const next = registry + "/servicepods:next"
	must(t, runMake(t.Context(), "push", "IMG="+next))
	ns := newNamespace(t)
	service := kit.Service("idle", "app=idle")
	ns.Create(service)
	awaitPlaceholder(t, service, 80)

	underStream(t, func() {
		must(t, helm(t.Context(), "upgrade", release, chart(), "--set=image.repository="+registry+"/servicepods,image.tag=next"))
		kit.Eventually(t, "the old replicas to go", func() error { return allRun(replicas(t), next) })
	})

	kit.Eventually(t, "the placeholder to be replaced", func() error { return allRun(ns.OurPods(service.Name), next) })
	awaitPlaceholder(t, service, 80)
}

func allRun(pods []corev1.Pod, image string) error {
	if len(pods) == 0 {
		return errors.New("no pods")
	}
	for _, pod := range pods {
		if got := pod.Spec.Containers[0].Image; got != image {
			return fmt.Errorf("%s runs %s", pod.Name, got)
		}
	}
	return nil
}

// replicas includes those that are terminating.
func replicas(t testing.TB) []corev1.Pod {
	var pods corev1.PodList
	must(t, env.Client.List(t.Context(), &pods, client.MatchingLabels{"app.kubernetes.io/component": "controller"}))
	return pods.Items
}

func leafRenewal(t *testing.T) {
	underStream(t, func() { awaitServed(t, renew(t, fullname, fullname+"-tls")) })
}

// caRenewal follows the new CA all the way: into the next leaf, and from there
// into the API server's bundle.
func caRenewal(t *testing.T) {
	underStream(t, func() {
		oldBundle := caBundle(t)
		ca := renew(t, fullname+"-ca", fullname+"-ca")
		leaf := renew(t, fullname, fullname+"-tls")
		// A replica may get the leaf before the API server gets the bundle. That
		// moment is too short to catch reliably, so it is worked out here.
		if err := verify(leaf, oldBundle); err != nil {
			t.Errorf("the new leaf fails against the old bundle: %v", err)
		}
		kit.Eventually(t, "the new CA to be injected", func() error {
			if !bytes.Contains(caBundle(t), bytes.TrimSpace(ca)) {
				return errors.New("the bundle lacks it")
			}
			return nil
		})
		awaitServed(t, leaf)
	})
}

func verify(leafPEM, bundle []byte) error {
	leaf, err := cert.ParseCertsPEM(leafPEM)
	if err != nil {
		return err
	}
	roots, err := cert.NewPoolFromBytes(bundle)
	if err != nil {
		return err
	}
	_, err = leaf[0].Verify(x509.VerifyOptions{Roots: roots})
	return err
}

// renew does what `cmctl renew` does, and returns the new certificate in PEM.
func renew(t *testing.T, certificate, secret string) (renewed []byte) {
	read := func() []byte {
		var s corev1.Secret
		must(t, env.Client.Get(t.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: secret}, &s))
		return s.Data[corev1.TLSCertKey]
	}
	old := read()
	must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		var c certmanagerv1.Certificate
		must(t, env.Client.Get(t.Context(), client.ObjectKey{Namespace: releaseNamespace, Name: certificate}, &c))
		c.Status.Conditions = append(c.Status.Conditions, certmanagerv1.CertificateCondition{
			Type:               certmanagerv1.CertificateConditionIssuing,
			Status:             certmanagermeta.ConditionTrue,
			Reason:             "ManuallyTriggered",
			LastTransitionTime: new(metav1.Now()),
		})
		return env.Client.Status().Update(t.Context(), &c)
	}))
	kit.Eventually(t, "cert-manager to renew "+certificate, func() error {
		if renewed = read(); bytes.Equal(renewed, old) {
			return errors.New("the Secret is as it was")
		}
		return nil
	})
	return renewed
}

func caBundle(t *testing.T) []byte {
	var config admissionv1.MutatingWebhookConfiguration
	must(t, env.Client.Get(t.Context(), client.ObjectKey{Name: fullname}, &config))
	return config.Webhooks[0].ClientConfig.CABundle
}

// awaitServed waits until every replica serves the leaf, with no restart.
//
// The API server keeps its connections open, which would hide a certificate that
// it could not verify. So each look is a new handshake against its bundle, and
// one that fails along the way fails the test.
func awaitServed(t *testing.T, leafPEM []byte) {
	leaf, err := cert.ParseCertsPEM(leafPEM)
	must(t, err)
	kit.Eventually(t, "the replicas to serve the new certificate", func() (stale error) {
		for _, pod := range replicas(t) {
			if restarts := pod.Status.ContainerStatuses[0].RestartCount; restarts > 0 {
				t.Fatalf("%s restarted %d times", pod.Name, restarts)
			}
			if !handshake(t, pod).Equal(leaf[0]) {
				stale = fmt.Errorf("%s serves the old one", pod.Name)
			}
		}
		return stale
	})
}

func handshake(t *testing.T, pod corev1.Pod) *x509.Certificate {
	roots, err := cert.NewPoolFromBytes(caBundle(t))
	must(t, err)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: fullname + "-webhook." + releaseNamespace + ".svc"}}
	conn, err := dialer.DialContext(t.Context(), "tcp", pod.Status.PodIP+":9443")
	if err != nil {
		t.Fatalf("the API server could not open a connection to %s: %v", pod.Name, err)
	}
	defer func() { _ = conn.Close() }()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
}
