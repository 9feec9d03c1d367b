package launcher

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/commitgap/commitgap/live/internal/process"
)

// A tempRoot is the temporary directory that holds the directories of a launcher's native servers.
type tempRoot struct {
	dir    string
	remove func() error
	// nobody is set when the launcher runs as root, which databases must not.
	nobody *syscall.Credential
}

func newTempRoot() (*tempRoot, error) {
	dir, remove, err := process.TempDir()
	if err != nil {
		return nil, err
	}
	s := &tempRoot{dir: dir, remove: remove}
	if os.Geteuid() == 0 {
		if s.nobody, err = lookUpNobody(); err == nil {
			err = os.Chmod(dir, 0o711)
		}
	}
	if err != nil {
		return nil, errors.Join(err, remove())
	}
	return s, nil
}

func lookUpNobody() (*syscall.Credential, error) {
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return nil, fmt.Errorf("as root, databases run as the user nobody: %w", err)
	}
	// The ids are -2 on macOS, which the conversion below wraps as the system does.
	uid, uidErr := strconv.ParseInt(nobody.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(nobody.Gid, 10, 64)
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func writeFiles(dir string, files map[string]string) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return err
		}
	}
	return nil
}

// copyData copies a server's data directory into another server's directory, or the cache's.
func copyData(sourceDir, targetDir string) error {
	dataDir := filepath.Join(targetDir, DataDir)
	if err := os.CopyFS(dataDir, os.DirFS(filepath.Join(sourceDir, DataDir))); err != nil {
		return err
	}
	return os.Chmod(dataDir, 0o700) // a server may refuse a data directory that others can read
}

// chownTree changes the owner of dir last, so that the new owner cannot modify the tree during the walk.
func chownTree(dir string, owner *syscall.Credential) error {
	chown := func(path string) error { return os.Lchown(path, int(owner.Uid), int(owner.Gid)) }
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		return chown(path)
	})
	if err != nil {
		return err
	}
	return chown(dir)
}
