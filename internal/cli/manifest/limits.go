package manifest

import (
	"fmt"
	"unicode/utf8"
)

// The limits. Bytes alone bound neither memory nor time: the three bytes of
// "{}," become a container of 400.
const (
	// SizeLimit bounds all the input together, both as it is read and with its
	// YAML aliases expanded.
	SizeLimit = 16 << 20
	// ValueLimit bounds one document, which the parser holds whole.
	ValueLimit = 500_000
	// ItemLimit bounds all the documents and the list items of the objects that
	// are kept, each of which becomes a struct.
	ItemLimit = 100_000
	// MergeLimit bounds a list that is merged with a stored object, which takes
	// time by the square of its length. Several lists share that time.
	MergeLimit = 3_000
)

var (
	errTooLarge      = fmt.Errorf("the input is over the limit of %d MiB", SizeLimit>>20)
	errTooManyValues = fmt.Errorf("it is over the limit of %d values in one document: put its objects in documents of their own, with --- between them", ValueLimit)
	errTooManyItems  = fmt.Errorf("the input is over the limit of %d documents and list items", ItemLimit)
	errTooLongLists  = fmt.Errorf("it is over the limit of %d list items for a merge", MergeLimit)
)

// checkValueCount runs before any parser, so it counts the punctuation that can
// start a list item or a map entry. That in strings and comments counts too.
func checkValueCount(text []byte) error {
	values := 0
	for i, b := range text {
		switch b {
		case ',', '[', '{':
			values++
		case ':', '-', '?':
			// A blank or a line break must follow, and some of YAML's are not ASCII.
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= utf8.RuneSelf {
				values++
			}
		}
	}
	if values > ValueLimit {
		return errTooManyValues
	}
	return nil
}

// budget is what the input has used of the limits that its files share.
type budget struct {
	bytes int
	items int
}

// chargeAliases charges for what a parsed YAML document has over its text. The
// parser limits how many nodes aliases may stand for, but not how large they are.
func (b *budget) chargeAliases(value any, textSize int) error {
	b.bytes += max(0, expandedSize(value)-textSize)
	if b.bytes > SizeLimit {
		return fmt.Errorf("with its YAML aliases expanded, %w", errTooLarge)
	}
	return nil
}

func expandedSize(value any) int {
	size := 1
	switch v := value.(type) {
	case string:
		size += len(v)
	case []any:
		for _, item := range v {
			size += expandedSize(item)
		}
	case map[any]any:
		for key, member := range v {
			size += expandedSize(key) + expandedSize(member)
		}
	}
	return size
}

func (b *budget) chargeItems(n int) error {
	b.items += n
	if b.items > ItemLimit {
		return errTooManyItems
	}
	return nil
}

// listSizes sums the lengths of all the lists in a JSON value, and their squares.
func listSizes(value any) (items, squares int) {
	add := func(member any) {
		memberItems, memberSquares := listSizes(member)
		items, squares = items+memberItems, squares+memberSquares
	}
	switch v := value.(type) {
	case []any:
		items, squares = len(v), len(v)*len(v)
		for _, item := range v {
			add(item)
		}
	case object:
		for _, member := range v {
			add(member)
		}
	}
	return items, squares
}
