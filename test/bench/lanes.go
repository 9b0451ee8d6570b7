package main

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A lane is a namespace with one kind of admission in it. The yardsticks use
// namespaces that the shipped manifests exclude, so one API server serves all.
type lane string

const (
	laneOurs     lane = "default"
	laneConstant lane = "kube-public"
	laneNothing  lane = "kube-node-lease"
	lanePolicy   lane = "kube-system"
)

var laneNames = map[lane]string{laneConstant: "constant-patch webhook", laneNothing: "nothing installed", lanePolicy: "MutatingAdmissionPolicy"}

// installYardsticks gives the constant webhook servicepods' own certificate and
// Service, so that the API server reaches both the same way.
func (r *rig) installYardsticks(ctx context.Context, lanes []lane) error {
	server, err := r.runYardstick("constant-webhook", r.installation.CertDir)
	if err != nil {
		return err
	}
	if err := server.AwaitLog(ctx, "listening on"); err != nil {
		return err
	}
	address, err := netip.ParseAddrPort(strings.TrimSpace(strings.TrimPrefix(server.Log(), "listening on")))
	if err != nil {
		return err
	}
	ca, err := os.ReadFile(filepath.Join(r.installation.CertDir, "ca.crt"))
	if err != nil {
		return err
	}
	meta := metav1.ObjectMeta{Name: "yardstick"}
	rule := admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{admissionv1.Create},
		Rule:       admissionv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"services"}},
	}
	only := func(l lane) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: string(l)}}
	}
	err = r.Client.Create(ctx, &admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "constant.bench.servicepods.io", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		Rules: []admissionv1.RuleWithOperations{rule}, NamespaceSelector: only(laneConstant),
		ClientConfig: admissionv1.WebhookClientConfig{CABundle: ca, Service: &admissionv1.ServiceReference{
			Namespace: r.installation.Namespace, Name: r.installation.Name + "-webhook", Port: new(int32(address.Port())),
		}},
	}}})
	if err != nil || !slices.Contains(lanes, lanePolicy) {
		return err
	}
	return errors.Join(
		r.Client.Create(ctx, &admissionv1.MutatingAdmissionPolicy{ObjectMeta: meta, Spec: admissionv1.MutatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{
				NamespaceSelector: only(lanePolicy), ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule}},
			},
			ReinvocationPolicy: admissionv1.NeverReinvocationPolicy,
			Mutations: []admissionv1.Mutation{{PatchType: admissionv1.PatchTypeJSONPatch, JSONPatch: &admissionv1.JSONPatch{Expression: `[
				JSONPatch{op: 'add', path: '/metadata/finalizers', value: ['bench.servicepods.io/mark']},
				JSONPatch{op: 'add', path: '/metadata/annotations', value: {'bench.servicepods.io/mark': 'app=web'}}]`}}},
		}}),
		r.Client.Create(ctx, &admissionv1.MutatingAdmissionPolicyBinding{ObjectMeta: meta, Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: meta.Name}}))
}
