package labelset

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLooksLike(t *testing.T) {
	for _, tc := range []struct {
		a, b Set
		want bool
	}{
		{"app=web", "app=wbe", true},
		{"app=web", "app=wev", true},
		{"app=web", "app=webb", true},
		{"app=web", "app=we", true},
		{"app=web", "app=Web", true},
		{"app=web", "app=web2", true},
		{"app=web", "ap=web", true},
		{"app=db", "ap=db", true},
		{"app=my-shop", "app=my_shop", true},
		{"app=my-shop", "app=myshop", true},
		{"app=web-1", "app=wbe-1", true},
		{"app=web", "app=web", false},
		{"app=web", "app=api", false},
		{"app=web", "app=bew", false},
		{"app=web", "app=webapp", false},
		{"app=a", "app=b", false},
		{"app=web-1", "app=web-2", false},
		{"app=web-1", "app=web-11", false},
		{"app=web-12", "app=web-21", false},
	} {
		if LooksLike(string(tc.a), string(tc.b)) != tc.want || LooksLike(string(tc.b), string(tc.a)) != tc.want {
			t.Errorf("%s and %s: want %t both ways", tc.a, tc.b, tc.want)
		}
	}
}

func TestPrintsFindEveryLookAlike(t *testing.T) {
	dice, alike := rand.New(rand.NewPCG(1, 1)), 0
	pair := func() string {
		text := []byte("k=")
		for range 2 + dice.IntN(3) {
			text = append(text, "abA-1"[dice.IntN(5)])
		}
		return string(text)
	}
	for range 5000 {
		if a, b := pair(), pair(); LooksLike(a, b) {
			alike++
			if !slices.Contains(slices.Collect(PrintsNear(a)), PrintOf(b)) {
				t.Fatalf("%s looks like %s, and its print is not near", b, a)
			}
		}
	}
	if alike < 100 {
		t.Errorf("only %d pairs looked alike", alike)
	}
}
