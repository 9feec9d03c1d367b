package servicefile

import (
	"errors"
	"regexp"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/models"
)

// placeholderMarker replaces each placeholder while a statement is tokenized. Valid SQL contains no NUL.
const placeholderMarker = "\x00"

// compileTokenPattern matches the next token that can contain a placeholder: a comment, a string literal, a quoted
// identifier, or the marker itself. It also matches whole words, so that a $ in an identifier does not open a dollar
// quote, and a prefix such as E stays with its literal.
func compileTokenPattern(dialect models.SQLDialect) *regexp.Regexp {
	const escapedString = `'(?:[^'\\]|\\.|'')*'`
	comment := `--[^\n]*`
	if dialect.HashComments {
		comment = `(?:--[ \t]|#)[^\n]*`
	}
	literal := `[eE]` + escapedString + `|[bBnNxX]?'(?:[^']|'')*'|"[^"]*"`
	if dialect.BackslashEscapes {
		literal = `(?:[bBnNxX]|_\w+)?` + escapedString + `|"(?:[^"\\]|\\.|"")*"`
	}
	if dialect.BacktickQuotes {
		literal += "|`[^`]*`|`"
	}
	word := `\w+`
	if dialect.DollarQuotes {
		word = `\w[\w$]*|\$(?:[A-Za-z_]\w*)?\$`
	}
	return regexp.MustCompile(`(?s)` + comment + `|/\*.*?\*/|` + literal + "|" + word + `|['"\x00]`)
}

// SQL returns the statement with a bind parameter for each placeholder, and the parameters' values. A string literal
// that contains placeholders becomes one parameter. All values are strings, which the server converts like literals.
func (t Template) SQL(dialect models.SQLDialect, values Values) (query string, args []any, err error) {
	if strings.Contains(string(t), placeholderMarker) {
		return "", nil, errors.New("the SQL contains a NUL")
	}
	b := binder{dialect: dialect, tokenPattern: compileTokenPattern(dialect)}
	rest, err := t.expand(values, func(_, value string) string {
		b.values = append(b.values, value)
		return placeholderMarker
	})
	for err == nil && rest != "" {
		var token string
		if token, rest, err = b.nextToken(rest); err == nil {
			err = b.writeToken(token)
		}
	}
	if err != nil {
		return "", nil, err
	}
	return b.query.String(), b.args, nil
}

type binder struct {
	dialect      models.SQLDialect
	tokenPattern *regexp.Regexp
	values       []string // one for each remaining placeholderMarker
	query        strings.Builder
	args         []any
}

var endsInWord = regexp.MustCompile(`\w$`)

var errUnclosedQuote = errors.New("the SQL has a quote that is never closed")

// nextToken copies text up to the next token into b.query, and returns that token and the rest.
func (b *binder) nextToken(text string) (token, rest string, err error) {
	match := b.tokenPattern.FindStringIndex(text)
	if match == nil {
		return text, "", nil
	}
	b.query.WriteString(text[:match[0]])
	token, rest = text[match[0]:match[1]], text[match[1]:]
	switch {
	case token == "'" || token == `"` || token == "`":
		return "", "", errUnclosedQuote
	case token[0] == '$':
		inside, after, closed := strings.Cut(rest, token)
		if !closed {
			return "", "", errUnclosedQuote
		}
		return token + inside + token, after, nil
	}
	return token, rest, nil
}

func (b *binder) writeToken(token string) error {
	switch markerCount := strings.Count(token, placeholderMarker); {
	case markerCount == 0:
		b.query.WriteString(token)
	case token == placeholderMarker:
		b.bindParameter([]string{"", ""})
	case token[0] == '\'' || b.dialect.BacktickQuotes && token[0] == '"':
		b.bindParameter(b.unquote(token))
	case strings.Contains("-/#", token[:1]): // a comment
		b.values = b.values[markerCount:]
		b.query.WriteByte(' ')
	default:
		return errors.New("in SQL, a placeholder must be unquoted or inside plain '...' quotes; it cannot be in an identifier or in other quotes")
	}
	return nil
}

// backslashEscapes lists the escape sequences that do not evaluate to the character after the backslash.
var backslashEscapes = map[byte]string{'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '0': "\x00", '%': `\%`, '_': `\_`}

// unquote unescapes a string literal, and splits it at each placeholderMarker.
func (b *binder) unquote(token string) []string {
	parts := strings.Split(token[1:len(token)-1], placeholderMarker)
	for i, part := range parts {
		var text strings.Builder
		for j := 0; j < len(part); j++ {
			escape := b.dialect.BackslashEscapes && part[j] == '\\'
			if (escape || part[j] == token[0]) && j+1 < len(part) {
				j++
				if unescaped, ok := backslashEscapes[part[j]]; ok {
					text.WriteString(unescaped)
					continue
				}
			}
			text.WriteByte(part[j])
		}
		parts[i] = text.String()
	}
	return parts
}

// bindParameter adds one parameter: parts joined by the next values.
func (b *binder) bindParameter(parts []string) {
	var arg strings.Builder
	for i, part := range parts {
		if i > 0 {
			arg.WriteString(b.values[0])
			b.values = b.values[1:]
		}
		arg.WriteString(part)
	}
	b.args = append(b.args, arg.String())
	if query := b.query.String(); endsInWord.MatchString(query[max(len(query)-1, 0):]) {
		b.query.WriteByte(' ') // LIKE$1 would be one identifier
	}
	if b.dialect.NumberedParameters {
		b.query.WriteString("$" + strconv.Itoa(len(b.args)))
	} else {
		b.query.WriteByte('?')
	}
}
