package certs

import (
	"context"
	"crypto/x509"
	"errors"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
)

// Diagnose checks an installation's issuers, certificate and CA bundle.
func Diagnose(ctx context.Context, c client.Reader, installed *installation.Installation) []installation.Result {
	e := checker{client: c, installed: installed}
	issued, certificate := e.certificate(ctx)
	return []installation.Result{
		e.issuer(ctx).As("issuer"),
		certificate.As("certificate"),
		e.caBundle(ctx, issued).As("ca-bundle"),
	}
}

type checker struct {
	client    client.Reader
	installed *installation.Installation
}

func (e checker) issuer(ctx context.Context) installation.Result {
	secret := e.installed.TLSSecret()
	links, err := trace(ctx, e.client, e.installed.Key(secret))
	if err != nil {
		return installation.CheckError(err)
	}
	if len(links) == 0 {
		config, err := e.installed.Webhook(ctx, e.client)
		if client.IgnoreNotFound(err) != nil {
			return installation.CheckError(err)
		}
		if metav1.HasAnnotation(config.ObjectMeta, cmapi.WantInjectAnnotation) {
			return installation.Failed.Because("no Certificate writes Secret %s, so nothing renews it", secret).WithFix("Check that cert-manager is installed. %s", installation.Reapply)
		}
		return installation.Skipped.Because("cert-manager does not write Secret %s", secret)
	}
	// The broken link nearest the root is the cause of the others.
	for _, link := range slices.Backward(links) {
		if link.problem != "" {
			return installation.Failed.Because("%s %s", link, link.problem).WithFix(
				"Check that cert-manager runs, and see: kubectl describe -n %s certificates,certificaterequests,issuers", e.installed.Namespace)
		}
	}
	names := make([]string, len(links))
	for i, link := range links {
		names[i] = link.String()
	}
	return installation.OK.Because("ready: %s", strings.Join(names, ", "))
}

// certificate returns no certificate unless it is usable.
func (e checker) certificate(ctx context.Context) (*issuedCertificate, installation.Result) {
	const renew = "With cert-manager, mend the issuer, then delete the Secret to have it issued again. Otherwise put a new certificate in it."
	name := e.installed.TLSSecret()
	if name == "" {
		return nil, installation.Failed.Because(`the controller mounts no Secret as the volume "tls"`).WithFix(installation.Reapply)
	}
	var secret corev1.Secret
	if err := e.client.Get(ctx, e.installed.Key(name), &secret); apierrors.IsNotFound(err) {
		return nil, installation.Failed.Because("Secret %s does not exist", name).WithFix("With cert-manager, mend the issuer. Otherwise create the Secret.")
	} else if err != nil {
		return nil, installation.CheckError(err)
	}
	issued, err := fromSecret(&secret)
	if err != nil {
		return nil, installation.Failed.Because("Secret %s: %v", name, err).WithFix(renew)
	}
	expiry := timestamp(issued.leaf.NotAfter)
	if issued.renewalOverdue() {
		return issued, installation.Warning.Because("Secret %s expires at %s, and should have been renewed by now", name, expiry).WithFix(renew)
	}
	return issued, installation.OK.Because("Secret %s is valid until %s", name, expiry)
}

func (e checker) caBundle(ctx context.Context, issued *issuedCertificate) installation.Result {
	if issued == nil {
		return installation.Skipped.Because("there is no certificate to verify")
	}
	config, err := e.installed.Webhook(ctx, e.client)
	if apierrors.IsNotFound(err) {
		return installation.Skipped.Because("the webhook is not registered")
	} else if err != nil {
		return installation.CheckError(err)
	}
	host := e.installed.Name + "-webhook." + e.installed.Namespace + ".svc"
	for _, webhook := range config.Webhooks {
		err := issued.verify(webhook.ClientConfig.CABundle, host)
		if err == nil {
			continue
		}
		result := installation.Failed.Because("webhook %s would not trust the certificate: %v", webhook.Name, err)
		if _, wrongName := errors.AsType[x509.HostnameError](err); wrongName {
			return result.WithFix("Issue the certificate for %s.", host)
		}
		if metav1.HasAnnotation(config.ObjectMeta, cmapi.WantInjectAnnotation) {
			return result.WithFix("Check that cert-manager's cainjector runs, and that the Secret has a ca.crt. If the issuer gives none, set the chart's tls.caBundle.")
		}
		return result.WithFix("Set the chart's tls.caBundle to the CA that signed the certificate.")
	}
	return installation.OK.Because("the API server trusts the certificate for %s", host)
}
