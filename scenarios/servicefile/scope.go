package servicefile

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// rowPrefix, in a scope, stands for every column.
const rowPrefix = "row."

// placeholderScopes describes where each non-global placeholder is defined.
var placeholderScopes = map[string]string{
	"id":      "in an operation",
	"n":       "in an operation",
	"key":     "in an operation, or in a setup step with each: key",
	"port":    "in a process; elsewhere, use ${NAME.address}",
	"files":   "in a process that has files",
	rowPrefix: "in a message's match",
}

// buildScope returns the servers' placeholders, the processes' addresses if hasAddresses is set, and extraNames.
func (v *serviceValidator) buildScope(hasAddresses bool, extraNames ...string) []string {
	scope := slices.Clone(v.serverPlaceholders)
	if hasAddresses {
		for _, p := range v.Processes {
			scope = append(scope, p.Name+".address")
		}
	}
	return append(scope, extraNames...)
}

func (v *serviceValidator) checkTemplate(path string, t Template, scope []string) {
	v.AddError(path, v.checkPlaceholders(path, t, scope))
}

// loadTemplateFile reads a file with placeholders. Its errors have that file's name and line.
func (v *serviceValidator) loadTemplateFile(path, name string, scope []string) (string, Template) {
	name = v.resolveFile(path, name)
	if v.Err != nil {
		return name, ""
	}
	data, err := yamlfile.ReadFile(name)
	if err != nil {
		v.Err = err
		return name, ""
	}
	source := yamlfile.Source{File: name}
	text, err := yamlfile.DecodeText(source, data)
	v.Err = err
	for i, line := range strings.Split(text, "\n") {
		if err := v.checkPlaceholders(path, Template(line), scope); err != nil && v.Err == nil {
			v.Err = source.ErrorAt(i+1, "%w", err)
		}
	}
	return name, Template(text)
}

// checkPlaceholders checks that each placeholder of t has a value, and records its use.
func (v *serviceValidator) checkPlaceholders(path string, t Template, scope []string) error {
	if v.Err != nil {
		return nil
	}
	segments, err := t.parseSegments()
	for _, part := range segments {
		name := part.name
		if variable, ok := strings.CutPrefix(name, envPrefix); ok {
			if v.Env[variable], ok = os.LookupEnv(variable); !ok {
				return fmt.Errorf("${%.80s} has no value: the environment variable is not set", name)
			}
			continue
		}
		if strings.HasPrefix(name, rowPrefix) && name != rowPrefix {
			name = rowPrefix
		}
		if name != "" && (part.name == rowPrefix || !slices.Contains(scope, name)) {
			return v.newScopeError(part.name, name, scope)
		}
		if process, ok := strings.CutSuffix(name, ".address"); ok && !slices.Contains(v.serverPlaceholders, name) {
			v.addressReferences = append(v.addressReferences, addressReference{path, process})
		}
		v.used[name] = true
	}
	return err
}

// newScopeError explains why the placeholder rawName, which scopes list as name, has no value.
func (v *serviceValidator) newScopeError(rawName, name string, scope []string) error {
	validScope := placeholderScopes[name]
	if slices.Contains(v.buildScope(true), name) {
		validScope = "once processes have started"
	}
	for _, step := range v.Setup {
		if _, ok := yamlfile.LowercaseKeys(step.Save)[name]; ok && step.Each == "" {
			validScope = "after the setup step that saves it"
		} else if ok {
			validScope = "after the setup step that saves it, and where there is a key"
		}
	}
	if validScope != "" && rawName != rowPrefix {
		return fmt.Errorf("${%.80s} has no value here; it has one only %s", rawName, validScope)
	}
	names := slices.Concat(scope, slices.Sorted(maps.Keys(placeholderScopes)), []string{"row.COLUMN", "env.NAME"})
	_, err := enum.Find("placeholder", rawName, slices.DeleteFunc(names, func(name string) bool { return name == rowPrefix }))
	return fmt.Errorf("%w For a variable of your environment, write ${env.NAME}; for a literal ${, write $${", err)
}
