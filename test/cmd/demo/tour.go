package main

import (
	"context"
	"os"
	"path/filepath"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/terminal"
)

const webManifest = `apiVersion: v1
kind: Service
metadata:
  name: web
spec:
  selector:
    app: web
  ports:
    - port: 80
`

var has, lacks = terminal.Has, terminal.Lacks

// digest ends the name of a pod that servicepods created.
const digest = `-[0-9a-f]{10} `

func tour(ctx context.Context, t *terminal.Terminal, controller *cluster.Controller) error {
	if err := os.WriteFile(filepath.Join(t.Dir, "web.yaml"), []byte(webManifest), 0o600); err != nil {
		return err
	}
	const pods = "kubectl get pods --label-columns=app"

	t.Heading("1. A dry run shows the webhook's two marks, and stores nothing")
	t.Run(ctx, "cat web.yaml")
	t.Run(ctx, "kubectl apply -f web.yaml --dry-run=server -o yaml",
		has(`- servicepods.io/delete-pods$`), has(`servicepods.io/original-selector: app=web$`), has(`^Warning: .*would create a placeholder`))
	t.Run(ctx, "kubectl get services,pods -o name", lacks(`web`))

	t.Heading("2. A Service with no endpoints gets a pod, labelled with its selector")
	t.Run(ctx, "kubectl apply -f web.yaml")
	t.Run(ctx, "kubectl wait service/web --for=condition=servicepods.io/Backed --timeout=2m")
	t.Run(ctx, pods, has(`^web`+digest+`.*Running.* web$`))

	t.Heading("3. A Service that has endpoints gets no pod; its endpoints are logged")
	t.Run(ctx, "kubectl run api-debug --image=api:1 --labels=app=api")
	t.Run(ctx, "kubectl create deployment api --image=api:1")
	t.Run(ctx, "kubectl rollout status deployment/api --timeout=2m")
	t.Run(ctx, "kubectl create service clusterip api --tcp=80:8080")
	t.Run(ctx, "kubectl wait service/api --for=condition=servicepods.io/Backed --timeout=2m")
	t.Logged(ctx, controller, `"api-debug"`, "address")
	t.Watch(ctx, "servicepods status", has(`^api +Serving `), has(`^web +NoPods .*only a placeholder answers`))

	deploymentPod := has(`^api-\w+-\w{5} .*Running.* api$`)

	t.Heading("4. Deleting a Service deletes its pods a minute later, which is time to undo a slip")
	t.Run(ctx, "kubectl delete service api --timeout=2m", has(`^Warning: .*deletes 1 pod \(api-debug\) in 1m; to keep it, restore the Service`))
	t.Run(ctx, "servicepods status", has(`^api-debug .* api$`))
	t.Run(ctx, "kubectl create service clusterip api --tcp=80:8080")
	t.Watch(ctx, "kubectl events --for=pod/api-debug", has(`DeletionCancelled`))

	t.Heading("5. A new selector deletes the old one's pods, but not a Deployment's, and gets its own")
	t.Note("The default delay is 1m. To spare you the wait, this namespace gets 2s.")
	t.Run(ctx, "kubectl annotate namespace default servicepods.io/deletion-delay=2s")
	t.Watch(ctx, "kubectl set selector service/api app=api-v2 --dry-run=server",
		has(`^Warning: .*would delete 1 pod \(api-debug\) in 5s`), has(`keeps 1 owned by ReplicaSet`))
	t.Run(ctx, "kubectl set selector service/api app=api-v2")
	t.Watch(ctx, pods, lacks(`^api-debug `), deploymentPod, has(`^api`+digest+`.*Running.* api-v2$`))

	t.Heading("6. The pods that servicepods created go with their Services, at once")
	t.Run(ctx, "kubectl delete service web api --timeout=2m")
	t.Watch(ctx, pods, lacks(digest), deploymentPod)
	t.Watch(ctx, "kubectl events --for=service/api", has(`api-debug`), has(`owned by ReplicaSet`))

	t.Heading("7. A Service that does not answer says why")
	const typo, diagnosis = "kubectl expose deployment api --port=80 --selector=app=aip", `SelectorMismatch.*app=aip; Deployment api has app=api`
	t.Run(ctx, typo+" --dry-run=server", has(`^Warning: .*`+diagnosis))
	t.Run(ctx, typo)
	t.Watch(ctx, "servicepods status", has(diagnosis))
	t.Run(ctx, "kubectl set selector service/api app=api")
	t.Run(ctx, "kubectl wait service/api --for=condition=servicepods.io/Serving --timeout=2m")

	t.Heading("8. Under ScaleDown, a Deployment follows its Service down and back")
	const deployments = "kubectl get deployment api"
	t.Run(ctx, "kubectl scale deployment api --replicas=3")
	t.Run(ctx, "kubectl annotate service api servicepods.io/deletion-policy=ScaleDown")
	t.Watch(ctx, "kubectl delete service api --dry-run=server", has(`^Warning: .*would scale Deployment api to zero`))
	t.Run(ctx, "kubectl delete service api --timeout=2m")
	t.Watch(ctx, deployments, has(`^api +0/0 `))
	t.Watch(ctx, "servicepods status", has(`^deployment/api +already +3$`))
	t.Run(ctx, "kubectl expose deployment api --port=80")
	t.Watch(ctx, deployments, has(`^api +3/3 `))

	t.Note("The namespace goes back to the default delay.")
	t.Run(ctx, "kubectl annotate namespace default servicepods.io/deletion-delay-")
	return t.Err()
}
