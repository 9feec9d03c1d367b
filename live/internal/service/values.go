package service

import (
	"bytes"
	"encoding/json"
	"maps"
	"strings"

	"github.com/go-openapi/jsonpointer"

	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// buildProcessValues returns the placeholders that are valid everywhere, with the addresses of one process's proxies.
func (d *serviceDeployment) buildProcessValues(process int) servicefile.Values {
	endpoints := d.Endpoints(process)
	values := map[string]any{}
	maps.Copy(values, d.Database.Placeholders(endpoints.Database))
	maps.Copy(values, d.Broker.Placeholders(endpoints.Broker))
	for name, value := range d.File.Env {
		values["env."+name] = value
	}
	for _, in := range d.instances {
		if name := in.Name + ".address"; values[name] == nil || in.index == process {
			values[name] = in.address()
		}
	}
	return withValues(func(string) (any, bool) { return nil, false }, values)
}

func (d *serviceDeployment) buildInstanceValues(in *instance) servicefile.Values {
	return withValues(d.buildProcessValues(in.index), map[string]any{"port": in.port, "files": in.filesDir})
}

// buildActionValues returns the placeholders of a setup step or an operation, given those of its key.
func (d *serviceDeployment) buildActionValues(keyValues map[string]any) servicefile.Values {
	return withValues(withValues(d.buildProcessValues(d.ownProcessIndex()), d.savedValues), keyValues)
}

// withValues returns base extended by more, which takes precedence.
func withValues(base servicefile.Values, more map[string]any) servicefile.Values {
	return func(name string) (any, bool) {
		if value, ok := more[name]; ok {
			return value, true
		}
		return base(name)
	}
}

// parseJSON keeps numbers as text, since an id can exceed the precision of a float.
func parseJSON(data []byte) (document any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&document)
	return document, err
}

// resolvePointer returns the value at a JSON pointer, unless it is missing or null.
func resolvePointer(document any, pointer string) (any, bool) {
	parsed, err := jsonpointer.New(pointer)
	if err != nil || document == nil {
		return nil, false
	}
	value, _, err := parsed.Get(document)
	return value, err == nil && value != nil
}

// formatValue formats a value as a placeholder does.
func formatValue(value any) string {
	text, _ := servicefile.Template("${value}").Text(func(string) (any, bool) { return value, true })
	return text
}

// formatOneLine returns data as one short line of valid UTF-8, with its secrets redacted.
func (d *serviceDeployment) formatOneLine(data []byte) string {
	const maxLength = 240
	text := []rune(strings.Join(strings.Fields(d.secrets.redact(strings.ToValidUTF8(string(data), "?"))), " "))
	if len(text) > maxLength {
		return string(text[:maxLength]) + "..."
	}
	return string(text)
}
