// Package manifest reads the files that people give to kubectl apply, and keeps
// the objects that bear on a plan.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"servicepods.io/servicepods/internal/printable"
)

// Input names what to read, as kubectl's flags do.
type Input struct {
	// Paths are files and folders, or "-" for Stdin.
	Paths     []string
	Recursive bool
	Stdin     io.Reader
}

// Read returns the documents of the kinds that bear on a plan, in order. Input
// with no object of any kind is an error: a pipe's first command has failed.
func Read(in Input) ([]Document, error) {
	files, err := load(in)
	if err != nil {
		return nil, plain(err)
	}
	var d decoder
	for _, f := range files {
		d.budget.bytes += len(f.data)
	}
	for _, f := range files {
		if err := d.decodeFile(f); err != nil {
			return nil, plain(err)
		}
	}
	if d.objects == 0 {
		return nil, errors.New("the input holds no objects")
	}
	return d.documents, nil
}

// plain is for errors that quote file names and contents.
func plain(err error) error { return errors.New(printable.Line(err.Error(), 1024)) }

type file struct {
	name string
	data []byte
}

// load reads everything before anything is parsed, so that too much is refused at once.
func load(in Input) ([]file, error) {
	var files []file
	room := int64(SizeLimit)
	for _, path := range in.Paths {
		names, err := expand(path, in.Recursive)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			f, err := loadFile(name, in.Stdin, room)
			if err != nil {
				return nil, err
			}
			room -= int64(len(f.data))
			files = append(files, f)
		}
	}
	return files, nil
}

func loadFile(name string, stdin io.Reader, room int64) (file, error) {
	f, source := file{name: "standard input"}, stdin
	if name != "-" {
		opened, err := os.Open(name)
		if err != nil {
			return f, err
		}
		defer opened.Close()
		f.name, source = name, opened
	}
	var err error
	if f.data, err = io.ReadAll(io.LimitReader(source, room+1)); err == nil && int64(len(f.data)) > room {
		err = errTooLarge
	}
	if err != nil {
		return f, fmt.Errorf("%s: %w", f.name, err)
	}
	return f, nil
}

// expand returns the files that a path stands for.
func expand(path string, recursive bool) ([]string, error) {
	if strings.HasPrefix(path, "http://") || strings.HasPrefix(path, "https://") {
		return nil, fmt.Errorf("%s: URLs are not fetched: download it, or pipe it to -f -", path)
	}
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Opening it gives the same error.
	}
	var names []string
	// The separator makes the walk follow a root that is a symbolic link.
	root := filepath.Clean(path) + string(filepath.Separator)
	err := filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != root && !recursive:
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(name)):
			names = append(names, name)
		}
		return nil
	})
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s: the folder has no .yaml, .yml or .json file (-R looks in its subfolders)", path)
	}
	return names, err
}
