package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"servicepods.io/servicepods/internal/cli/output"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/printable"
)

// withKubectlFlags gives a command --kubeconfig, --context, -n and the like.
// Its help lists only the common ones, which would otherwise bury its own.
func withKubectlFlags(build func(*genericclioptions.ConfigFlags) *cobra.Command) *cobra.Command {
	kube := genericclioptions.NewConfigFlags(true)
	cmd := build(kube)
	flags := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	kube.AddFlags(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains([]string{"kubeconfig", "context", "namespace", "as"}, flag.Name)
	})
	cmd.Flags().AddFlagSet(flags)
	cmd.Long += "\n\nkubectl's other connection flags, such as --server and --request-timeout, work too."
	completeKubectlFlags(cmd, kube)
	return cmd
}

func addOutputFlag(cmd *cobra.Command, formats ...output.Format) *output.Flag {
	flag := &output.Flag{}
	for _, format := range formats {
		flag.Offered = append(flag.Offered, string(format))
	}
	cmd.Flags().VarP(flag, "output", "o", "Output format: "+flag.Choices())
	completeFlag(cmd, "output", oneOf(flag.Offered...))
	return flag
}

// restConfig is where every command but run gets its connection from.
func restConfig(kube *genericclioptions.ConfigFlags) (*rest.Config, error) {
	config, err := kube.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	// This is what the flags fall back on with nothing to go by.
	if config.Host == "http://localhost:8080" && *kube.APIServer == "" {
		return nil, errors.New("no kubeconfig names a cluster: pass --kubeconfig or set KUBECONFIG")
	}
	// The API server's own flow control sets the pace.
	config.QPS = -1
	// Warnings about other people's Services are beside the point here.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config, nil
}

func newClientset(kube *genericclioptions.ConfigFlags) (kubernetes.Interface, error) {
	config, err := restConfig(kube)
	if err != nil {
		return nil, err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON
	return kubernetes.NewForConfig(config)
}

// snapshotFlags are the flags that plan and status share.
type snapshotFlags struct {
	kube          *genericclioptions.ConfigFlags
	allNamespaces bool
	selector      string
	output        *output.Flag
	overrides     snapshot.Overrides
}

func (f *snapshotFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Look at every namespace")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Look only at the Services whose own labels match, as in -l team=shop")
	f.output = addOutputFlag(cmd, output.Wide, output.JSON, output.YAML)
	f.overrides = snapshot.AddOverrideFlags(cmd.Flags())
	completeSnapshotFlags(cmd, f.kube)
}

func (f *snapshotFlags) scope() (snapshot.Scope, error) {
	scope := snapshot.Scope{Labels: f.selector}
	if _, err := labels.Parse(f.selector); err != nil {
		return scope, fmt.Errorf("--selector=%s is not a label selector: %w", printable.Quote(f.selector), err)
	}
	if f.allNamespaces {
		return scope, nil
	}
	var err error
	if scope.Namespace, _, err = f.kube.ToRawKubeConfigLoader().Namespace(); err != nil {
		return scope, err
	}
	if len(validation.IsDNS1123Label(scope.Namespace)) > 0 {
		return scope, fmt.Errorf("%s is not the name of a namespace", printable.Quote(scope.Namespace))
	}
	return scope, nil
}

func (f *snapshotFlags) reader(cmd *cobra.Command) (*snapshot.Reader, error) {
	clientset, err := newClientset(f.kube)
	if err != nil {
		return nil, err
	}
	c, _, err := newAdminClient(f.kube)
	return &snapshot.Reader{Clientset: clientset, Client: c, Overrides: f.overrides, Warn: newWarner(cmd)}, err
}

// newWarner returns a function that prints each warning once, as plain text.
func newWarner(cmd *cobra.Command) func(format string, args ...any) {
	var mu sync.Mutex
	printed := sets.New[string]()
	return func(format string, args ...any) {
		mu.Lock()
		defer mu.Unlock()
		if text := printable.Line(fmt.Sprintf(format, args...), 1024); !printed.Has(text) {
			printed.Insert(text)
			cmd.PrintErrln("Warning:", text)
		}
	}
}

// serviceName takes a name as kubectl does: web, svc/web or service/web.
func serviceName(arg string) (string, error) {
	name := arg
	if kind, rest, ok := strings.Cut(arg, "/"); ok && slices.Contains([]string{"svc", "service", "services"}, strings.ToLower(kind)) {
		name = rest
	}
	if len(validation.IsDNS1123Label(name)) > 0 {
		return "", fmt.Errorf("%s is not the name of a Service", printable.Quote(arg))
	}
	return name, nil
}
