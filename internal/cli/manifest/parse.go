package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
)

// object is a JSON object whose kind is not yet known.
type object = map[string]any

// decoder gathers the documents of several files under one set of limits.
type decoder struct {
	budget budget
	// objects counts those of every kind.
	objects   int
	documents []Document
}

func (d *decoder) decodeFile(f file) error {
	// Windows tools write a byte order mark, and PowerShell 5 writes UTF-16.
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), f.data)
	if err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	number := 1
	for s := range sections(text) {
		if err := checkValueCount(s.text); err != nil {
			return fmt.Errorf("%s, document %d: %w", f.name, number, err)
		}
		for len(s.text) > 0 {
			origin := fmt.Sprintf("%s, document %d", f.name, number)
			value, rest, err := d.parseFirst(s)
			if err != nil {
				return fmt.Errorf("%s: %w", origin, err)
			}
			if err := d.decode(origin, value); err != nil {
				return err
			}
			// Comments above a file's first separator are no document.
			if value != nil || s.separated {
				number++
			}
			s = rest
		}
	}
	return nil
}

// parseFirst returns a section's first value, and what follows it if the section
// is a stream of JSON. Each value gets a decoder of its own, because a decoder
// may turn to YAML in mid-stream, where the aliases have not been measured.
func (d *decoder) parseFirst(s section) (value any, rest section, err error) {
	if kubeyaml.IsJSONBuffer(s.text) {
		s = s.skip(bytes.IndexByte(s.text, '{'))
	}
	var notOneDocument error
	if !json.Valid(s.text) {
		var aliased any
		aliased, notOneDocument = parseOneYAML(s.text)
		if err := d.budget.chargeAliases(aliased, len(s.text)); err != nil {
			return nil, rest, err
		}
	}

	var raw json.RawMessage
	if err := kubeyaml.NewYAMLOrJSONDecoder(bytes.NewReader(s.text), len("{")).Decode(&raw); err != nil {
		return nil, rest, s.locate(err)
	}
	if notOneDocument != nil {
		// Of YAML, the decoder reads one document and ignores what follows.
		if len(raw) == 0 || !bytes.HasPrefix(s.text, raw) {
			return nil, rest, s.locate(notOneDocument)
		}
		rest = s.skip(len(raw))
	}
	if len(raw) == 0 {
		return nil, rest, nil
	}
	err = strictjson.UnmarshalCaseSensitivePreserveInts(raw, &value)
	return value, rest, err
}

var errSecondDocument = errors.New("a second document starts after a line break that is neither LF nor CR")

// parseOneYAML uses the parser under kubectl's decoder. Aliases of a text share
// its memory here, until the decoder writes them out as JSON. If the error is
// about what follows the first document, that document is returned with it.
func parseOneYAML(text []byte) (any, error) {
	stream := yaml.NewDecoder(bytes.NewReader(text))
	var value any
	err := stream.Decode(&value)
	if err == nil {
		err = cmp.Or(stream.Decode(new(struct{})), errSecondDocument)
	}
	if errors.Is(err, io.EOF) {
		return value, nil
	}
	return value, err
}

// locate rewords a decoder's error to name a line of the file.
func (s section) locate(err error) error {
	_, yamlErr := parseOneYAML(append(bytes.Repeat([]byte("\n"), s.linesAbove), s.text...))
	var syntax kubeyaml.JSONSyntaxError
	switch {
	case yamlErr == nil:
		return err
	case errors.As(err, &syntax):
		// YAML in flow style starts with a brace too, so either may be meant.
		return fmt.Errorf("json: line %d: %w; or, as %w", s.skip(int(syntax.Offset)-1).linesAbove+1, syntax.Err, yamlErr)
	}
	return yamlErr
}
