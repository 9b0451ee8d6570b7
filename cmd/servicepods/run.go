package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics/filters"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"servicepods.io/servicepods/certs"
	"servicepods.io/servicepods/internal/guardwatch"
	"servicepods.io/servicepods/internal/installation"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/version"
	"servicepods.io/servicepods/internal/wake"
	"servicepods.io/servicepods/reconciler"
	"servicepods.io/servicepods/webhook"
)

type runOptions struct {
	settings       settings.Settings
	logging        zap.Options
	kubeconfig     string
	certDir        string
	webhookHost    string
	webhookPort    uint16
	probeAddress   string
	metricsAddress string
	metricsSecure  bool
	leaderElect    bool
	leaseNamespace string
	guardName      string
	wakeAddress    string
}

func newRunCommand() *cobra.Command {
	o := &runOptions{settings: settings.Default()}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the webhook and the reconciler",
		Example: `  # Watch the current context and log what would be done, without writing
  servicepods run --webhook-port=0 --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.settings.Validate(); err != nil {
				return err
			}
			if os.Getenv("GOGC") == "" {
				go paceCollections(cmd.Context())
			}
			return o.run(cmd.Context(), setUpLogging(&o.logging))
		},
	}
	flags := cmd.Flags()
	o.settings.AddFlags(flags)
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "Path to a kubeconfig (default: $KUBECONFIG, ~/.kube/config, then the pod's service account)")
	flags.StringVar(&o.certDir, "cert-dir", "/etc/servicepods/tls", "Directory that holds tls.crt and tls.key")
	flags.StringVar(&o.webhookHost, "webhook-bind-host", "", "Address that the webhook listens on (default: all)")
	flags.Uint16Var(&o.webhookPort, "webhook-port", 9443, "Port that the webhook listens on (0: reconciler only)")
	flags.StringVar(&o.probeAddress, "health-probe-bind-address", ":8081", "Address that serves /healthz and /readyz (0: off)")
	flags.StringVar(&o.metricsAddress, "metrics-bind-address", "0", "Address that serves /metrics (0: off)")
	flags.BoolVar(&o.metricsSecure, "metrics-secure", false, "Serve metrics over HTTPS, to callers whom the API server authorizes")
	flags.StringVar(&o.wakeAddress, "wake-bind-address", ":8082", "Address that holders call to wake a workload; open only with --scale-workloads")
	flags.BoolVar(&o.leaderElect, "leader-elect", false, "Reconcile only while holding the lease, so that several replicas can run")
	flags.StringVar(&o.leaseNamespace, "leader-election-namespace", "", "Namespace of the lease (default: the pod's own)")
	flags.StringVar(&o.guardName, "expect-guard", "", "Log and count what is missing of the guard whose policies' names start with this, such as servicepods (default: no check)")
	logFlags := flag.NewFlagSet("logging", flag.ContinueOnError)
	o.logging.BindFlags(logFlags)
	flags.AddGoFlagSet(logFlags)
	return cmd
}

func (o *runOptions) run(ctx context.Context, log logr.Logger) error {
	config, err := connect(ctx, o.kubeconfig)
	if err != nil {
		return err
	}
	var serving *certs.Serving
	if o.webhookPort != 0 || o.metricsSecure {
		serving = certs.NewServing(o.certDir, log.WithName("certs"))
	}
	mgr, err := manager.New(config, o.managerOptions(serving))
	if err != nil && o.leaderElect && o.leaseNamespace == "" {
		return fmt.Errorf("setting up (outside a pod, --leader-elect needs --leader-election-namespace): %w", err)
	}
	if err != nil {
		return fmt.Errorf("setting up: %w", err)
	}

	planner, cluster := &plan.Planner{Settings: o.settings}, &state.Cluster{}
	errs := []error{
		reconciler.Setup(mgr, planner, cluster),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("ping", healthz.Ping),
	}
	if serving != nil {
		errs = append(errs, mgr.Add(serving), mgr.AddReadyzCheck("certificate", serving.Check), metrics.Registry.Register(serving.Collector()))
	}
	if o.webhookPort != 0 {
		// Readiness does not wait for the cache: the marks need none of it.
		webhook.Register(mgr.GetWebhookServer(), planner, cluster)
		errs = append(errs, mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()))
	}
	if o.settings.Workloads.Scale && !o.settings.DryRun {
		errs = append(errs, wake.Setup(mgr, o.wakeAddress, planner, cluster))
	}
	if o.guardName != "" && !o.settings.DryRun {
		errs = append(errs, guardwatch.Setup(mgr, o.guardName))
	}
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("setting up: %w", err)
	}

	log.Info("Starting servicepods", "version", version.Version, "dryRun", o.settings.DryRun)
	if o.settings.DryRun {
		go warnOfFinalizers(ctx, config, log)
	}
	return mgr.Start(ctx)
}

func (o *runOptions) managerOptions(serving *certs.Serving) manager.Options {
	withCertificate := []func(*tls.Config){func(c *tls.Config) {
		c.GetCertificate = serving.GetCertificate
		// The API server calls webhooks over HTTP/1.1, and nothing else needs more.
		c.NextProtos = []string{"http/1.1"}
	}}
	options := manager.Options{
		HealthProbeBindAddress: o.probeAddress,
		Metrics:                metricsserver.Options{BindAddress: o.metricsAddress},
		WebhookServer:          ctrlwebhook.NewServer(ctrlwebhook.Options{Host: o.webhookHost, Port: int(o.webhookPort), TLSOpts: withCertificate}),
		// A dry run must not take the lease from a replica that does the work.
		LeaderElection:                o.leaderElect && !o.settings.DryRun,
		LeaderElectionID:              installation.LeaseName,
		LeaderElectionNamespace:       o.leaseNamespace,
		LeaderElectionReleaseOnCancel: true,
	}
	if o.metricsSecure {
		options.Metrics.SecureServing = true
		options.Metrics.TLSOpts = withCertificate
		options.Metrics.FilterProvider = filters.WithAuthenticationAndAuthorization
	}
	return options
}
