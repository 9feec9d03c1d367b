package format_test

import (
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/base/format"
)

func TestDurationAndCount(t *testing.T) {
	for actual, expected := range map[string]string{
		format.Duration(1234567 * time.Nanosecond): "1.23ms", format.Duration(2345678 * time.Microsecond): "2.35s", format.Duration(456789 * time.Millisecond): "7m37s",
		format.Count(1, "row"): "1 row", format.Count(1_002_030, "row"): "1,002,030 rows",
	} {
		if actual != expected {
			t.Errorf("actual %q, expected %q", actual, expected)
		}
	}
}
