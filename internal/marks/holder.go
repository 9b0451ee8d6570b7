package marks

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"servicepods.io/servicepods/internal/printable"
)

// SliceManager is the label endpointslice.kubernetes.io/managed-by of a holder's slices.
const SliceManager = "servicepods.io"

const holderPrefix = "servicepods-holder-"

// HolderStem begins the name of each holder that has this number and this spec.
func HolderStem(number int, digest [32]byte) string {
	return fmt.Sprintf("%s%d-%s-", holderPrefix, number, hex.EncodeToString(digest[:digestBytes]))
}

// HolderName ends a stem with a serial number, so that a holder can start while the last one is still ending.
func HolderName(stem string, serial int) string { return stem + strconv.Itoa(serial) }

// HolderNumber returns the number in a holder's name. It is false for any other name.
func HolderNumber(name string) (int, bool) {
	rest, found := strings.CutPrefix(name, holderPrefix)
	digits, _, _ := strings.Cut(rest, "-")
	number, err := strconv.ParseUint(digits, 10, 16)
	return int(number), found && err == nil
}

// longestWakeIgnore bounds what each request to a holder is compared with.
const longestWakeIgnore = 2048

// ParseWakeIgnore returns the path prefixes as they are, and the parts of a User-Agent in
// lower case. The result is never nil. With an error it is empty, so that every visit wakes.
func ParseWakeIgnore(value string) ([]string, error) {
	entries := []string{}
	if len(value) > longestWakeIgnore {
		return entries, fmt.Errorf("it has %d bytes, and the limit is %d", len(value), longestWakeIgnore)
	}
	// A long list in YAML is often written with a line for each entry.
	for entry := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' || r == '\n' }) {
		switch entry = strings.TrimSpace(entry); {
		case entry == "":
		case entry == "/":
			return []string{}, fmt.Errorf("%s begins every path, so nothing would wake", printable.Quote(entry))
		case entry[0] == '/':
			entries = append(entries, entry)
		default:
			entries = append(entries, strings.ToLower(entry))
		}
	}
	return entries, nil
}
