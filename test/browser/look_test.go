//go:build browser

package browser

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"servicepods.io/servicepods/test/placeholder"
)

var (
	screenshots   = flag.String("screenshots", "", "a folder in which to keep a picture of each look")
	updatePicture = flag.Bool("update-picture", false, "make docs/waiting-page.png again")
)

// leastContrast gives the least contrast of any text with what is behind it, as WCAG defines that.
const leastContrast = `{
	const luminance = color => color.match(/[\d.]+/g).slice(0, 3)
		.map(c => c / 255).map(c => c <= .04045 ? c / 12.92 : ((c + .055) / 1.055) ** 2.4)
		.reduce((sum, c, i) => sum + c * [.2126, .7152, .0722][i], .05);
	const behind = e => {
		const color = getComputedStyle(e).backgroundColor;
		return color == "rgba(0, 0, 0, 0)" ? behind(e.parentElement) : color;
	};
	Math.min(...[...document.querySelectorAll("main *")].map(e => {
		const ratio = luminance(getComputedStyle(e).color) / luminance(behind(e));
		return Math.max(ratio, 1 / ratio);
	}))
}`

func TestLooks(t *testing.T) {
	usual, longest := placeholder.Start(t, "shop/checkout"), placeholder.Start(t, strings.Repeat("n", 63)+"/"+strings.Repeat("w", 63))
	usual.SetReason("ImagePullFailed")
	longest.SetReason(strings.Repeat("W", 40))
	b := newTab(t)
	for _, look := range []struct {
		name, scheme  string
		width, height int64
		of            *placeholder.Placeholder
	}{
		{"desktop", "light", 680, 470, usual},
		{"desktop-dark", "dark", 1280, 720, usual},
		{"phone", "light", 360, 640, usual},
		{"phone-dark", "dark", 360, 640, usual},
		{"phone-longest-names", "dark", 320, 568, longest},
	} {
		_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
			{Name: "prefers-color-scheme", Value: look.scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
		}})
		must(t, err)
		b.do(chromedp.EmulateViewport(look.width, look.height, chromedp.EmulateMobile), chromedp.Navigate("http://"+look.of.Address))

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
			b.screenshot(filepath.Join(*screenshots, look.name+".png"))
		}
		if *updatePicture && look.name == "desktop" {
			b.screenshot("../../docs/waiting-page.png")
		}
	}
}

func (b tab) screenshot(path string) {
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(path, picture, 0o644))
}
