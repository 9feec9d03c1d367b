package reports

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models/files"
)

const manifestName = ".commitgap-manifest.json"

// An outputDirectory replaces or removes only the files that its manifest lists with their current digest. Witnesses
// and inputs are never in the manifest, so no later command changes them either.
type outputDirectory struct {
	*os.Root
	manifest     manifest
	inputs       map[int64][]fs.FileInfo // by size
	writeContent func(*os.File, []byte) (int, error)
}

type manifest struct {
	Format int `json:"commitgap_manifest"`
	// Files has two digests for a file while it is being replaced, so that it stays listed if the save is interrupted.
	Files map[string][]string `json:"files"`
}

// An outputFile is a file to write. Its name is slash-separated and relative to the output directory.
type outputFile struct {
	name string
	data []byte
}

// openOutputDirectory creates dir if needed, and checks that the reports can be written to it.
func openOutputDirectory(dir string, inputPaths ...string) (*outputDirectory, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("cannot create the output directory %s: %w", dir, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open the output directory: %w", err)
	}
	d := &outputDirectory{Root: root, inputs: map[int64][]fs.FileInfo{}, writeContent: (*os.File).Write}
	for _, inputPath := range inputPaths {
		if info, err := os.Stat(inputPath); err == nil {
			d.inputs[info.Size()] = append(d.inputs[info.Size()], info)
		}
	}
	if err = d.loadManifest(); err == nil {
		err = d.checkConflicts()
	}
	if err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *outputDirectory) loadManifest() error {
	info, err := d.Lstat(manifestName)
	if err != nil {
		return nil
	}
	if !info.Mode().IsRegular() || info.Size() > limits.ResultBytes {
		return d.newConflictError(manifestName)
	}
	data, err := d.ReadFile(manifestName)
	if err != nil {
		return fmt.Errorf("cannot read the output directory %s: %w", d.Name(), err)
	}
	if json.Unmarshal(data, &d.manifest) != nil || d.manifest.Format == 0 {
		return d.newConflictError(manifestName)
	}
	// Manifests of format 1 may list witnesses.
	maps.DeleteFunc(d.manifest.Files, func(name string, _ []string) bool {
		return isWitness(name) || name != resultName && d.isInput(name)
	})
	return nil
}

func (d *outputDirectory) checkConflicts() error {
	for _, report := range d.listReports() {
		if !d.isWritable(report.name) {
			return d.newConflictError(report.name)
		}
	}
	for _, name := range []string{files.WitnessDir, files.HistoryDir, files.LogDir} {
		if info, err := d.Lstat(name); err == nil && !info.IsDir() {
			return d.newConflictError(name)
		}
	}
	return nil
}

// listReports returns the reports to write: all but a result.json that is an input.
func (d *outputDirectory) listReports() []reportFormat {
	return slices.DeleteFunc(slices.Clone(reportFormats), func(r reportFormat) bool { return r.name == resultName && d.isInput(r.name) })
}

func isWitness(name string) bool { return path.Dir(name) == files.WitnessDir }

// isInput compares file identities, so that a symbolic link or another spelling of the path makes no difference.
func (d *outputDirectory) isInput(name string) bool {
	info, err := os.Stat(d.joinPath(name))
	return err == nil && slices.ContainsFunc(d.inputs[info.Size()], func(input fs.FileInfo) bool { return os.SameFile(input, info) })
}

func (d *outputDirectory) joinPath(name string) string {
	return filepath.Join(d.Name(), filepath.FromSlash(name))
}

func (d *outputDirectory) newConflictError(name string) error {
	return fmt.Errorf("refusing to overwrite %s: its digest is not in %s; move it or choose another --out directory", d.joinPath(name), manifestName)
}

// isWritable reports whether name is unused or owned. If Lstat fails, the write fails too, with a better error.
func (d *outputDirectory) isWritable(name string) bool {
	_, err := d.Lstat(name)
	return err != nil || d.isOwned(name)
}

func (d *outputDirectory) isOwned(name string) bool {
	digests := d.manifest.Files[name]
	return len(digests) > 0 && slices.Contains(digests, d.hashFile(name, limits.HistoryBytes))
}

// hashFile returns the digest of a regular file of at most maxBytes, and otherwise "".
func (d *outputDirectory) hashFile(name string, maxBytes int64) string {
	if info, err := d.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > maxBytes {
		return ""
	}
	in, err := d.Open(name)
	if err != nil {
		return ""
	}
	defer in.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, in); err != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

func hashData(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// indexWitnesses returns the names of the existing witnesses, by digest.
func (d *outputDirectory) indexWitnesses() map[string][]string {
	index := map[string][]string{}
	names, _ := fs.Glob(d.FS(), files.WitnessDir+"/*.yaml") // the pattern is valid
	for _, name := range names {
		digest := d.hashFile(name, limits.FileBytes)
		index[digest] = append(index[digest], name)
	}
	return index
}

// replaceFiles writes outputs, whose names must be writable, and removes the other owned histories and logs.
func (d *outputDirectory) replaceFiles(outputs []outputFile) error {
	during, after := map[string][]string{}, map[string][]string{}
	maps.Copy(during, d.manifest.Files)
	if digests := d.manifest.Files[resultName]; digests != nil {
		after[resultName] = digests // it is not among outputs if it is an input
	}
	for _, file := range outputs {
		if !isWitness(file.name) {
			after[file.name] = []string{hashData(file.data)}
			during[file.name] = slices.Concat(during[file.name], after[file.name])
		}
	}
	// Stale files are removed first, to free disk space.
	for name := range d.manifest.Files {
		isAttachment := path.Dir(name) == files.HistoryDir || path.Dir(name) == files.LogDir
		if after[name] == nil && isAttachment && d.isOwned(name) {
			if err := d.Remove(name); err != nil {
				return fmt.Errorf("cannot remove the stale %s: %w", d.joinPath(name), err)
			}
		}
	}
	if err := d.writeManifest(during); err != nil {
		return err
	}
	for _, file := range outputs {
		if err := d.writeAtomically(file); err != nil {
			return err
		}
	}
	return d.writeManifest(after)
}

func (d *outputDirectory) writeManifest(outputs map[string][]string) error {
	data, err := json.MarshalIndent(manifest{Format: 1, Files: outputs}, "", " ")
	if err != nil {
		return err
	}
	return d.writeAtomically(outputFile{manifestName, data})
}

func (d *outputDirectory) writeAtomically(file outputFile) error {
	tempName, err := d.writeTempFile(file.data)
	if err == nil {
		if err = d.MkdirAll(path.Dir(file.name), 0o777); err == nil {
			err = d.Rename(tempName, file.name)
		}
		if err != nil {
			_ = d.Remove(tempName)
		}
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", d.joinPath(file.name), unwrapPathError(err))
	}
	return nil
}

func (d *outputDirectory) writeTempFile(data []byte) (string, error) {
	name := ".commitgap-" + rand.Text()
	out, err := d.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return "", err
	}
	_, err = d.writeContent(out, data)
	if err = cmp.Or(err, out.Close()); err != nil {
		_ = d.Remove(name)
	}
	return name, err
}

// unwrapPathError omits the name of a temporary file, which means nothing to a user.
func unwrapPathError(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err
	}
	return err
}
