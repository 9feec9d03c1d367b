// Package launcher starts, crashes and stops servers on loopback ports. It runs a [Definition] natively or in Docker,
// and has no product-specific code.
package launcher

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/commitgap/commitgap/internal/base/enum"
)

// Mode selects how servers are run.
type Mode uint8

// The modes. Auto selects Native for a server whose prerequisites are installed, and Docker otherwise.
const (
	Auto Mode = iota
	Native
	Docker
)

var modes = enum.Enum[Mode]{What: "way to run servers", Names: []string{"auto", "native", "docker"}}

// String returns the value of --servers.
func (m Mode) String() string { return modes.Name(m) }

// UnmarshalText parses the value of --servers.
func (m *Mode) UnmarshalText(text []byte) error { return modes.Parse(m, text) }

// Options configure a Launcher. The zero value is the default.
type Options struct {
	Mode Mode
	// Durable makes the databases flush each commit to disk. Brokers keep their default flush policy either way.
	Durable bool
	// Overrides maps a definition's Name to another version or image; see ParseOverrides.
	Overrides map[string]string
	// Progress, if set, receives one line for each slow operation and for each mode that Auto selects.
	Progress func(string)
}

var (
	versionPattern = regexp.MustCompile(`^\d+(\.\d+)*(-\w[\w.-]*)?$`)
	imagePattern   = regexp.MustCompile(`^[a-z0-9][\w.:/@-]*$`)
)

// ParseOverrides parses the values of --server, each NAME=VERSION or NAME=IMAGE, where NAME is that of a definition.
func ParseOverrides(values []string, definitions ...*Definition) (map[string]string, error) {
	var names []string
	for _, definition := range definitions {
		names = append(names, definition.Name)
	}
	overrides := map[string]string{}
	for _, value := range values {
		name, override, _ := strings.Cut(value, "=")
		index, err := enum.Find("server", name, names)
		if err != nil {
			return nil, err
		}
		if !imagePattern.MatchString(override) {
			return nil, fmt.Errorf("%q names no version or image; for example, write %s=%s", value, names[index], definitions[index].Version)
		}
		overrides[names[index]] = override
	}
	return overrides, nil
}

// findOverride returns the version or the image that the user chose; at most one is set.
func (o Options) findOverride(definition *Definition) (version, image string) {
	override := o.Overrides[definition.Name]
	if versionPattern.MatchString(override) {
		return override, ""
	}
	return "", override
}

// ResolveImage returns the Docker image of definition, and its version unless the user chose the image.
func (o Options) ResolveImage(definition *Definition) (image, version string) {
	version, image = o.findOverride(definition)
	if image != "" {
		return image, ""
	}
	version = cmp.Or(version, definition.Image.Version, definition.Version)
	return definition.Image.Repository + ":" + version, version
}
