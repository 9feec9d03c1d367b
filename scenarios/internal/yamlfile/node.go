package yamlfile

import (
	"regexp"
	"strings"

	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/token"

	"github.com/commitgap/commitgap/internal/base/limits"
)

// A NodeKind is the type of a YAML value.
type NodeKind uint8

// The node kinds.
const (
	NullNode NodeKind = iota
	TextNode
	NumberNode
	BoolNode
	ListNode
	MappingNode
)

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// A Node is a YAML value with its aliases and merge keys resolved. Aliases share nodes, so nodes are immutable.
type Node struct {
	Kind    NodeKind
	Line    int
	Text    string // a scalar's source text, so that 007 and 1.10 are preserved
	Items   []*Node
	Entries []Entry
}

// An Entry is a key and its value in a mapping.
type Entry struct {
	Key   string
	Line  int
	Value *Node
}

// IsScalar reports whether n is text, a number or a boolean.
func (n *Node) IsScalar() bool { return n.Kind != NullNode && n.Kind < ListNode }

// Get returns a mapping's value for key, ignoring case, or nil.
func (n *Node) Get(key string) *Node {
	for _, e := range n.Entries {
		if strings.EqualFold(e.Key, key) {
			return e.Value
		}
	}
	return nil
}

// A nodeSize is the size of a subtree with its aliases expanded, as counted against the file limits.
type nodeSize struct{ values, bytes int }

type anchor struct {
	value *Node
	nodeSize
	height int
}

// A treeBuilder converts the YAML parser's AST to nodes.
type treeBuilder struct {
	source   Source
	anchors  map[string]anchor
	used     nodeSize
	maxDepth int
}

// build converts one value. A missing value becomes a null node at line.
func (b *treeBuilder) build(syntax ast.Node, line, depth int) (*Node, error) {
	if syntax == nil {
		return &Node{Line: line}, nil
	}
	n := &Node{Line: syntax.GetToken().Position.Line, Text: syntax.GetToken().Value}
	switch syntax := syntax.(type) {
	case *ast.AnchorNode:
		return b.buildAnchor(syntax, n.Line, depth)
	case *ast.AliasNode:
		name := syntax.Value.GetToken().Value
		target, ok := b.anchors[name]
		if !ok {
			return nil, b.source.ErrorAt(n.Line, "the alias *%.40s has no anchor before it; if it is text, put it in quotes", name)
		}
		return target.value, b.consumeBudget(target.nodeSize, depth-1+target.height, n.Line)
	case *ast.MappingNode:
		return b.buildMapping(syntax.Values, n.Line, depth)
	case *ast.MappingValueNode:
		return b.buildMapping([]*ast.MappingValueNode{syntax}, n.Line, depth)
	case *ast.SequenceNode:
		return b.buildList(syntax.Values, n.Line, depth)
	case *ast.NullNode:
		n.Line, n.Text = line, ""
	case *ast.LiteralNode:
		n.Kind, n.Text = TextNode, syntax.Value.Value
	case *ast.BoolNode:
		n.Kind = BoolNode
	default:
		n.Kind = TextNode
		isQuoted := syntax.GetToken().Indicator == token.QuotedScalarIndicator
		if !isQuoted && jsonNumber.MatchString(n.Text) {
			n.Kind = NumberNode
		}
	}
	return n, b.consumeBudget(nodeSize{values: 1, bytes: len(n.Text)}, depth-1, n.Line)
}

func (b *treeBuilder) consumeBudget(size nodeSize, depth, line int) error {
	b.used.values += size.values
	b.used.bytes += size.bytes
	b.maxDepth = max(b.maxDepth, depth)
	switch {
	case depth > limits.Nesting:
		return newNestingError(b.source, line)
	case b.used.values > limits.Values:
		return newValueCountError(b.source, line)
	case b.used.bytes > limits.FileBytes:
		return b.source.ErrorAt(line, "the file is larger than the limit of %d bytes, with its aliases expanded", limits.FileBytes)
	}
	return nil
}

func (b *treeBuilder) buildAnchor(syntax *ast.AnchorNode, line, depth int) (*Node, error) {
	before, outerMaxDepth := b.used, b.maxDepth
	b.maxDepth = depth - 1
	value, err := b.build(syntax.Value, line, depth)
	size := nodeSize{values: b.used.values - before.values, bytes: b.used.bytes - before.bytes}
	b.anchors[syntax.Name.GetToken().Value] = anchor{value: value, nodeSize: size, height: b.maxDepth - (depth - 1)}
	b.maxDepth = max(b.maxDepth, outerMaxDepth)
	return value, err
}

func (b *treeBuilder) buildList(values []ast.Node, line, depth int) (*Node, error) {
	if err := b.consumeBudget(nodeSize{values: 1}, depth, line); err != nil {
		return nil, err
	}
	n := &Node{Kind: ListNode, Line: line}
	for _, value := range values {
		item, err := b.build(value, line, depth+1)
		if err != nil {
			return nil, err
		}
		n.Items = append(n.Items, item)
	}
	return n, nil
}

func (b *treeBuilder) buildMapping(pairs []*ast.MappingValueNode, line, depth int) (*Node, error) {
	if err := b.consumeBudget(nodeSize{values: 1}, depth, line); err != nil {
		return nil, err
	}
	n := &Node{Kind: MappingNode, Line: line}
	seen := map[string]int{}
	var merged []*Node
	for _, pair := range pairs {
		key, err := b.build(pair.Key, line, depth+1)
		if err != nil {
			return nil, err
		}
		if !key.IsScalar() {
			return nil, b.source.ErrorAt(key.Line, "a key must be text; put it in quotes")
		}
		if firstLine := seen[key.Text]; firstLine != 0 {
			return nil, newDuplicateKeyError(b.source, key.Text, key.Line, firstLine)
		}
		seen[key.Text] = key.Line
		value, err := b.build(pair.Value, key.Line, depth+1)
		switch {
		case err != nil:
			return nil, err
		case !pair.Key.IsMergeKey():
			n.Entries = append(n.Entries, Entry{Key: key.Text, Line: key.Line, Value: value})
		case value.Kind == ListNode:
			merged = value.Items
		default:
			merged = []*Node{value}
		}
	}
	for _, from := range merged {
		if from.Kind != MappingNode {
			return nil, b.source.ErrorAt(from.Line, "<< merges only mappings")
		}
		for _, e := range from.Entries {
			if seen[e.Key] == 0 {
				seen[e.Key] = e.Line
				n.Entries = append(n.Entries, e)
			}
		}
	}
	return n, nil
}

func newDuplicateKeyError(source Source, key string, line, firstLine int) error {
	return source.ErrorAt(line, "duplicate key %q; it is also on line %d", key, firstLine)
}
