package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
)

// series holds one figure for each round.
type series []float64

// quantile returns the nearest-rank quantile.
func (s series) quantile(q float64) float64 {
	return slices.Sorted(slices.Values(s))[max(int(math.Ceil(q*float64(len(s))))-1, 0)]
}

func (s series) median() float64 { return s.quantile(0.5) }

// spread is the median, then the least and the greatest.
func (s series) spread(unit string) string {
	text := figure(s.median()) + unit
	if low, high := figure(slices.Min(s)), figure(slices.Max(s)); low != high {
		text += " (" + low + "–" + high + ")"
	}
	return text
}

// figure keeps about three digits.
func figure(v float64) string {
	switch {
	case v >= 100 || v == math.Trunc(v):
		return strconv.FormatFloat(v, 'f', 0, 64)
	case v >= 10:
		return strconv.FormatFloat(v, 'f', 1, 64)
	}
	return strconv.FormatFloat(v, 'f', 2, 64)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

type report struct {
	rows []string
	note string
}

const noTarget = -1

// compare adds a row whose ratio is taken round by round, so that a slow spell
// of the machine falls on both sides of it.
func (r *report) compare(work string, ours series, beside string, theirs series, unit string, atMost float64) {
	ratios := make(series, len(ours))
	for i := range ours {
		ratios[i] = ours[i] / theirs[i]
	}
	r.add(work, ours.spread(unit), beside+": "+theirs.spread(unit), ratios.spread("×"), verdict(ratios.median(), atMost, "×"))
}

// state adds a row for a figure that stands alone. Its target binds every round.
func (r *report) state(work string, ours series, unit string, atMost float64) {
	r.add(work, ours.spread(unit), "", "", verdict(slices.Max(ours), atMost, unit))
}

// miss adds a row for work that was not finished in time, and so has no figure.
func (r *report) miss(work, unfinished string, atMost float64, unit string) {
	r.add(work, unfinished, "", "", verdict(math.Inf(1), atMost, unit))
}

func (r *report) add(work, ours, beside, ratio, target string) {
	row := fmt.Sprintf("| %s | %s | %s | %s | %s |", work, ours, beside, ratio, target)
	progress("%s", row)
	r.rows = append(r.rows, row)
}

func verdict(got, atMost float64, unit string) string {
	switch {
	case atMost == noTarget:
		return ""
	case got <= atMost:
		return fmt.Sprintf("≤ %g%s: met", atMost, unit)
	}
	return fmt.Sprintf("≤ %g%s: **missed**", atMost, unit)
}

func (r *report) print(w io.Writer) {
	if len(r.rows) == 0 {
		return
	}
	fmt.Fprintln(w, "| Work | servicepods | Beside | Ratio | Target |\n| --- | --- | --- | --- | --- |")
	for _, row := range r.rows {
		fmt.Fprintln(w, row)
	}
	if r.note != "" {
		fmt.Fprintln(w, "\n"+r.note)
	}
}
