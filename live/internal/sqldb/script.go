package sqldb

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

// downSectionPattern matches the part of a goose, sql-migrate or dbmate file that undoes the migration.
var downSectionPattern = regexp.MustCompile(`(?ims)^-- *(\+goose |\+migrate |migrate:)down\b.*?(^-- *(\+goose |\+migrate |migrate:)up\b[^\n]*|\z)`)

// A Script is a migration file, in UTF-8 with LF line endings and without down sections.
type Script struct {
	Path string
	Text []byte
}

// A ScriptError is the failure of a statement. Line is 0 if the client does not report it.
type ScriptError struct {
	Path    string
	Line    int
	Message string
}

func (e *ScriptError) Error() string {
	if e.Line == 0 {
		return e.Path + ": " + e.Message
	}
	return fmt.Sprintf("%s:%d: %s", e.Path, e.Line, e.Message)
}

// A Migrator is the product-specific part of [Session.Migrate]. Its calls do not overlap.
type Migrator interface {
	// BuildClientInput returns the standard input and the extra arguments of the database's client.
	BuildClientInput(script Script) (input []byte, arguments []string)
	// ParseError converts the standard error of a client that has failed.
	ParseError(script Script, output string) *ScriptError
	// RecordWorkaround reports whether it has found a new way for the next attempt to avoid failure.
	RecordWorkaround(script Script, failure *ScriptError) bool
	// RecreateDatabase drops all databases and accounts, then creates and selects the initial database, and creates the
	// accounts that RecordWorkaround has recorded.
	RecreateDatabase(ctx context.Context) error
	// ListPopulatedDatabases returns the databases that have a user table, or none if script cannot have switched to one.
	ListPopulatedDatabases(ctx context.Context, script Script) ([]string, error)
}

// Migrate implements [adapter.DatabaseSession.ExecScript]. If the script has created its tables in another database and
// none in the selected one, it selects that database.
func (s *Session) Migrate(ctx context.Context, migrator Migrator, path string) error {
	script, err := readScript(path)
	if err != nil {
		return err
	}
	databaseName := s.Endpoint().Database
	input, arguments := migrator.BuildClientInput(script)
	err = s.Server.RunClient(ctx, databaseName, input, arguments...)
	if clientErr, ok := errors.AsType[*launcher.ClientError](err); ok {
		return prepareRetry(ctx, migrator, script, migrator.ParseError(script, clientErr.Output))
	}
	if err != nil {
		return err
	}
	populated, err := migrator.ListPopulatedDatabases(ctx, script)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, err)
	case len(populated) == 0 || slices.Contains(populated, databaseName):
		return nil
	case len(populated) > 1:
		return fmt.Errorf("%s: it has tables in the databases %s, but ${db.name} is one database: dump only the service's", path, strings.Join(populated, ", "))
	}
	return s.SelectDatabase(populated[0])
}

// prepareRetry returns failure, joined with [adapter.ErrRepeatMigrations] if another attempt can avoid it.
func prepareRetry(ctx context.Context, migrator Migrator, script Script, failure *ScriptError) error {
	if !migrator.RecordWorkaround(script, failure) {
		return failure
	}
	if err := migrator.RecreateDatabase(ctx); err != nil {
		return fmt.Errorf("%w\nemptying the database for another attempt: %w", failure, err)
	}
	return errors.Join(failure, adapter.ErrRepeatMigrations)
}

func readScript(path string) (Script, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Script{}, err
	}
	if text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text); err != nil {
		return Script{}, fmt.Errorf("%s: %w", path, err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return Script{Path: path, Text: RemoveMatches(text, downSectionPattern)}, nil
}

// RemoveMatches removes the matches of pattern from text, except for their newlines, so that line numbers stay valid.
func RemoveMatches(text []byte, pattern *regexp.Regexp) []byte {
	newline := []byte("\n")
	return pattern.ReplaceAllFunc(text, func(match []byte) []byte { return bytes.Repeat(newline, bytes.Count(match, newline)) })
}
