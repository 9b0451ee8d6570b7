package lifecycle

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// awaitFinding waits for doctor to give a check this status, and a message and
// fix that hold each of parts.
func awaitFinding(t *testing.T, user *cluster.User, check, status string, parts ...string) {
	t.Helper()
	kit.Eventually(t, fmt.Sprintf("%s to be %s with %q", check, status, parts), func() error {
		out, err := servicepods(t.Context(), user, "doctor", "--output=json")
		var report struct {
			Checks []struct{ Check, Status, Message, Fix string }
		}
		if json.Unmarshal([]byte(out.Stdout), &report) != nil {
			return fmt.Errorf("no report: %w", err)
		}
		for _, result := range report.Checks {
			matches := result.Check == check && result.Status == status
			for _, part := range parts {
				matches = matches && strings.Contains(result.Message+" "+result.Fix, part)
			}
			if !matches {
				continue
			}
			if (status == "Failed" || status == "Unknown") && out.ExitCode == 0 {
				t.Errorf("%s is %s, yet the exit status is 0", check, status)
			}
			return nil
		}
		return fmt.Errorf("the report is %s", out.Stdout)
	})
}

func awaitHealthy(t *testing.T, r *release) (report string) {
	t.Helper()
	kit.Eventually(t, "doctor to pass", func() error {
		out, err := servicepods(t.Context(), r.User, "doctor")
		if report = out.Stdout; err != nil {
			return fmt.Errorf("%w\n%s", err, report)
		}
		return nil
	})
	return report
}

