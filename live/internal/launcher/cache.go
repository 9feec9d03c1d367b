package launcher

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// findCacheDir returns the directory of the cache that commands share.
func findCacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("finding the cache directory: %w", err)
	}
	return filepath.Join(dir, "commitgap"), nil
}

// buildEntryName derives a cache entry's name from the inputs of its content.
func buildEntryName(label string, inputs ...string) string {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q", inputs))
	return fmt.Sprintf("%s-%x", label, digest[:4])
}

// ensureCached returns the path of a cache entry, and calls fill to create it if it is missing. The entry is
// renamed into place once it is complete, and a file lock blocks other commands until then.
func (l *Launcher) ensureCached(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	reportWait := func(path string) { l.reportProgress("Waiting for another commitgap, which is creating %s", path) }
	return ensureCacheEntry(ctx, name, reportWait, fill)
}

func ensureCacheEntry(ctx context.Context, name string, reportWait func(path string), fill func(dir string) error) (string, error) {
	root, err := findCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, name)
	if pathExists(path) {
		return path, nil
	}
	if err := os.MkdirAll(root, 0o755); err != nil {
		return "", fmt.Errorf("creating the cache directory: %w", err)
	}
	lock := flock.New(path + ".lock")
	defer lock.Close()
	locked, err := lock.TryLock()
	if err == nil && !locked {
		reportWait(path)
		_, err = lock.TryLockContext(ctx, 100*time.Millisecond)
	}
	if err != nil {
		return "", fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	if pathExists(path) {
		return path, nil
	}
	// A killed command may have left a partial entry, to which its Maven may still be writing.
	partialDir := path + ".partial"
	_ = os.RemoveAll(partialDir)
	defer os.RemoveAll(partialDir)
	attemptDir := filepath.Join(partialDir, rand.Text())
	if err := os.MkdirAll(attemptDir, 0o755); err != nil {
		return "", fmt.Errorf("writing to the cache: %w", err)
	}
	if err := fill(attemptDir); err != nil {
		return "", err
	}
	return path, os.Rename(attemptDir, path)
}

func pathExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
