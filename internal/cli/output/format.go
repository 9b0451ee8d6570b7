// Package output prints the results of the command line: as a table for people,
// or as JSON or YAML for programs.
package output

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// Format is a value of --output.
type Format string

// The formats.
const (
	Text Format = ""
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

// Structured reports whether the format is for programs.
func (f Format) Structured() bool { return f == JSON || f == YAML }

// Result is a value that can be marshalled, and can show itself to people.
type Result interface {
	WriteText(w io.Writer, wide bool) error
}

// Write prints a command's one result.
func (f Format) Write(w io.Writer, result Result) error {
	switch f {
	case JSON:
		return writeJSON(w, result, "    ")
	case YAML:
		return writeYAML(w, result, "")
	default:
		return result.WriteText(w, f == Wide)
	}
}

// WriteItem prints one value of a structured stream: a line of JSON, or a YAML document.
func (f Format) WriteItem(w io.Writer, item any) error {
	if f == YAML {
		return writeYAML(w, item, "---\n")
	}
	return writeJSON(w, item, "")
}

func writeJSON(w io.Writer, value any, indent string) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", indent)
	return encoder.Encode(value)
}

func writeYAML(w io.Writer, value any, prefix string) error {
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s", prefix, text)
	}
	return err
}

// Flag is a pflag.Value that takes the formats a command offers.
type Flag struct {
	Format
	Offered []string
}

// Set implements pflag.Value.
func (f *Flag) Set(text string) error {
	if text != "" && !slices.Contains(f.Offered, text) {
		return fmt.Errorf("it must be %s", f.Choices())
	}
	f.Format = Format(text)
	return nil
}

// Choices spells out the formats on offer: "wide, json or yaml".
func (f *Flag) Choices() string {
	last := len(f.Offered) - 1
	return strings.Join(f.Offered[:last], ", ") + " or " + f.Offered[last]
}

// String implements pflag.Value.
func (f *Flag) String() string { return string(f.Format) }

// Type implements pflag.Value.
func (*Flag) Type() string { return "format" }
