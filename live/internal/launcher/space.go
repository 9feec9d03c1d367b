package launcher

import (
	"fmt"
	"os"
	"syscall"
)

// minFreeBytes is enough for a few servers' data, or for one download.
const minFreeBytes = 512 << 20

// diskUsage is in bytes. Blocks reserved for root count as neither used nor available.
type diskUsage struct{ used, available uint64 }

func checkTempSpace(maxPercent uint64) Prerequisite {
	result := Prerequisite{Name: "Temporary space", Found: true, Path: os.TempDir()}
	if err := checkSpace(os.TempDir(), maxPercent); err != nil {
		result.Found, result.Problem, result.Remedy = false, err.Error(), "Free some space, or set TMPDIR to a directory on another disk."
	}
	return result
}

func checkSpace(dir string, maxPercent uint64) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	blockSize := uint64(stat.Bsize)
	if err := (diskUsage{used: (stat.Blocks - stat.Bfree) * blockSize, available: stat.Bavail * blockSize}).check(maxPercent); err != nil {
		return fmt.Errorf("the disk of %s %w", dir, err)
	}
	return nil
}

func (d diskUsage) check(maxPercent uint64) error {
	if d.available < minFreeBytes {
		return fmt.Errorf("is full: %d MiB are free, and %d are needed", d.available>>20, minFreeBytes>>20)
	}
	if size := d.used + d.available; maxPercent != 0 && d.used*100 > size*maxPercent {
		return fmt.Errorf("is %d%% full, and this server refuses writes above %d%%", (d.used*100+size-1)/size, maxPercent)
	}
	return nil
}
