//go:build browser

// Package browser drives Chromium. Its tests open the waiting page of the real
// binary on loopback, directly and through Traefik.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"servicepods.io/servicepods/test/kit"
)

// Tab is the one tab of a browser of its own.
type Tab struct {
	t   *testing.T
	ctx context.Context
}

// NewTab resolves no name, except by rules such as "MAP web.test 127.0.0.1".
func NewTab(t *testing.T, rules ...string) Tab {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; on Debian, .ci/install-chromium installs it", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", strings.Join(append(rules, "MAP * ~NOTFOUND", "EXCLUDE 127.*"), ", ")),
		chromedp.WSURLReadTimeout(2*time.Minute))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium refuses to start as root with one.
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return Tab{t, ctx}
}

// Open loads a page.
func (b Tab) Open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// Resemble gives the tab a screen, and the colour scheme "light" or "dark".
func (b Tab) Resemble(width, height int64, scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
	must(b.t, err)
	b.do(chromedp.EmulateViewport(width, height, chromedp.EmulateMobile))
}

func (b Tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// AwaitText waits until the visitor can read all these, through any reload.
func (b Tab) AwaitText(parts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("%q", parts), func(text string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// AwaitExactly is AwaitText for all of the page's text.
func (b Tab) AwaitExactly(want string) {
	b.t.Helper()
	b.await(want, func(text string) bool { return strings.TrimSpace(text) == want })
}

func (b Tab) await(what string, isRight func(text string) bool) {
	b.t.Helper()
	kit.Eventually(b.t, "the page to show "+what, func() error {
		text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
		if err == nil && !isRight(text) {
			err = fmt.Errorf("it shows %q", text)
		}
		return err
	})
}

// Screenshot writes a PNG of the whole page.
func (b Tab) Screenshot(path string) {
	picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	must(b.t, err)
	must(b.t, os.WriteFile(path, picture, 0o644))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
