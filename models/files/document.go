// Package files reads, validates and writes history and result files.
package files

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
)

// A document is a JSON file that is decoded one field or list item at a time, so that errors have line numbers.
type document struct {
	path, fileType string
	data           []byte
	decoder        *json.Decoder
	fieldOffsets   map[string]int64   // the byte offset of each field
	itemOffsets    map[string][]int64 // the byte offset of each item, by list field
}

// A fieldError is a validation error in a field, or in one of its items.
type fieldError struct {
	field string
	item  int // -1 for the field itself
	error
}

func newFieldError(field string, item int, format string, args ...any) *fieldError {
	return &fieldError{field, item, fmt.Errorf(format, args...)}
}

// readBounded passes at most limit+1 bytes of file to read, and refuses a file that exceeds limit.
func readBounded(file *os.File, limit int64, read func(io.Reader) ([]byte, error)) ([]byte, error) {
	tooLarge := fmt.Errorf("%s: larger than the limit of %d MiB", file.Name(), limit>>20)
	if info, err := file.Stat(); err == nil && info.Size() > limit {
		return nil, tooLarge
	}
	data, err := read(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, tooLarge
	}
	return data, err
}

func readFile(path string, limit int64) ([]byte, error) {
	file, err := limits.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file, limit, readJSONText)
}

// readJSONText stops after the first block of input that cannot be a JSON object: one that begins otherwise, or that
// has a NUL byte. The decoder then reports the error without a huge file of another type being held in memory.
func readJSONText(input io.Reader) ([]byte, error) {
	const blockBytes = 64 << 10
	reader := bufio.NewReaderSize(input, blockBytes)
	block, _ := reader.Peek(blockBytes) // ReadAll repeats an error
	start := bytes.TrimLeft(block, "\uFEFF \t\r\n")
	if len(start) > 0 && start[0] != '{' || bytes.IndexByte(block, 0) >= 0 {
		return block, nil
	}
	return io.ReadAll(reader)
}

func newDocument(path, fileType string, data []byte) *document {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	return &document{
		path: path, fileType: fileType, data: data, decoder: json.NewDecoder(bytes.NewReader(data)),
		fieldOffsets: map[string]int64{}, itemOffsets: map[string][]int64{},
	}
}

// decode decodes the document into target. format points to its format field, lists has the decoders of its list
// fields, and required names the mandatory fields.
func (d *document) decode(target any, format *int, lists map[string]func(field string) error, required ...string) error {
	if token, err := d.decoder.Token(); err != nil || token != json.Delim('{') {
		return d.errorAt(0, fmt.Errorf("not a commitgap %s: it does not begin as a JSON object", d.fileType))
	}
	for d.decoder.More() {
		start := d.decoder.InputOffset()
		token, err := d.decoder.Token()
		if err != nil {
			return d.errorAt(start, err)
		}
		field, _ := token.(string)
		if _, repeated := d.fieldOffsets[field]; repeated {
			return d.errorAt(start, fmt.Errorf("%.40q appears twice", field))
		}
		d.fieldOffsets[field] = start
		if list := lists[field]; list != nil {
			err = list(field)
		} else {
			err = d.decodeField(field, target)
		}
		if err != nil {
			return err
		}
		if *format > models.Format {
			return d.errorAt(start, fmt.Errorf("this %s has format %d, from a later commitgap; this one reads format %d", d.fileType, *format, models.Format))
		}
	}
	if _, err := d.decoder.Token(); err != nil {
		return d.errorAt(d.decoder.InputOffset(), err)
	}
	end := d.decoder.InputOffset()
	if _, err := d.decoder.Token(); !errors.Is(err, io.EOF) {
		return d.errorAt(end, fmt.Errorf("there is more text after the %s", d.fileType))
	}
	for _, field := range required {
		if _, present := d.fieldOffsets[field]; !present {
			return d.errorAt(0, fmt.Errorf("not a commitgap %s: it has no %q", d.fileType, field))
		}
	}
	if *format != models.Format {
		return d.errorAt(d.fieldOffsets["format"], fmt.Errorf("not a commitgap %s: it lacks \"format\": %d", d.fileType, models.Format))
	}
	return nil
}

func (d *document) decodeField(name string, target any) error {
	var value json.RawMessage
	err := d.decoder.Decode(&value)
	if err == nil {
		object, _ := json.Marshal(map[string]json.RawMessage{name: value}) // the value is known to be valid
		err = json.Unmarshal(object, target)
	}
	if err != nil {
		return d.errorAt(d.fieldOffsets[name], err)
	}
	return nil
}

// newListDecoder returns a function that decodes a list of at most maxCount items into target.
func newListDecoder[T any](d *document, target *[]T, maxCount int) func(string) error {
	return func(field string) error {
		token, err := d.decoder.Token()
		if err == nil && token == nil {
			return nil
		}
		if err == nil && token != json.Delim('[') {
			err = fmt.Errorf("not a commitgap %s: %q is not a list", d.fileType, field)
		}
		start := d.fieldOffsets[field]
		if position := findExcessItem(d.data, int(d.decoder.InputOffset()), maxCount); err == nil && position >= 0 {
			return d.errorAt(int64(position), fmt.Errorf("more than the limit of %s %s", format.Int(maxCount), field))
		}
		var starts []int64
		for err == nil && d.decoder.More() {
			start = d.decoder.InputOffset()
			var item T
			err = d.decoder.Decode(&item)
			*target = append(*target, item)
			starts = append(starts, start)
		}
		if err == nil {
			start = d.decoder.InputOffset()
			_, err = d.decoder.Token()
		}
		if err != nil {
			return d.errorAt(start, err)
		}
		d.itemOffsets[field] = starts
		return nil
	}
}

// findExcessItem returns the offset of the comma after item maxCount of the list that opens before from, or -1. It only
// counts commas, so that an oversized list is rejected without being decoded.
func findExcessItem(data []byte, from, maxCount int) int {
	depth, quoted := 0, false
	for i := from; i < len(data) && depth >= 0; i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		case c == ',' && depth == 0:
			maxCount--
			if maxCount == 0 {
				return i
			}
		}
	}
	return -1
}

func (d *document) locateError(f *fieldError) error {
	if starts := d.itemOffsets[f.field]; f.item >= 0 && f.item < len(starts) {
		return d.errorAt(starts[f.item], f.error)
	}
	return d.errorAt(d.fieldOffsets[f.field], f.error)
}

// errorAt prefixes err with the path and the line number of the token at offset.
func (d *document) errorAt(offset int64, err error) error {
	position := len(d.data) - len(bytes.TrimLeft(d.data[offset:], ", \t\r\n"))
	var syntax *json.SyntaxError
	var mismatch *json.UnmarshalTypeError
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		position, err = len(bytes.TrimRight(d.data, " \t\r\n")), fmt.Errorf("the %s is truncated", d.fileType)
	case errors.As(err, &syntax):
		// After Decoder.Token, a SyntaxError has a wrong offset, so parse the whole text again.
		if errors.As(json.Unmarshal(d.data, new(struct{})), &syntax) {
			position, err = max(int(syntax.Offset)-1, 0), syntax
		}
	case errors.As(err, &mismatch):
		err = fmt.Errorf("not a commitgap %s: %q has an invalid value: %.40s", d.fileType, mismatch.Field, mismatch.Value)
	}
	return fmt.Errorf("%s:%d: %w", d.path, 1+bytes.Count(d.data[:position], []byte("\n")), err)
}
