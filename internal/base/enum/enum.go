// Package enum parses a name from a list of valid names, and suggests the closest match for an unknown one.
package enum

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxNameLength bounds the text that is compared and quoted, since a file may hold anything.
const maxNameLength = 80

// Find returns the index of text in valid, ignoring letter case. Empty entries never match.
// The error names the category ("step", "key") and the closest valid name.
func Find(category, text string, valid []string) (int, error) {
	i := slices.IndexFunc(valid, func(name string) bool { return name != "" && strings.EqualFold(name, text) })
	if i >= 0 {
		return i, nil
	}
	text = text[:min(len(text), maxNameLength)]
	closest, minDistance := "", 0
	for _, name := range valid {
		distance := levenshtein.ComputeDistance(strings.ToLower(text), strings.ToLower(name))
		if name != "" && (closest == "" || distance < minDistance) {
			closest, minDistance = name, distance
		}
	}
	if closest == "" {
		return 0, fmt.Errorf("unknown %s %q", category, text)
	}
	return 0, fmt.Errorf("unknown %s %q; did you mean %q?", category, text, closest)
}

// Enum names the values of an integer type: value i is Names[i].
type Enum[T ~uint8] struct {
	What  string
	Names []string
}

// Name returns the name of v.
func (e Enum[T]) Name(v T) string {
	if int(v) < len(e.Names) {
		return e.Names[v]
	}
	return fmt.Sprintf("%s %d", e.What, uint8(v))
}

// Parse sets v to the value that text names.
func (e Enum[T]) Parse(v *T, text []byte) error {
	i, err := Find(e.What, string(text), e.Names)
	*v = T(i)
	return err
}
