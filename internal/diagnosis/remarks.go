package diagnosis

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/state"
)

// mostExamined bounds the pods, and the workloads, that are read for a remark. A Service
// that selects a whole namespace is planned at each of its pods' events.
const mostExamined = 100

// WithRemarks adds them to the message too, unless there is a fault to mend first.
func (d Diagnosis) WithRemarks(remarks []string) Diagnosis {
	d.Remarks = strings.Join(remarks, "; ")
	switch {
	case d.Serving:
		d.Message = d.Remarks
	case d.Reason == ScaledToZero && d.Remarks != "":
		d.Message += "; " + d.Remarks
	}
	return d
}

// PortRemarks says which target ports seem to lead nowhere. A program may listen on a
// number that it does not declare, so these are no faults.
func PortRemarks(ix *state.Index, service *state.Service) []string {
	e := examination{ix: ix, service: service}
	workloads := e.writtenWorkloads()
	remarks := []string{e.undeclaredPort(e.declarations(workloads)), e.strayWorkload(workloads)}
	return slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
}

// writtenWorkloads returns those of the Service that no other workload makes, or none if there are too many.
func (e examination) writtenWorkloads() (written []*state.Workload) {
	examined := 0
	for w := range e.ix.Workloads(e.service.Selector) {
		if examined++; examined > mostExamined {
			return nil
		}
		if !w.IsGenerated() {
			written = append(written, w)
		}
	}
	return written
}

// declaration is what some pods have in common: see state.Pod.
type declaration struct {
	ports      state.DeclaredPorts
	listsPorts bool
}

// declarations returns those of the live pods, which have the sidecars that admission adds.
// Where there is no pod, or there are too many, the workloads' templates stand for them.
func (e examination) declarations(workloads []*state.Workload) (all []declaration) {
	examined := 0
	for pod := range e.pods() {
		if examined++; examined > mostExamined {
			all = nil
			break
		}
		if d := (declaration{pod.Ports(), pod.ListsPorts()}); !pod.Finished && !slices.Contains(all, d) {
			all = append(all, d)
		}
	}
	if len(all) > 0 {
		return all
	}
	for _, w := range workloads {
		if !w.HasSpec {
			return nil
		}
		all = append(all, declaration{w.Ports, w.ListsPorts})
	}
	return all
}

// undeclaredPort describes the first port of the Service that leads to no pod, if any.
func (e examination) undeclaredPort(all []declaration) string {
	missing := slices.Clone(e.service.Ports)
	for _, d := range all {
		table := d.ports.Table()
		missing = slices.DeleteFunc(missing, func(p state.Port) bool { return table.Has(p) || isNumbered(p) && !d.listsPorts })
	}
	if len(all) == 0 || len(missing) == 0 {
		return ""
	}
	remark := "no pod declares the target port " + targetOf(missing[0])
	if !isNumbered(missing[0]) {
		return remark
	}
	var others []string
	for _, d := range all {
		others = append(others, d.ports.Numbers()...)
	}
	slices.SortFunc(others, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	others = slices.Compact(others)
	const listed = 5
	return remark + ", only " + printable.List(others[:min(len(others), listed)], len(others))
}

// strayWorkload names one whose pods get a share of the connections to a port that only another
// declares, such as a worker or a migration with the application's labels. Kubernetes leaves such
// pods out of a named port, and a headless Service often only gives several programs their names.
func (e examination) strayWorkload(workloads []*state.Workload) string {
	if len(workloads) < 2 || e.service.Headless {
		return ""
	}
	slices.SortFunc(workloads, state.CompareWorkloads)
	tables := make([]state.PortTable, len(workloads))
	for i, w := range workloads {
		tables[i] = w.Ports.Table()
	}
	for _, port := range e.service.Ports {
		if !isNumbered(port) || !slices.ContainsFunc(tables, func(t state.PortTable) bool { return t.Has(port) }) {
			continue
		}
		for i, w := range workloads {
			if w.HasSpec && getsPods(w) && !tables[i].Has(port) {
				return w.String() + " is selected too, and does not declare the target port " + targetOf(port)
			}
		}
	}
	return ""
}

// getsPods is also true between a CronJob's runs, and of a workload that the next wake starts.
func getsPods(w *state.Workload) bool {
	return w.WantsPods || w.IsAsleep() || w.Sleeper != nil && !w.Sleeper.Stopped
}

func isNumbered(port state.Port) bool { return port.Target.StrVal == "" }

func targetOf(port state.Port) string {
	if port.Protocol == corev1.ProtocolTCP {
		return port.Target.String()
	}
	return port.Target.String() + "/" + string(port.Protocol)
}
