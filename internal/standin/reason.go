package standin

import (
	"bytes"
	"io"
	"os"
	"regexp"

	"servicepods.io/servicepods/internal/diagnosis"
)

var plainWord = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,39}$`)

// plainReason returns nothing unless the reason is one short, plain word. Whoever may
// annotate the pod or write the Service's status chooses it, and the answers go to anyone.
func plainReason(reason diagnosis.Reason) diagnosis.Reason {
	if !plainWord.MatchString(string(reason)) {
		return ""
	}
	return reason
}

// reasonIn reads the file for each request. It is on a tmpfs, and with no watch and
// no timer an idle placeholder costs nothing.
func reasonIn(path string) func() diagnosis.Reason {
	return func() diagnosis.Reason {
		file, err := os.Open(path)
		if err != nil {
			return ""
		}
		defer func() { _ = file.Close() }()
		content, _ := io.ReadAll(io.LimitReader(file, 64))
		return diagnosis.Reason(bytes.TrimSuffix(content, []byte("\n")))
	}
}
