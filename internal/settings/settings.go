// Package settings holds the flags that decide what servicepods does. The
// controller takes them from its command line, and the other subcommands read
// them back from the controller's Deployment.
package settings

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/version"
)

// Settings are the installation-wide choices.
type Settings struct {
	CreationPolicy marks.CreationPolicy
	DeletionPolicy marks.DeletionPolicy
	// DeletionDelay is how long other people's pods outlive their selector.
	DeletionDelay time.Duration
	// Namespaces, unless empty, are the only ones covered. Both lists take patterns.
	Namespaces        []string
	ExcludeNamespaces []string
	// OptIn leaves out every namespace that is not labelled marks.Enabled=true.
	OptIn bool

	PlaceholderImage     string
	PlaceholderOverrides Overrides

	CreateDelay time.Duration
	// CreateRate is in pods a second; 0 is no limit.
	CreateRate float64
	DryRun     bool

	Workloads Workloads
	Binding   Binding
}

// Default returns the settings of `servicepods run` with no flags.
func Default() Settings {
	return Settings{
		CreationPolicy:    marks.IfNoWorkload,
		DeletionPolicy:    marks.Unowned,
		DeletionDelay:     time.Minute,
		ExcludeNamespaces: []string{"kube-system", "kube-public", "kube-node-lease", "cert-manager", "servicepods-system"},
		PlaceholderImage:  "servicepods:" + version.Version,
		CreateDelay:       3 * time.Second,
		CreateRate:        10,
		Workloads:         defaultWorkloads,
	}
}

// AddFlags binds every setting to a flag, with its current value as the default.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	flags.Var(parsed(&s.CreationPolicy, "policy", marks.ParseCreationPolicy), "creation-policy",
		"When a Service gets a pod, unless it or its Namespace says otherwise: Never, IfNoWorkload, IfNoPods, IfNoneReady or OnDemand")
	flags.Var(parsed(&s.DeletionPolicy, "policy", marks.ParseDeletionPolicy), "deletion-policy",
		"Which pods go with a selector, unless the Service or its Namespace says otherwise: Created, Unowned, ScaleDown or All")
	flags.Var((*delayFlag)(&s.DeletionDelay), "deletion-delay",
		"How long other people's pods outlive their selector, unless the Service or its Namespace says otherwise (0: no time to undo a slip)")
	flags.StringSliceVar(&s.Namespaces, "namespaces", s.Namespaces, "Cover only these namespaces: names, or patterns such as pr-* (default: all)")
	flags.StringSliceVar(&s.ExcludeNamespaces, "exclude-namespaces", s.ExcludeNamespaces, "Leave these namespaces out: names, or patterns such as kube-*")
	flags.BoolVar(&s.OptIn, "opt-in", s.OptIn, "Cover only namespaces labelled "+marks.Enabled+"=true")
	flags.StringVar(&s.PlaceholderImage, "placeholder-image", s.PlaceholderImage, "The servicepods image that placeholder pods run")
	flags.Var(&s.PlaceholderOverrides, "placeholder-overrides",
		"Fields of placeholder pods, as a JSON object: labels, annotations, imagePullSecrets, imagePullPolicy, nodeSelector, tolerations, affinity, priorityClassName, resources")
	flags.DurationVar(&s.CreateDelay, "create-delay", s.CreateDelay,
		"How long a Service must have needed a pod before it gets one, and a new selector must have stood before the old one's pods go")
	flags.Float64Var(&s.CreateRate, "create-rate", s.CreateRate, "Pods to create each second at most (0: no limit)")
	flags.BoolVar(&s.DryRun, "dry-run", s.DryRun, "Log what would be done; write and inject nothing")
	s.Workloads.addFlags(flags)
	s.Binding.addFlags(flags)
}

// Validate refuses values that a flag's type lets through.
func (s *Settings) Validate() error {
	if s.CreateDelay < 0 {
		return fmt.Errorf("--create-delay=%s is negative", s.CreateDelay)
	}
	if !(s.CreateRate >= 0) { // also NaN
		return fmt.Errorf("--create-rate=%g is not a number from 0 up", s.CreateRate)
	}
	if _, err := marks.ReadSource(map[string]string{marks.Image: s.PlaceholderImage}); err != nil || s.PlaceholderImage != strings.TrimSpace(s.PlaceholderImage) {
		return fmt.Errorf("--placeholder-image=%q is not an image reference", s.PlaceholderImage)
	}
	return cmp.Or(s.validateNamespaces(), s.Workloads.validate(), s.Binding.validate())
}

// FromArgs reads the settings from the arguments of a `servicepods run`
// container, passing over the flags that are not settings.
func FromArgs(args []string) (Settings, error) {
	s := Default()
	flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	s.AddFlags(flags)
	if err := flags.Parse(args); err != nil {
		return Settings{}, err
	}
	return s, s.Validate()
}

// parsedFlag is a pflag.Value for a string type that has a parser.
type parsedFlag[T ~string] struct {
	target *T
	kind   string
	parse  func(string) (T, error)
}

func parsed[T ~string](target *T, kind string, parse func(string) (T, error)) pflag.Value {
	return parsedFlag[T]{target, kind, parse}
}

func (f parsedFlag[T]) String() string { return string(*f.target) }
func (f parsedFlag[T]) Type() string   { return f.kind }

func (f parsedFlag[T]) Set(text string) error {
	value, err := f.parse(text)
	if err == nil {
		*f.target = value
	}
	return err
}

// delayFlag takes what the annotation does.
type delayFlag time.Duration

func (f *delayFlag) String() string { return time.Duration(*f).String() }
func (*delayFlag) Type() string     { return "duration" }

func (f *delayFlag) Set(text string) error {
	delay, err := marks.ParseDelay(text)
	if err == nil {
		*f = delayFlag(delay)
	}
	return err
}
