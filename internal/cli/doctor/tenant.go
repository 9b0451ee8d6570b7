package doctor

import (
	"context"
	"slices"
	"strings"

	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/settings"
)

// asTenant checks one namespace for a user who may not read the installation. The
// marks on a dry-run Service show that there is one, and that it covers the namespace.
func (e *checker) asTenant(ctx context.Context) (report Report) {
	e.settings = settings.Default()
	e.settings.ExcludeNamespaces = nil
	if e.coverage = e.readCoverage(ctx); e.coverage.covered.Len() == 0 {
		report.addAs("namespaces", e.namespaces(nil)...)
		return report
	}
	probed := e.probeIn(ctx, []string{e.only}, "servicepods is not installed, is down, or does not cover the namespace. "+
		"An administrator can tell which with servicepods doctor -n "+e.only+".")
	if probed.Status == installation.OK {
		report.addAs("controller", installation.OK.Because("servicepods is installed, and answers for namespace %s", e.only))
	}
	report.addAs("webhook", probed.Result)
	services := e.takeCensus(ctx)
	if probed.Status != installation.Failed {
		report.addAs("bindings", probed.bindingResults()...)
		report.addAs("workloads", e.unableToWake(ctx, services)...)
		report.addAs("marks", e.marked(services, nil))
	}
	report.addAs("terminating", terminating(services))
	return report
}

// withinRights puts one line in place of the checks that the user lacks a right for. Whoever
// asks about one namespace need not be an administrator, and that is no fault of the installation.
func (r Report) withinRights() Report {
	var kept Report
	var names []string
	for _, result := range r.Checks {
		if result.LacksRight {
			names = append(names, result.Check)
		} else {
			kept.add(result)
		}
	}
	// With nothing else to show, a pass would be a guess.
	if len(names) == 0 || len(kept.Checks) == 0 {
		return r
	}
	kept.addAs("others", installation.Skipped.Because("you lack the rights for all or part of these checks: %s", strings.Join(slices.Compact(names), ", ")))
	return kept
}
