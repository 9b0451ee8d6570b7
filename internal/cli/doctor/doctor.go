// Package doctor checks an installation, and names the fix for what is wrong.
// It stores nothing: it creates only access reviews, and its other writes are dry runs.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/settings"
)

// Report is the result of every check.
type Report struct {
	Checks []installation.Result `json:"checks"`
}

// Err names the checks that failed or could not be made, if there are any.
func (r Report) Err() error {
	var names []string
	for _, result := range r.Checks {
		if result.Status == installation.Failed || result.Status == installation.Unknown {
			names = append(names, result.Check)
		}
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("these checks did not pass: %s", strings.Join(names, ", "))
}

func (r *Report) add(results ...installation.Result) { r.Checks = append(r.Checks, results...) }

func (r *Report) addAs(check string, results ...installation.Result) {
	for _, result := range results {
		r.add(result.As(check))
	}
}

// Diagnosis makes the checks of the serving certificate.
type Diagnosis func(context.Context, client.Reader, *installation.Installation) []installation.Result

// checker is one look at an installation.
type checker struct {
	client    client.Client
	clientset kubernetes.Interface
	// config is the clients', for another that impersonates the controller.
	config *rest.Config
	// only is the one namespace whose Services are checked, or empty for all.
	only string
	// installed is nil for a user who may not read it.
	installed *installation.Installation
	settings  settings.Settings
	coverage  coverage
	bindings  bindings
}

// Examine checks the installation. A namespace, if one is given, is either the controller's,
// or the only one whose Services are checked. Causes come before their effects in the report.
func Examine(ctx context.Context, c client.Client, config *rest.Config, namespace string, certificate Diagnosis) (report Report, err error) {
	e := &checker{client: c, config: config}
	if e.clientset, err = kubernetes.NewForConfig(config); err != nil {
		return report, err
	}
	err = e.find(ctx, namespace)
	switch _, unconfirmed := errors.AsType[*installation.UnconfirmedError](err); {
	case err == nil:
		report = e.examine(ctx, certificate)
	case installation.IsNotInstalled(err):
		report.addAs("controller", installation.Failed.Because("%v", err).WithFix("Install it, or check --context."))
		report.addAs("marks", leftovers(ctx, c))
	case apierrors.IsForbidden(err) && e.only != "":
		report = e.asTenant(ctx)
	case unconfirmed:
		report.addAs("controller", installation.CheckError(err).WithFix("Name the controller's namespace with --namespace."))
	case apierrors.IsForbidden(err):
		return report, fmt.Errorf("%w. To check a namespace of yours, name it with --namespace", err)
	default:
		return report, err
	}
	if e.only != "" {
		report = report.withinRights()
	}
	return report, nil
}

// find looks in the given namespace first, so that a user can vouch for a controller that nothing confirms.
func (e *checker) find(ctx context.Context, namespace string) (err error) {
	e.installed, err = installation.Find(ctx, e.client, namespace)
	if namespace != "" && (installation.IsNotInstalled(err) || apierrors.IsForbidden(err)) {
		e.only = namespace
		e.installed, err = installation.Find(ctx, e.client, "")
	}
	return err
}

func (e *checker) examine(ctx context.Context, certificate Diagnosis) (report Report) {
	var err error
	if e.settings, err = e.installed.Settings(); err != nil {
		report.addAs("controller", installation.Failed.Because("%v", err).WithFix("Correct the arguments. %s", installation.Reapply))
		return report
	}
	e.coverage = e.readCoverage(ctx)
	e.bindings = e.readBindings(ctx)
	rights, services := e.rights(ctx), e.takeCensus(ctx)
	var refusals map[string]error
	// Without a right, the controller is refused everywhere.
	if rights.Status != installation.Failed {
		refusals = e.refusals(ctx, services)
	}
	probed := e.probe(ctx, refusals)

	report.add(certificate(ctx, e.client, e.installed)...)
	report.addAs("rights", rights)
	report.addAs("controller", e.controller())
	report.addAs("leader", e.leader(ctx))
	report.addAs("namespaces", e.namespaces(refusals)...)
	report.addAs("bindings", e.confinement(ctx, services, probed)...)
	report.addAs("webhook", probed.Result)
	report.addAs("guard", e.guard(ctx))
	report.addAs("workloads", e.workloads(ctx, services)...)
	report.addAs("marks", e.marked(services, refusals))
	report.addAs("terminating", terminating(services))
	return report
}

func (e *checker) logs() string {
	if e.installed == nil {
		return "the controller's log, which an administrator can read"
	}
	return fmt.Sprintf("kubectl logs -n %s -l app.kubernetes.io/name=servicepods --prefix --tail=-1", e.installed.Namespace)
}
