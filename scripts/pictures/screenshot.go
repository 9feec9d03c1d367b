package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"image/png"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/chromedp/chromedp"
)

// saveScreenshot saves an image of a report's first finding: its summary, steps and diagram.
func saveScreenshot(reportPath, imagePath string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	options := chromedp.DefaultExecAllocatorOptions[:]
	options = append(options, chromedp.Flag("disable-lcd-text", true)) // subpixel antialiasing would exhaust the palette
	if os.Getuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium's sandbox cannot run as root
	}
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()

	const crop = `document.styleSheets[0].insertRule("article figure ~ *, figcaption { display: none }"),
		document.querySelector("article").style.cssText = "margin: 0 -16px; padding: 16px 16px 2px", true`
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(reportPath)}
	err := chromedp.Do(ctx, chromedp.EmulateViewport(960, 1600), chromedp.Navigate(address.String()))
	if err == nil {
		_, err = chromedp.Run(ctx, chromedp.Evaluate[bool](crop))
	}
	if err != nil {
		return fmt.Errorf("opening %s in Chromium: %w", reportPath, err)
	}
	screenshot, err := chromedp.Run(ctx, chromedp.Screenshot(chromedp.CSS("article")))
	if err != nil {
		return err
	}
	if screenshot, err = reducePalette(screenshot); err != nil {
		return err
	}
	return os.WriteFile(imagePath, screenshot, 0o644)
}

// reducePalette keeps a PNG's 256 most frequent colors, which loses only the faintest antialiasing.
func reducePalette(screenshot []byte) ([]byte, error) {
	full, err := png.Decode(bytes.NewReader(screenshot))
	if err != nil {
		return nil, err
	}
	bounds, counts := full.Bounds(), map[color.Color]int{}
	for y := range bounds.Dy() {
		for x := range bounds.Dx() {
			counts[full.At(x, y)]++
		}
	}
	colors := slices.SortedFunc(maps.Keys(counts), func(a, b color.Color) int {
		if counts[a] != counts[b] {
			return counts[b] - counts[a]
		}
		return bytes.Compare(fmt.Append(nil, a), fmt.Append(nil, b)) // tie-breaker for deterministic output
	})
	paletted := image.NewPaletted(bounds, colors[:min(len(colors), 256)])
	draw.Draw(paletted, bounds, full, bounds.Min, draw.Src)
	var out bytes.Buffer
	err = (&png.Encoder{CompressionLevel: png.BestCompression}).Encode(&out, paletted)
	return out.Bytes(), err
}
