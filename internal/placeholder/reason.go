package placeholder

import (
	"bytes"
	"io"
	"os"
	"regexp"

	"servicepods.io/servicepods/internal/diagnosis"
)

var plainWord = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,39}$`)

// readReason returns nothing unless the file holds one short, plain word. Whoever
// may annotate the pod writes that file, and the answers go to anyone.
func readReason(path string) diagnosis.Reason {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, 64))
	word := bytes.TrimSuffix(content, []byte("\n"))
	if err != nil || !plainWord.Match(word) {
		return ""
	}
	return diagnosis.Reason(word)
}
