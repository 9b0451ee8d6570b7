//go:build browser

package browser

import (
	"flag"
	"path/filepath"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/placeholder"
)

var screenshots = flag.String("screenshots", "", "a folder in which to keep a picture of each look")

// leastContrast gives the least contrast of any text with what is behind it, as WCAG defines that.
const leastContrast = `{
	const luminance = color => color.match(/[\d.]+/g).slice(0, 3)
		.map(c => c / 255).map(c => c <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4)
		.reduce((sum, c, i) => sum + c * [.2126, .7152, .0722][i], .05);
	const behind = e => {
		const color = getComputedStyle(e).backgroundColor;
		return color == "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : color;
	};
	Math.min(...[...document.querySelectorAll("main :not(progress)")].map(e => {
		const ratio = luminance(getComputedStyle(e).color) / luminance(behind(e));
		return Math.max(ratio, 1 / ratio);
	}))
}`

func TestLooks(t *testing.T) {
	t.Parallel()
	usual, longest := placeholder.Start(t, "shop/checkout"), placeholder.Start(t, strings.Repeat("n", 63)+"/"+strings.Repeat("w", 63))
	usual.SetReason("ImagePullFailed")
	longest.SetReason(strings.Repeat("W", 40))
	waking := placeholder.StartHolder(t, "checkout")
	setProgress(waking, "ScaledToZero", 3, 5)
	b := NewTab(t)
	for _, look := range []struct {
		name, scheme  string
		width, height int64
		address       string
		posts         bool
	}{
		{"desktop", "light", 680, 470, usual.Address, false},
		{"desktop-dark", "dark", 1280, 720, usual.Address, false},
		{"phone", "light", 360, 640, usual.Address, false},
		{"phone-longest-names", "dark", 320, 568, longest.Address, false},
		{"phone-form", "light", 360, 640, usual.Address, true},
		{"phone-form-dark", "dark", 360, 640, usual.Address, true},
		{"waking", "light", 680, 470, waking.Address, false},
		{"waking-phone-dark", "dark", 360, 640, waking.Address, false},
	} {
		b.Resemble(look.width, look.height, look.scheme)
		b.Open("http://" + look.address)
		if look.posts {
			b.submitForm()
			evaluate[bool](b, `document.getElementById("offer").hidden = false`)
		}

		if width := evaluate[int64](b, "document.documentElement.scrollWidth"); width > look.width {
			t.Errorf("%s: the page is %d wide, on a screen of %d", look.name, width, look.width)
		}
		if dark := evaluate[bool](b, `getComputedStyle(document.body).color.match(/\d+/) > 128`); dark != (look.scheme == "dark") {
			t.Errorf("%s: the page is not %s", look.name, look.scheme)
		}
		if contrast := evaluate[float64](b, leastContrast); contrast < 4.5 {
			t.Errorf("%s: some text has a contrast of %.1f, want 4.5", look.name, contrast)
		}
		if *screenshots != "" {
			b.Screenshot(filepath.Join(*screenshots, look.name+".png"))
		}
	}
}
