package main

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"servicepods.io/servicepods/internal/podspec"
	"servicepods.io/servicepods/internal/standin"
)

// placeholderMemoryGoal has garbage collected early under a flood. The pod's limit also
// has to hold the program's own pages.
const placeholderMemoryGoal = 20 << 20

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
ends it at once.`,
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
			setMemoryGoal(placeholderMemoryGoal)
			server, err := standin.NewPlaceholder(standin.PlaceholderConfig{
				Service: name, Host: host, Ports: numbers, DiagnosisFile: os.Getenv(podspec.DiagnosisFileEnv),
			})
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
