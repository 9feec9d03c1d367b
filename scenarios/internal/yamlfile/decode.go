// Package yamlfile decodes and validates scenario and service files, and reports each error with its file and line.
package yamlfile

import (
	"encoding"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/internal/base/enum"
)

// Format is the version of the scenario and service files that this release reads and writes.
const Format = 1

// A Decoder fills Go values from nodes by their json tags, and records the line of each path. Unlike the YAML library's
// decoder, it ignores case, preserves the order of names and suggests the closest key.
type Decoder struct{ Source }

// A NodeDecoder decodes itself.
type NodeDecoder interface {
	DecodeNode(d Decoder, n *Node, loc Location) error
}

// A Location is a value's location: its path and line in the file, and the key that error messages use for it.
type Location struct {
	path, Key string
	Line      int
}

func (loc Location) child(key string, line int) Location {
	return Location{path: KeyPath(loc.path, key), Key: key, Line: line}
}

// Decode decodes root into the struct that target points to.
func Decode(file string, root *Node, target any) (Source, error) {
	d := Decoder{Source{File: file, Lines: map[string]int{}}}
	return d.Source, d.Decode(root, target, Location{Key: "the file", Line: root.Line})
}

// CheckFormat must run before decoding, since a later format may have unknown keys.
func CheckFormat(file string, root *Node) error {
	n := root.Get("format")
	if n == nil {
		return nil
	}
	source := Source{File: file}
	switch format, err := strconv.ParseFloat(n.Text, 64); {
	case err == nil && format > Format:
		return source.ErrorAt(n.Line, "format %.20s needs a newer commitgap; this one reads format %d", n.Text, Format)
	case format != Format:
		return source.ErrorAt(n.Line, "format must be %d", Format)
	}
	return nil
}

// Decode decodes n into the value that target points to.
func (d Decoder) Decode(n *Node, target any, loc Location) error {
	d.Lines[loc.path] = loc.Line
	v := reflect.ValueOf(target).Elem()
	switch target := target.(type) {
	case NodeDecoder:
		return target.DecodeNode(d, n, loc)
	case encoding.TextUnmarshaler:
		return d.DecodeScalar(n, loc, func(text string) error { return target.UnmarshalText([]byte(text)) })
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return d.Decode(n, v.Interface(), loc)
	case reflect.Struct:
		return d.decodeStruct(n, v, loc)
	case reflect.Map:
		return d.decodeMap(n, v, loc)
	case reflect.Slice:
		return d.decodeSlice(n, v, loc)
	}
	return d.DecodeScalar(n, loc, func(text string) error { return setScalar(v, text) })
}

// DecodeScalar passes the text of n to set. It returns an error if n is not a scalar.
func (d Decoder) DecodeScalar(n *Node, loc Location, set func(string) error) error {
	switch {
	case n.Kind == NullNode:
		return d.ErrorAt(loc.Line, "%s has no value", loc.Key)
	case !n.IsScalar():
		return d.ErrorAt(loc.Line, "%s must be a single value, not a list or a mapping", loc.Key)
	}
	if err := set(n.Text); err != nil {
		return d.ErrorAt(n.Line, "%s: %w", loc.Key, err)
	}
	return nil
}

func setScalar(v reflect.Value, text string) error {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
		return nil
	case reflect.Bool:
		i, err := enum.Find("value", text, []string{"false", "true"})
		if err != nil {
			return errors.New("write true or false")
		}
		v.SetBool(i == 1)
		return nil
	}
	bits := v.Type().Bits()
	if v.CanInt() {
		bits--
	}
	number, err := strconv.ParseUint(strings.ReplaceAll(text, "_", ""), 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errors.New("the number is too large")
	case err != nil:
		return errors.New("write a non-negative integer")
	}
	v.Set(reflect.ValueOf(number).Convert(v.Type()))
	return nil
}

func (d Decoder) decodeSlice(n *Node, v reflect.Value, loc Location) error {
	if n.Kind != ListNode && n.Kind != NullNode {
		return d.ErrorAt(loc.Line, "%s must be a list: write [a, b], or start each item's line with \"- \"", loc.Key)
	}
	v.SetZero()
	v.Grow(len(n.Items))
	v.SetLen(len(n.Items))
	for i, item := range n.Items {
		loc := Location{path: ItemPath(loc.path, i), Key: "an item of " + loc.Key, Line: item.Line}
		if err := d.Decode(item, v.Index(i).Addr().Interface(), loc); err != nil {
			return err
		}
	}
	return nil
}

// DecodeEntries calls visit for each entry of a mapping, in order. Keys that are equal after normalizeKey are duplicates.
func (d Decoder) DecodeEntries(n *Node, loc Location, normalizeKey func(string) string, visit func(value *Node, loc Location) error) error {
	if n.Kind != MappingNode && n.Kind != NullNode {
		return d.ErrorAt(loc.Line, "%s must be a mapping: write key: value, with a space after the colon", loc.Key)
	}
	seen := map[string]int{}
	for _, e := range n.Entries {
		key := normalizeKey(e.Key)
		if firstLine := seen[key]; firstLine != 0 {
			return newDuplicateKeyError(d.Source, e.Key, e.Line, firstLine)
		}
		seen[key] = e.Line
		if err := visit(e.Value, loc.child(key, e.Line)); err != nil {
			return err
		}
	}
	return nil
}

func (d Decoder) decodeStruct(n *Node, v reflect.Value, loc Location) error {
	fields := reflect.VisibleFields(v.Type())
	keys := make([]string, len(fields))
	for i, field := range fields {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "-" {
			keys[i] = key
		}
	}
	return d.DecodeEntries(n, loc, strings.ToLower, func(value *Node, loc Location) error {
		i, err := enum.Find("key", loc.Key, keys)
		if err != nil {
			return d.ErrorAt(loc.Line, "%w", err)
		}
		return d.Decode(value, v.FieldByIndex(fields[i].Index).Addr().Interface(), loc)
	})
}

// decodeMap fills a map. A map of strings, such as an environment, keeps the case of its keys; the keys of any other
// map are names, and are lowercased.
func (d Decoder) decodeMap(n *Node, v reflect.Value, loc Location) error {
	normalizeKey := strings.ToLower
	if v.Type().Elem().Kind() == reflect.String {
		normalizeKey = func(key string) string { return key }
	}
	return d.DecodeEntries(n, loc, normalizeKey, func(value *Node, loc Location) error {
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		element := reflect.New(v.Type().Elem())
		err := d.Decode(value, element.Interface(), loc)
		v.SetMapIndex(reflect.ValueOf(loc.Key), element.Elem())
		return err
	})
}
