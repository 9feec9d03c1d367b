package launcher

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/commitgap/commitgap/live/internal/process"
)

// A class archive (class-data sharing) saves a JVM from parsing and verifying a program's classes at each start. Until the
// cache has one, the JVM lists the classes that it loads, and the archive is created from that list.
const (
	classArchiveFile = "classes.jsa"
	classListSuffix  = ".classlist"
)

// A classArchiver is a serverRuntime that runs Java programs natively.
type classArchiver interface {
	saveClassArchive(context.Context, Program) error
}

// SaveClassArchives caches the classes that a native JVM server has loaded so far, which shortens later starts. It takes
// several seconds if the cache lacks them. The server does not depend on the result.
func (s *Server) SaveClassArchives(ctx context.Context) (err error) {
	if archiver, ok := s.runtime.(classArchiver); ok && s.definition.Artifacts != nil {
		for _, program := range s.programs {
			err = errors.Join(err, archiver.saveClassArchive(ctx, program))
		}
	}
	return err
}

func (r *nativeRuntime) saveClassArchive(ctx context.Context, p Program) error {
	return r.installation.saveClassArchive(ctx, r.dir, p.Name)
}

// buildArchiveName includes the modification times, since a JVM ignores an archive of other jars or another build.
func (n *installation) buildArchiveName(programName string) string {
	inputs := []string{n.executable.Version}
	for _, path := range []string{n.executable.Path, filepath.Dir(n.classPath)} {
		if info, err := os.Stat(path); err == nil {
			inputs = append(inputs, fmt.Sprint(path, info.ModTime().Unix()))
		}
	}
	return buildEntryName(fmt.Sprintf("%s-%s-archive", programName, n.version), inputs...)
}

// buildArchivePath returns "" if there is no cache.
func (n *installation) buildArchivePath(programName string) string {
	root, err := findCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(root, n.buildArchiveName(programName), classArchiveFile)
}

// buildArchiveOptions returns the JVM options that use a program's archive, or that list its classes.
func (n *installation) buildArchiveOptions(programName string) []string {
	path := n.buildArchivePath(programName)
	if !pathExists(path) {
		return []string{"-XX:DumpLoadedClassList=" + programName + classListSuffix}
	}
	// With these options, the JVM starts without an archive that is stale or has a wrong checksum.
	return []string{"-XX:SharedArchiveFile=" + path, "-Xshare:auto", "-XX:+VerifySharedSpaces"}
}

// saveClassArchive makes one attempt for each program. workingDir is that of the program's JVM.
func (n *installation) saveClassArchive(ctx context.Context, workingDir, programName string) error {
	if _, isAttempted := n.archiveAttempts.LoadOrStore(programName, true); isAttempted {
		return nil
	}
	_, err := ensureCacheEntry(ctx, n.buildArchiveName(programName), func(string) {}, func(dir string) error {
		listFile := programName + classListSuffix
		list, err := os.ReadFile(filepath.Join(workingDir, listFile))
		if err != nil {
			return err
		}
		completeLines := list[:bytes.LastIndexByte(list, '\n')+1] // the JVM is still writing
		if err := writeFiles(dir, map[string]string{listFile: string(completeLines)}); err != nil {
			return err
		}
		options := n.buildOptions(dir, Program{Command: BuildJavaCommand(
			"-cp", n.classPath, "-Xshare:dump", "-XX:SharedClassListFile="+listFile, "-XX:SharedArchiveFile="+classArchiveFile)})
		dump, err := process.Start(options)
		if err != nil {
			return err
		}
		return process.Wait(ctx, dump)
	})
	return err
}
