package labelset

import (
	"iter"
	"math/rand/v2"
	"strings"
	"unicode"
)

// LooksLike reports whether one "key=value" could be a typo for another: they
// differ in case, in punctuation, or by one character that is added, dropped,
// changed or swapped with the next.
//
// Numbered siblings, such as web-1 and web-2, differ on purpose. So may values
// of a letter or two, which are all one edit apart.
func LooksLike(a, b string) bool {
	const shortest = 3
	x, y := fold(a), fold(b)
	if x == y {
		return a != b
	}
	_, first, _ := strings.Cut(a, "=")
	_, second, _ := strings.Cut(b, "=")
	if first != second && max(len(first), len(second)) < shortest {
		return false
	}

	start := 0
	for start < min(len(x), len(y)) && x[start] == y[start] {
		start++
	}
	end := 0
	for start+end < min(len(x), len(y)) && x[len(x)-1-end] == y[len(y)-1-end] {
		end++
	}
	gone, added := x[start:len(x)-end], y[start:len(y)-end]
	renumbered := hasDigit(first) && hasDigit(second) && strings.Trim(gone+added, digits) == ""
	return (isSwap(gone, added) || max(len(gone), len(added)) == 1) && !renumbered
}

const (
	digits   = "0123456789"
	alphabet = "abcdefghijklmnopqrstuvwxyz" + digits
)

func hasDigit(text string) bool { return strings.ContainsAny(text, digits) }

// fold keeps the letters, in lower case, and the digits.
func fold(pair string) string {
	return strings.Map(func(r rune) rune {
		if r = unicode.ToLower(r); !strings.ContainsRune(alphabet, r) {
			return -1
		}
		return r
	}, pair)
}

// Print is the sum of a random number for each letter and digit of a pair. One
// edit changes it by a known amount, so a map with one entry for each pair can
// be asked for all that look like another.
type Print uint64

var weights = func() (w [256]Print) {
	for _, c := range []byte(alphabet) {
		w[c] = Print(rand.Uint64())
	}
	return w
}()

// PrintOf returns a pair's Print.
func PrintOf(pair string) Print {
	var sum Print
	for _, c := range []byte(fold(pair)) {
		sum += weights[c]
	}
	return sum
}

// PrintsNear yields the Print of every pair that LooksLike this one, among others.
// There are at most 1,369, however long the pair is.
func PrintsNear(pair string) iter.Seq[Print] {
	return func(yield func(Print) bool) {
		whole, letters := PrintOf(pair), fold(pair)
		// The weight of a zero byte is zero: it stands for dropping or adding nothing.
		const choices = "\x00" + alphabet
		for _, dropped := range []byte(choices) {
			if dropped != 0 && strings.IndexByte(letters, dropped) < 0 {
				continue
			}
			for _, added := range []byte(choices) {
				if (added != dropped || added == 0) && !yield(whole-weights[dropped]+weights[added]) {
					return
				}
			}
		}
	}
}
