package servicefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// A Template is text with placeholders such as ${id}. In it, $${ is a literal ${.
type Template string

// Values looks up a placeholder by name. Names are lowercase, except for the NAME in "env.NAME". A value is a string,
// or anything that encodes as JSON, in which case its text is its JSON encoding.
type Values func(name string) (value any, ok bool)

// A segment is literal text, followed by a placeholder if name is set.
type segment struct{ literal, name string }

func (t Template) parseSegments() ([]segment, error) {
	var segments []segment
	for rest := string(t); rest != ""; {
		literal, inside, hasOpening := strings.Cut(rest, "${")
		name, after, hasClosing := strings.Cut(inside, "}")
		switch {
		case !hasOpening:
			return append(segments, segment{literal: literal}), nil
		case strings.HasSuffix(literal, "$"):
			segments = append(segments, segment{literal: literal + "{"})
			rest = inside
		case !hasClosing || strings.TrimSpace(name) == "":
			return nil, errors.New("${ needs a name and a closing }; for a literal ${, write $${")
		default:
			segments = append(segments, segment{literal: literal, name: normalizePlaceholder(name)})
			rest = after
		}
	}
	return segments, nil
}

const envPrefix = "env."

func normalizePlaceholder(raw string) string {
	raw = strings.TrimSpace(raw)
	if len(raw) >= len(envPrefix) && strings.EqualFold(raw[:len(envPrefix)], envPrefix) {
		return envPrefix + raw[len(envPrefix):]
	}
	return strings.ToLower(raw)
}

func (v Values) lookup(name string) (any, error) {
	value, ok := v(name)
	if !ok {
		return nil, fmt.Errorf("${%s} has no value", name)
	}
	return value, nil
}

func (v Values) lookupText(name string) (string, error) {
	value, err := v.lookup(name)
	if text, ok := value.(string); ok || err != nil {
		return text, err
	}
	encoded, err := encodeJSON(value)
	var text string
	if strings.HasPrefix(encoded, `"`) && json.Unmarshal([]byte(encoded), &text) == nil {
		return text, nil
	}
	return encoded, err
}

// expand replaces each placeholder with escape(before, value), where before is the output so far.
func (t Template) expand(values Values, escape func(before, value string) string) (string, error) {
	segments, err := t.parseSegments()
	var text strings.Builder
	for _, part := range segments {
		text.WriteString(part.literal)
		if part.name != "" {
			value, err := values.lookupText(part.name)
			if err != nil {
				return "", err
			}
			text.WriteString(escape(text.String(), value))
		}
	}
	return text.String(), err
}

// Text substitutes the values without escaping.
func (t Template) Text(values Values) (string, error) {
	return t.expand(values, func(_, value string) string { return value })
}

// URLPath escapes each value, so that it stays within its path segment or query parameter.
func (t Template) URLPath(values Values) (string, error) {
	return t.expand(values, func(before, value string) string {
		if strings.Contains(before, "?") {
			return url.QueryEscape(value)
		}
		return url.PathEscape(value)
	})
}

// Header is like [Template.Text], but rejects a line break. Its error omits the values, which may be secrets.
func (t Template) Header(values Values) (string, error) {
	text, err := t.Text(values)
	if strings.ContainsAny(text, "\r\n\x00") {
		return "", fmt.Errorf("the header value %.80q would contain a line break or a NUL", t)
	}
	return text, err
}

// A Command is a program and its arguments. It is executed without a shell.
type Command []Template

// Argv expands each element into exactly one argument.
func (c Command) Argv(values Values) ([]string, error) {
	argv := make([]string, len(c))
	for i, arg := range c {
		var err error
		if argv[i], err = arg.Text(values); err != nil {
			return nil, err
		}
	}
	return argv, nil
}

// DecodeNode implements [yamlfile.NodeDecoder].
func (c *Command) DecodeNode(d yamlfile.Decoder, n *yamlfile.Node, loc yamlfile.Location) error {
	if n.IsScalar() {
		return d.ErrorAt(loc.Line, "%s must be a list of arguments, as in [java, -jar, app.jar], since no shell executes it", loc.Key)
	}
	return d.Decode(n, (*[]Template)(c), loc)
}
