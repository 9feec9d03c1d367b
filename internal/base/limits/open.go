package limits

import (
	"errors"
	"io/fs"
	"os"
)

// ErrNotRegular is the error for an input that is a directory, pipe, socket or device.
var ErrNotRegular = errors.New("not a regular file; save the content of a pipe or device to a file first")

// OpenRegular opens an input file. It refuses a pipe or device before opening it, since either can block forever or
// be endless. Every error is an [*fs.PathError].
func OpenRegular(path string) (*os.File, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "open", Path: path, Err: ErrNotRegular}
	}
	return os.Open(path)
}