// Each step breaks one more thing, in an order that leaves the next check able to run.
func TestDoctor(t *testing.T) {
	r := newRelease(t).install(t, "webhook.port=10250")
	replica := r.StartController(t, cluster.ControllerOptions{})
	web, stuck := kit.Service("web", "app=web"), kit.Service("stuck", "app=stuck")
	r.apps.Create(web, stuck, kit.Service("manual", ""), kit.Service("out", "app=out", kit.Label(kit.Enabled, "false")))
	find := func(check, status string, parts ...string) {
		t.Helper()
		awaitFinding(t, r.User, check, status, parts...)
	}
	controller := &appsv1.Deployment{ObjectMeta: named(fullname)}
	webhook := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: named(fullname)}

	report := awaitHealthy(t, r)
	t.Log(report)
	find("controller", "OK", "2 of 2")
	find("marks", "OK", "(2)")
	if out, err := servicepods(t.Context(), r.User, "doctor", "-o", "yaml"); err != nil || strings.Count(out.Stdout, "status: OK") != 11 {
		t.Errorf("not every check is OK: %v\n%s", err, out.Stdout)
	}

	t.Log("A user with few rights")
	viewer, err := r.NewUser("viewer")
	must(t, err)
	_, err = servicepods(t.Context(), viewer, "doctor")
	wantError(t, err, "forbidden")
	must(t, r.Grant(t.Context(), viewer.Name, "", rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"list"}}))
	must(t, r.Grant(t.Context(), viewer.Name, "", rbacv1.PolicyRule{APIGroups: []string{admissionv1.GroupName}, Resources: []string{"mutatingwebhookconfigurations"}, Verbs: []string{"get"}}))
	awaitFinding(t, viewer, "certificate", "Unknown", "forbidden")

	t.Log("The leader dies")
	replica.Kill()
	r.apps.Delete(stuck)
	r.apps.Create(kit.Service("late", "app=late"))
	find("webhook", "Failed", "without our marks", "port 10250", "NetworkPolicy")
	find("marks", "Failed", "marks: "+r.apps.Name+"/late The")
	find("leader", "Failed", "stopped renewing")
	r.home.Kubectl("", "delete", "lease", "servicepods")
	find("leader", "Failed", "no replica holds")
	must(t, r.home.Client.Patch(t.Context(), controller, jsonPatch(`[
		{"op":"test","path":"/spec/template/spec/containers/0/args/1","value":"--leader-elect"},
		{"op":"remove","path":"/spec/template/spec/containers/0/args/1"}]`)))
	find("leader", "Skipped") // which spares the remaining steps its wait

	t.Log("The replicas fail")
	r.home.Annotate(r.home.Object(), cluster.SimulateKey, string(cluster.CrashLoop))
	find("controller", "Failed", "0 of 2", "kubectl logs")
	r.home.Patch(controller, `{"spec":{"replicas":0}}`)
	find("controller", "Failed", "scaled to 0", "kubectl scale")

	t.Log("The guard goes")
	r.home.Delete(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named(fullname + "-services")})
	find("guard", "Failed", "ValidatingAdmissionPolicyBinding "+fullname+"-services")
	r.home.Kubectl("", "delete", "validatingadmissionpolicies,validatingadmissionpolicybindings", "--selector=app.kubernetes.io/name=servicepods")
	find("guard", "Failed", "ValidatingAdmissionPolicy "+fullname+"-services", "Apply the manifests again")
	must(t, r.home.Client.Get(t.Context(), client.ObjectKeyFromObject(controller), controller))
	expects := slices.Index(controller.Spec.Template.Spec.Containers[0].Args, "--expect-guard="+fullname)
	must(t, r.home.Client.Patch(t.Context(), controller, jsonPatch(fmt.Sprintf(`[{"op":"remove","path":"/spec/template/spec/containers/0/args/%d"}]`, expects))))
	find("guard", "Warning", "guard.enabled")

	t.Log("The issuers break")
	r.home.Patch(&cmapi.Certificate{ObjectMeta: named(fullname)}, `{"spec":{"dnsNames":["elsewhere.test"]}}`)
	find("ca-bundle", "Failed", "Issue the certificate for "+r.webhookHost())
	r.home.Delete(&cmapi.Issuer{ObjectMeta: named(fullname + "-selfsigned")})
	find("issuer", "Failed", "Issuer "+fullname+"-selfsigned does not exist")
	r.home.Delete(&cmapi.Certificate{ObjectMeta: named(fullname + "-ca")})
	r.home.Patch(&cmapi.Issuer{ObjectMeta: named(fullname + "-ca")}, `{"spec":{"ca":{"secretName":"absent"}}}`)
	find("issuer", "Failed", "Issuer "+fullname+"-ca is not ready", "absent")
	r.home.Patch(&cmapi.Certificate{ObjectMeta: named(fullname)}, `{"spec":{"dnsNames":["other.test"],"issuerRef":{"group":"example.com"}}}`)
	find("issuer", "Failed", "Certificate "+fullname+" is not ready")
	r.home.Delete(&cmapi.Certificate{ObjectMeta: named(fullname)})
	find("issuer", "Failed", "nothing renews it")

	t.Log("The Secret goes bad")
	secret := r.secret(t, fullname+"-tls")
	store := func(v validity) {
		patch := client.MergeFrom(secret.DeepCopy())
		secret.Data = selfSigned(t, r, v)
		must(t, r.home.Client.Patch(t.Context(), secret, patch))
	}
	store(nearlyExpired)
	find("certificate", "Warning", "should have been renewed")
	find("ca-bundle", "Failed", "unknown authority", "cainjector")
	store(expired)
	find("certificate", "Failed", "expired at")
	r.home.Delete(secret)
	find("certificate", "Failed", "does not exist")

	r.home.Delete(webhook)
	find("webhook", "Failed", "does not exist", "Apply the manifests again")
	find("terminating", "Failed", r.apps.Name+"/stuck")

	must(t, r.home.Client.Patch(t.Context(), controller, jsonPatch(`[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--deletion-policy=Some"}]`)))
	find("controller", "Failed", "Created, Unowned, ScaleDown, All")
	_, err = servicepods(t.Context(), r.User, "uninstall", "--yes")
	must(t, err)
	wantNoTraces(t, r.apps)
}
