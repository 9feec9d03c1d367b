// Package format formats durations and counts the same way in every report.
package format

import (
	"strconv"
	"time"
)

// Duration formats d with three significant digits.
func Duration(d time.Duration) string {
	unit := time.Microsecond
	for d/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}

// Count formats a count with its noun: "1 row", "2 rows", "12,000 rows".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Int(n) + " " + noun + "s"
}

// Int formats n with thousands separators.
func Int(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return Int(n/1000) + "," + strconv.Itoa(1000 + n%1000)[1:]
}
