package service

import (
	"maps"
	"slices"

	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// buildEnv returns the NAME=value pairs of env_file, the top-level env and ownEnv, in rising precedence.
func buildEnv(file *servicefile.Service, ownEnv map[string]servicefile.Template, values servicefile.Values) ([]string, error) {
	variables := map[string]string{}
	maps.Copy(variables, file.EnvFileValues)
	for _, env := range []map[string]servicefile.Template{file.SharedEnv, ownEnv} {
		for name, template := range env {
			value, err := template.Text(values)
			if err != nil {
				return nil, err
			}
			variables[name] = value
		}
	}
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		pairs = append(pairs, name+"="+variables[name])
	}
	return pairs, nil
}
