package servicefile

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// A Body is the content of a request or a record. The zero Body is empty.
type Body struct{ root *yamlfile.Node }

// DecodeNode implements [yamlfile.NodeDecoder].
func (b *Body) DecodeNode(_ yamlfile.Decoder, n *yamlfile.Node, _ yamlfile.Location) error {
	if n.Kind != yamlfile.NullNode {
		b.root = n
	}
	return nil
}

// IsJSON reports whether the body is a mapping or a list rather than text.
func (b Body) IsJSON() bool { return b.root != nil && !b.root.IsScalar() }

// Bytes expands the body's placeholders. Text is sent verbatim. A mapping or a list is encoded as JSON, in file order,
// and a placeholder that is an entire value keeps its type.
func (b Body) Bytes(values Values) ([]byte, error) {
	if b.root == nil {
		return nil, nil
	}
	if !b.IsJSON() {
		text, err := Template(b.root.Text).Text(values)
		return []byte(text), err
	}
	w := jsonWriter{values: values}
	w.writeNode(b.root)
	return []byte(w.String()), w.err
}

// A jsonWriter encodes nodes as JSON, and records the first error.
type jsonWriter struct {
	strings.Builder
	values Values
	err    error
}

func (w *jsonWriter) writeNode(n *yamlfile.Node) {
	switch n.Kind {
	case yamlfile.NullNode:
		w.WriteString("null")
	case yamlfile.NumberNode, yamlfile.BoolNode:
		w.WriteString(strings.ToLower(n.Text))
	case yamlfile.TextNode:
		if segments, _ := Template(n.Text).parseSegments(); len(segments) == 1 && segments[0].literal == "" {
			w.writeValue(w.values.lookup(segments[0].name))
		} else {
			w.writeValue(Template(n.Text).Text(w.values))
		}
	case yamlfile.ListNode:
		w.WriteByte('[')
		for i, item := range n.Items {
			w.writeSeparator(i)
			w.writeNode(item)
		}
		w.WriteByte(']')
	case yamlfile.MappingNode:
		w.WriteByte('{')
		for i, e := range n.Entries {
			w.writeSeparator(i)
			w.writeValue(Template(e.Key).Text(w.values))
			w.WriteByte(':')
			w.writeNode(e.Value)
		}
		w.WriteByte('}')
	}
}

func (w *jsonWriter) writeSeparator(i int) {
	if i > 0 {
		w.WriteByte(',')
	}
}

func (w *jsonWriter) writeValue(value any, err error) {
	encoded, encodeErr := encodeJSON(value)
	w.WriteString(encoded)
	w.err = cmp.Or(w.err, err, encodeErr)
}

func encodeJSON(value any) (string, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

// visitTemplates calls visit for each mapping key and text value under n.
func visitTemplates(n *yamlfile.Node, visit func(t Template, line int)) {
	if n == nil {
		return
	}
	if n.Kind == yamlfile.TextNode {
		visit(Template(n.Text), n.Line)
	}
	for _, item := range n.Items {
		visitTemplates(item, visit)
	}
	for _, e := range n.Entries {
		visit(Template(e.Key), e.Line)
		visitTemplates(e.Value, visit)
	}
}
