package servicefile

import (
	"maps"
	"slices"
	"strings"

	"github.com/joho/godotenv"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

func isVariableName(name string) bool { return name != "" && !strings.ContainsAny(name, "=\x00") }

// checkEnv checks the env mapping at path, whose values may use the placeholders in scope.
func (v *serviceValidator) checkEnv(path string, env map[string]Template, scope []string) {
	for _, name := range slices.Sorted(maps.Keys(env)) {
		childPath, value := yamlfile.KeyPath(path, name), env[name]
		v.Require(isVariableName(name), childPath, "%q is not a valid variable name; write NAME: value", name)
		v.Require(!strings.Contains(string(value), "${db.") || !requiresTLS.MatchString(string(value)), childPath,
			"commitgap decodes the database protocol, so a client cannot require TLS; disable it for the test, as with sslmode=disable")
		v.checkTemplate(childPath, value, scope)
	}
}

func (v *serviceValidator) checkActionEnv(path string, a *Action, scope []string) {
	v.Require(len(a.Env) == 0 || len(a.Exec) > 0, path+".env", "env sets the variables of a command, so it requires exec")
	v.checkEnv(path+".env", a.Env, scope)
}

func (v *serviceValidator) loadEnvFile() {
	if !v.Service.Source.Has("env_file") {
		return
	}
	v.EnvFile = v.resolveFile("env_file", v.EnvFile)
	if v.Err == nil {
		v.EnvFileValues, v.Err = readEnvFile(v.EnvFile)
	}
}

// readEnvFile parses a dotenv file. Its errors quote no content, since the values are secrets.
func readEnvFile(path string) (map[string]string, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	source := yamlfile.Source{File: path}
	if len(data) > limits.EnvFileBytes {
		return nil, source.ErrorAt(0, "the file is larger than the limit of %d bytes", limits.EnvFileBytes)
	}
	text, err := yamlfile.DecodeText(source, data)
	if err != nil {
		return nil, err
	}
	values, ok := parseDotenv(text)
	if !ok {
		return nil, source.ErrorAt(findInvalidDotenvLine(text), "expected NAME=value, with any quote closed; a NAME has only letters, digits, _ and .")
	}
	return values, nil
}

func parseDotenv(text string) (values map[string]string, ok bool) {
	values, err := godotenv.Unmarshal(text + "\n")
	_, hasEmptyName := values[""]
	return values, err == nil && !hasEmptyName
}

// findInvalidDotenvLine returns the first line of the first entry that does not parse. The library reports no position.
func findInvalidDotenvLine(text string) int {
	start, end := 0, 0
	for line := range strings.Lines(text) {
		end += len(line)
		if _, ok := parseDotenv(text[start:end]); ok {
			start = end
		}
	}
	return strings.Count(text[:start], "\n") + 1
}
