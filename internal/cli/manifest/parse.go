package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"go.yaml.in/yaml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// object is a JSON object whose kind is not yet known.
type object = map[string]any

// decoder gathers the documents of several files under one size limit.
type decoder struct {
	// room is what is left of the limit for expanded YAML.
	room int
	// objects counts those of every kind.
	objects   int
	documents []Document
}

func (d *decoder) decodeFile(f file) error {
	// Windows tools write a byte order mark, and PowerShell 5 writes UTF-16.
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), f.data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return fmt.Errorf("%s: it is not text in UTF-8, or in UTF-16 with a byte order mark", f.name)
	}
	values, err := d.parse(f.name, text)
	if err != nil {
		return fmt.Errorf("%s, document %d: %w", f.name, len(values)+1, err)
	}
	for i, value := range values {
		if err := d.decode(fmt.Sprintf("%s, document %d", f.name, i+1), value); err != nil {
			return err
		}
	}
	return nil
}

// parse returns a file's documents, or those that come before its first error.
func (d *decoder) parse(name string, text []byte) ([]any, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return d.parseYAML(text)
	}
	values, err := parseJSON(text)
	if err == nil {
		return values, nil
	}
	// YAML in flow style starts with a brace too.
	asYAML, yamlErr := d.parseYAML(text)
	if yamlErr == nil || filepath.Ext(name) == ".yaml" || filepath.Ext(name) == ".yml" {
		return asYAML, yamlErr
	}
	return values, err
}

func parseJSON(text []byte) ([]any, error) {
	stream := json.NewDecoder(bytes.NewReader(text))
	var values []any
	for {
		var value any
		start := stream.InputOffset()
		err := stream.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			// A Decoder's offsets are approximate, and Unmarshal's are exact.
			var syntax *json.SyntaxError
			if errors.As(json.Unmarshal(text[start:], &value), &syntax) {
				err = fmt.Errorf("line %d: %w", 1+bytes.Count(text[:start+syntax.Offset-1], []byte("\n")), err)
			}
			return values, fmt.Errorf("json: %w", err)
		}
		values = append(values, value)
	}
}

// parseYAML uses kubectl's parser, so that an unquoted "no" is the same mistake here.
func (d *decoder) parseYAML(text []byte) ([]any, error) {
	stream := yaml.NewDecoder(bytes.NewReader(text))
	var values []any
	for {
		var value any
		err := stream.Decode(&value)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err == nil {
			value, err = d.asJSON(value)
		}
		if err != nil {
			return values, err
		}
		values = append(values, value)
	}
}

// asJSON gives maps string keys, and charges for every value. The parser limits
// how many nodes one document's aliases may stand for, but not how large they
// are, and they take no memory until they are written out as JSON.
func (d *decoder) asJSON(value any) (any, error) {
	text, _ := value.(string)
	if d.room -= 1 + len(text); d.room < 0 {
		return nil, fmt.Errorf("with its YAML aliases expanded, %w", errTooLarge)
	}
	var err error
	switch v := value.(type) {
	case []any:
		for i := range v {
			if v[i], err = d.asJSON(v[i]); err != nil {
				return nil, err
			}
		}
	case map[any]any:
		converted := make(object, len(v))
		for key, member := range v {
			name := fmt.Sprint(key)
			d.room -= len(name)
			if converted[name], err = d.asJSON(member); err != nil {
				return nil, err
			}
		}
		return converted, nil
	}
	return value, nil
}
