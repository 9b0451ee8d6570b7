package main

import "servicepods.io/servicepods/test/cluster"

const (
	// reconciles shows that there has been work. One may cover many Services.
	reconciles  = "controller_runtime_reconcile_total"
	apiRequests = "rest_client_requests_total"
)

func readsSent(m cluster.Metrics) float64 { return m.Sum(apiRequests, `method="GET"`) }

func writesSent(m cluster.Metrics) float64 { return m.Sum(apiRequests) - readsSent(m) }

func servicesPlanned(m cluster.Metrics) float64 { return m.Sum("servicepods_services") }

// queueIdle does not count work that waits out a delay or a back-off.
func queueIdle(m cluster.Metrics) bool {
	return m.Sum("workqueue_depth")+m.Sum("controller_runtime_active_workers") == 0
}
