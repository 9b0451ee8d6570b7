// Package doctor checks an installation, and names the fix for what is wrong.
// It stores nothing: it creates only access reviews, and its other writes are dry runs.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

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

// Diagnosis makes the checks of the serving certificate.
type Diagnosis func(context.Context, client.Reader, *installation.Installation) []installation.Result

// checker is one look at an installation.
type checker struct {
	client client.Client
	// config is the client's, for a second one that impersonates the controller.
	config    *rest.Config
	installed *installation.Installation
	settings  settings.Settings
	coverage  coverage
}

// Examine checks the installation in a namespace, or in any if it is empty.
// Causes come before their effects in the report.
func Examine(ctx context.Context, c client.Client, config *rest.Config, namespace string, certificate Diagnosis) (Report, error) {
	var report Report
	installed, err := installation.Find(ctx, c, namespace)
	if installation.IsNotInstalled(err) {
		report.add(installation.Failed.Because("%v", err).WithFix("Install it, or check --context and --namespace.").As("controller"))
		if namespace == "" {
			report.add(leftovers(ctx, c).As("marks"))
		}
		return report, nil
	}
	if _, ok := errors.AsType[*installation.UnconfirmedError](err); ok {
		report.add(installation.CheckError(err).WithFix("Name the controller's namespace with --namespace.").As("controller"))
		return report, nil
	}
	if err != nil {
		return report, err
	}
	e := &checker{client: c, config: config, installed: installed}
	if e.settings, err = installed.Settings(); err != nil {
		report.add(installation.Failed.Because("%v", err).WithFix("Correct the arguments. %s", installation.Reapply).As("controller"))
		return report, nil
	}

	e.coverage = e.readCoverage(ctx)
	rights, services := e.rights(ctx), e.takeCensus(ctx)
	var refusals map[string]error
	// Without a right, the controller is refused everywhere.
	if rights.Status != installation.Failed {
		refusals = e.refusals(ctx, services)
	}

	report.add(certificate(ctx, c, installed)...)
	report.add(rights.As("rights"))
	report.add(e.controller().As("controller"))
	report.add(e.leader(ctx).As("leader"))
	for _, result := range e.namespaces(refusals) {
		report.add(result.As("namespaces"))
	}
	report.add(e.probe(ctx, refusals).As("webhook"))
	report.add(e.guard(ctx).As("guard"))
	report.add(e.workloads(ctx, services).As("workloads"))
	report.add(e.marked(services, refusals).As("marks"))
	report.add(terminating(services).As("terminating"))
	return report, nil
}

func (e *checker) logs() string {
	return fmt.Sprintf("kubectl logs -n %s -l app.kubernetes.io/name=servicepods --prefix --tail=-1", e.installed.Namespace)
}
