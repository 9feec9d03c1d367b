package yamlfile

import (
	"errors"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/lexer"
	"github.com/goccy/go-yaml/parser"
	"github.com/goccy/go-yaml/token"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/commitgap/commitgap/internal/base/limits"
)

// ReadFile reads at most one byte more than limits.FileBytes, so that DecodeText can reject a larger file.
func ReadFile(path string) ([]byte, error) {
	file, err := limits.OpenRegular(path)
	if err != nil {
		return nil, NewFileError(path, err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limits.FileBytes+1))
	if err != nil {
		return nil, NewFileError(path, err)
	}
	return data, nil
}

// NewFileError converts an I/O error for path to an [*InputError].
func NewFileError(path string, err error) error {
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return &InputError{File: path, Err: err}
}

var (
	lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	blankLine  = regexp.MustCompile(`(?m)^[ \t]+$`) // the parser treats a tab there as indentation
)

// DecodeText returns a file's content as UTF-8, with no BOM and with plain line feeds.
func DecodeText(source Source, data []byte) (string, error) {
	if len(data) > limits.FileBytes {
		return "", source.ErrorAt(0, "the file is larger than the limit of %d bytes", limits.FileBytes)
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil || strings.ContainsRune(string(data), 0) {
		return "", source.ErrorAt(0, "the file is not text; save it as UTF-8")
	}
	return lineBreaks.Replace(string(data)), nil
}

// ParseDocuments returns the YAML documents of a file, except empty ones. There is at least one.
func ParseDocuments(name string, data []byte) ([]*Node, error) {
	source := Source{File: name}
	text, err := DecodeText(source, data)
	if err != nil {
		return nil, err
	}
	tokens := dropIgnoredTokens(lexer.Tokenize(blankLine.ReplaceAllString(text, "") + "\n"))
	if err := checkTokenLimits(source, tokens); err != nil {
		return nil, err
	}
	if err := checkNoBreakSpaces(source, tokens); err != nil {
		return nil, err
	}
	file, err := parser.Parse(tokens, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		return nil, newSyntaxError(source, err)
	}
	var documents []*Node
	tree := treeBuilder{source: source, anchors: map[string]anchor{}}
	for _, document := range file.Docs {
		if document.Body == nil || document.Body.Type() == ast.DirectiveType {
			continue
		}
		root, err := tree.build(document.Body, 1, 1)
		if err != nil {
			return nil, err
		}
		documents = append(documents, root)
	}
	if len(documents) == 0 {
		return nil, source.ErrorAt(1, "the file is empty, or has only comments")
	}
	return documents, nil
}

// dropIgnoredTokens drops comments, and the "---" of empty documents, at which the parser would ignore the rest of the file.
func dropIgnoredTokens(tokens token.Tokens) token.Tokens {
	kept := tokens[:0]
	for _, t := range tokens {
		repeated := t.Type == token.DocumentHeaderType && len(kept) > 0 && kept[len(kept)-1].Type == t.Type
		if t.Type != token.CommentType && !repeated {
			kept = append(kept, t)
		}
	}
	return kept
}

// checkTokenLimits rejects input that would make the parser slow: its time grows with the square of a mapping's keys, and its
// memory with the length of paths. It may undercount, since the limits are applied again to the tree.
func checkTokenLimits(source Source, tokens token.Tokens) error {
	const tokensPerValue = 3 // as in "{", "}" and ","
	var brackets, aliases, values int
	var indents []int // the columns of the block lists and mappings that are open
	open := func(t *token.Token) {
		if brackets == 0 {
			outer, _ := slices.BinarySearch(indents, t.Position.Column)
			indents = append(indents[:outer], t.Position.Column)
		}
	}
	for i, t := range tokens {
		line := t.Position.Line
		switch t.Type {
		case token.SequenceStartType, token.MappingStartType:
			brackets++
		case token.SequenceEndType, token.MappingEndType:
			brackets = max(brackets-1, 0)
		case token.SequenceEntryType:
			values++
			open(t)
		case token.MappingValueType:
			key := tokens[max(i-1, 0)]
			if len(key.Value) > limits.KeyBytes {
				return source.ErrorAt(line, "a key is longer than the limit of %d bytes", limits.KeyBytes)
			}
			values += 2
			open(key)
		case token.AliasType:
			aliases++
		case token.TagType, token.MappingKeyType:
			return source.ErrorAt(line, "%.40q is YAML syntax that these files do not use; if it is text, put it in quotes", t.Value)
		}
		switch {
		case brackets+len(indents) > limits.Nesting:
			return newNestingError(source, line)
		case aliases > limits.Aliases:
			return source.ErrorAt(line, "the file has more than the limit of %d aliases", limits.Aliases)
		case values > limits.Values || i > tokensPerValue*limits.Values:
			return newValueCountError(source, line)
		}
	}
	return nil
}

// noBreakSpace matches a no-break space where YAML needs an ASCII space, as in text copied from a web page.
var noBreakSpace = regexp.MustCompile(`(^-?|:)\x{a0}`)

func checkNoBreakSpaces(source Source, tokens token.Tokens) error {
	for i, t := range tokens {
		before := tokens[max(i-1, 0)].Type
		if t.Type == token.StringType && before != token.LiteralType && before != token.FoldedType && noBreakSpace.MatchString(t.Value) {
			return source.ErrorAt(t.Position.Line, "%.40q has a no-break space, which is not whitespace in YAML; use an ASCII space, or put the text in quotes", t.Value)
		}
	}
	return nil
}

func newNestingError(source Source, line int) error {
	return source.ErrorAt(line, "lists and mappings are nested deeper than the limit of %d", limits.Nesting)
}

func newValueCountError(source Source, line int) error {
	return source.ErrorAt(line, "the file has more than the limit of %d keys and values, with its aliases expanded", limits.Values)
}

func newSyntaxError(source Source, err error) error {
	syntax, ok := errors.AsType[yaml.Error](err)
	if !ok || syntax.GetToken() == nil {
		return source.ErrorAt(0, "not valid YAML: %w", err)
	}
	errorToken, message := syntax.GetToken(), syntax.GetMessage()
	switch {
	case strings.Contains(message, "tab character") || strings.Contains(message, "'\t'"):
		message = "a tab is used as indentation; use spaces"
	case errorToken.Type == token.MappingStartType && errorToken.Prev != nil && strings.HasSuffix(errorToken.Prev.Value, "$"):
		message = `inside [...] or {...}, a value with a placeholder needs quotes, as in "${id}"`
	}
	return source.ErrorAt(errorToken.Position.Line, "not valid YAML: %.200s", message)
}
