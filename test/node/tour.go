//go:build node

package node

import (
	"context"

	"servicepods.io/servicepods/test/terminal"
)

var has, lacks = terminal.Has, terminal.Lacks

func install(ctx context.Context, t *terminal.Terminal) {
	t.Heading("Install servicepods")
	t.Note("Every setting is the default but workloads.enabled, which lets it scale workloads. Only sleep needs that.")
	t.Run(ctx, "helm install servicepods config/chart -n servicepods-system --create-namespace --wait --set workloads.enabled=true")
	// The webhook fails open, so a Service that came before the API server calls it would get no warning.
	t.Await(ctx, "kubectl create service clusterip probe --tcp=80 --dry-run=server -o yaml", has(`servicepods.io/delete-pods`))
}

// tour runs the sleep and the wake during the deletion delay, so that it need not shorten the delay.
func tour(ctx context.Context, t *terminal.Terminal) {
	threeRules(ctx, t)
	sleepAndWake(ctx, t)

	t.Heading("6. Back to web: a minute after steps 2 and 3, their pods are deleted")
	t.Watch(ctx, "kubectl get pods", has(`^No resources found`))
	t.Watch(ctx, "kubectl get events --field-selector=reason=PodDeleted -o custom-columns=EVENT:message",
		has(`^Deleted pod hello-v1 `), has(`^Deleted pod hello-v2 `))
	t.Note("Every result was as expected.")
}

func threeRules(ctx context.Context, t *terminal.Terminal) {
	const (
		pods = "kubectl get pods --label-columns=app"
		curl = `curl -s -w 'HTTP %{http_code}\n' http://web`
		// placeholder matches the line of the pod that servicepods created.
		placeholder = `^web-[0-9a-f]{10} +1/1 +Running .* `
	)

	t.Heading("1. A new Service with nothing behind it gets a pod, labelled with its selector")
	t.Run(ctx, "kubectl create service clusterip web --tcp=80:8080")
	t.Watch(ctx, pods, has(placeholder+`web$`))
	t.Note("That pod is a placeholder. Without it, this connection would be refused.")
	t.Watch(ctx, curl, has(`placeholder`), has(`^HTTP 503$`))
	t.Note("It leaves when a pod of yours takes over.")
	t.Run(ctx, "kubectl run hello-v1 --image=hello:v1 --labels=app=web")
	t.Watch(ctx, pods, has(`^hello-v1 +1/1 +Running`), lacks(`^web-`))
	t.Watch(ctx, curl, has(`^Hello from v1$`))

	t.Heading("2. A new selector gets a pod of its own, and the old selector's pods are deleted a minute later")
	t.Run(ctx, "kubectl set selector service/web app=web-v2", has(`^Warning: .*deletes 1 pod \(hello-v1\) in 1m`))
	t.Watch(ctx, pods, has(`^hello-v1 +1/1 +Running`), has(placeholder+`web-v2$`))
	t.Watch(ctx, curl, has(`placeholder`), has(`^HTTP 503$`))
	t.Run(ctx, "kubectl run hello-v2 --image=hello:v2 --labels=app=web-v2")
	t.Watch(ctx, curl, has(`^Hello from v2$`))

	t.Heading("3. Deleting a Service deletes its pods, also a minute later")
	t.Run(ctx, "kubectl delete service web", has(`^Warning: .*deletes 1 pod \(hello-v2\) in 1m`))
	t.Watch(ctx, "servicepods status", has(`^hello-v2 `))
	t.Note("The minute is time to undo a slip. The tour goes on while it passes.",
		"These pods have no owner. By default, a Deployment's pods stay.")
}

func sleepAndWake(ctx context.Context, t *terminal.Terminal) {
	const pods = "kubectl get pods -n pr-42"
	// The CronJob's pod stays listed once it has run. That is why it runs daily here, and not each minute.
	onlyTheHolder := has(`\ANAME .*\nservicepods-holder\S* +1/1 +Running .*\n(shop-report\S+ +0/1 +Completed .*\n)?\z`)
	awake := has(`(^shop-\S+ +1/1 +Running .*\n(shop-report.*\n)?){7}`)

	t.Heading("4. With one annotation, a namespace sleeps when nobody visits")
	t.Note("The sample shop is nginx, an API, Redis, a worker and PostgreSQL. It knows nothing of servicepods.")
	t.Run(ctx, "helm install shop config/samples/shop -n pr-42 --create-namespace --wait --set report.schedule=@daily")
	t.Watch(ctx, pods, awake)
	t.Note("10s is the shortest period there is. Now nobody visits...")
	t.Run(ctx, "kubectl annotate namespace pr-42 servicepods.io/sleep-after=10s")
	t.Watch(ctx, pods, onlyTheHolder)
	t.Note("Every workload is at zero. That one small pod, the holder, listens for all their Services.")
	t.Watch(ctx, "servicepods status -n pr-42", has(`Asleep`))
	t.Note("A team would choose a longer period. With this one, it stays awake after the next step.")
	t.Run(ctx, "kubectl annotate namespace pr-42 servicepods.io/sleep-after=30m --overwrite")

	t.Heading("5. A visit wakes it, and is answered")
	t.Note("One order, through Traefik, with no retry. The holder keeps it waiting until the shop can take it.")
	t.Run(ctx, `curl -sS -m 120 -d item=tea -w '\nHTTP %{http_code} after %{time_total}s\n' http://shop.pr-42.example.com/api/orders`, has(`^HTTP 202 `))
	t.Watch(ctx, pods, awake)
	t.Note("The worker has no Service, and woke with the rest. It has written the order to the database.")
	t.Watch(ctx, "kubectl exec -n pr-42 deployment/shop-worker -- psql -tAc 'select item from orders'", has(`\Atea\n\z`))
}
