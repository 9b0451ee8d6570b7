package labelset

import (
	"slices"
	"strings"
	"unicode"
)

// IsSlipFor reports whether a selector is another one, mistyped. Each pair that differs
// must differ only in case, in punctuation, or by one letter inside a word.
//
// It is narrower than LooksLike, which only suggests. A digit or the end of a word is
// how people tell siblings apart, so nginx2 is no slip for nginx, nor web-b for web-a.
func (s Set) IsSlipFor(meant Set) bool {
	// Every pair is compared with every other, and nobody mistypes more than a few.
	const mostSlips = 4
	typed, wanted := s.pairsNotIn(meant), meant.pairsNotIn(s)
	if len(typed) == 0 || len(typed) != len(wanted) || len(typed) > mostSlips {
		return false
	}
	for _, pair := range typed {
		i := slices.IndexFunc(wanted, func(other string) bool { return isSlip(pair, other) })
		if i < 0 {
			return false
		}
		wanted = slices.Delete(wanted, i, i+1)
	}
	return true
}

// pairsNotIn takes linear time, since a selector may have thousands of pairs.
func (s Set) pairsNotIn(other Set) []string {
	shared := map[string]bool{}
	for pair := range other.Pairs() {
		shared[pair] = true
	}
	return slices.DeleteFunc(slices.Collect(s.Pairs()), func(pair string) bool { return shared[pair] })
}

func isSlip(a, b string) bool {
	if fold(a) == fold(b) {
		return true
	}
	a, b = strings.ToLower(a), strings.ToLower(b)
	// The common end is taken first, so that a doubled letter is inside its word.
	end := 0
	for end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	start := 0
	for start+end < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	gone, added := a[start:len(a)-end], b[start:len(b)-end]
	if strings.TrimFunc(gone+added, unicode.IsLetter) != "" {
		return false
	}
	wordGoesOn := end > 0 && unicode.IsLetter(rune(a[len(a)-end]))
	return isSwap(gone, added) || max(len(gone), len(added)) == 1 && wordGoesOn
}

func isSwap(a, b string) bool { return len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0] }
