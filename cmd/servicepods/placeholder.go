package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/holder"
	"servicepods.io/servicepods/internal/placeholder"
	"servicepods.io/servicepods/internal/podspec"
)

// These have garbage collected early under a flood. The pod's limit also has to hold
// the program's own pages, and a holder's the buffers of its sockets.
const (
	placeholderMemoryGoal = 20 << 20
	holderMemoryGoal      = 64 << 20
)

func newPlaceholderCommand() *cobra.Command {
	var (
		service, host string
		ports         []int
	)
	cmd := &cobra.Command{
		Use:   "placeholder --service NAMESPACE/NAME [--port PORT]...",
		Short: "Answer HTTP with a 503 that names a Service",
		Long: `Answer every HTTP request with a 503 that names a Service: as a page, as JSON
or as text, by the request's Accept header. gRPC gets UNAVAILABLE. This is what
the default pod runs.

The answers explain the reason in the file that $` + podspec.DiagnosisFileEnv + `
names. After a signal it answers until requests stop arriving; a second signal
ends it at once.

With $` + podspec.WakeAddressEnv + ` and the other variables that the controller
sets under the policy OnDemand, it holds connections, has the application woken,
and relays them to it.`,
		Example: `  # See the page at http://127.0.0.1:8080
  servicepods placeholder --service shop/web --port 8080 --bind-host 127.0.0.1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			name, err := parseServiceFlag(service)
			if err != nil {
				return err
			}
			numbers, err := parsePortFlags(ports)
			if err != nil {
				return err
			}
			server, err := listenAsPlaceholder(placeholder.Config{
				Service: name, Host: host, Ports: numbers, DiagnosisFile: os.Getenv(podspec.DiagnosisFileEnv),
			}, log.New(cmd.ErrOrStderr(), "", 0))
			if err != nil {
				return err
			}
			cmd.PrintErrf("Standing in for Service %s on %v\n", name, server.Addresses())
			server.Serve(cmd.Context())
			return nil
		},
	}
	cmd.Flags().StringVar(&service, "service", "", "The Service to stand in for, as NAMESPACE/NAME")
	cmd.Flags().IntSliceVar(&ports, "port", nil, "A TCP port to listen on. May be repeated")
	cmd.Flags().StringVar(&host, "bind-host", "", "The address to listen on. Empty means every interface")
	return cmd
}

// standIn is a plain placeholder or a holder.
type standIn interface {
	Addresses() []string
	Serve(context.Context)
}

func listenAsPlaceholder(config placeholder.Config, log *log.Logger) (standIn, error) {
	if os.Getenv(podspec.WakeAddressEnv) == "" {
		setMemoryGoal(placeholderMemoryGoal)
		return placeholder.Listen(config)
	}
	holding, err := podspec.ReadHolding(os.Getenv)
	if err != nil {
		return nil, err
	}
	setMemoryGoal(holderMemoryGoal)
	return holder.Listen(holder.Config{Config: config, Holding: holding, Log: log})
}

func setMemoryGoal(bytes int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(bytes)
	}
}

func parseServiceFlag(value string) (types.NamespacedName, error) {
	namespace, name, _ := strings.Cut(value, "/")
	if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Label(name)) > 0 {
		return types.NamespacedName{}, fmt.Errorf("--service must be a Service's NAMESPACE/NAME, not %q", value)
	}
	return types.NamespacedName{Namespace: namespace, Name: name}, nil
}

func parsePortFlags(values []int) ([]uint16, error) {
	ports := make([]uint16, len(values))
	for i, value := range values {
		if value < 1 || value > math.MaxUint16 {
			return nil, fmt.Errorf("--port must be between 1 and %d, not %d", math.MaxUint16, value)
		}
		ports[i] = uint16(value)
	}
	return ports, nil
}
