package launcher

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/commitgap/commitgap/live/internal/process"
)

var (
	// settingsVariable matches a variable in Maven's settings, such as the token of a mirror.
	settingsVariable = regexp.MustCompile(`\$\{env\.(\w+)\}`)
	// networkProperty matches a JVM option that sets a proxy, a trust store or the directory of Maven's settings.
	networkProperty = regexp.MustCompile(`-D(https?\.|socks|javax?\.net\.|jdk\.http\.|user\.home=)([^\s"']|"[^"]*"|'[^']*')*`)
)

// buildMavenEnv returns the variables that Maven needs to reach the user's mirror.
func buildMavenEnv() []string {
	patterns := []string{"MAVEN_*", "M2_HOME", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}
	for _, path := range listMavenSettings() {
		settings, _ := os.ReadFile(path) // each file is optional
		for _, match := range settingsVariable.FindAllSubmatch(settings, -1) {
			patterns = append(patterns, string(match[1]))
		}
	}
	env := process.SelectEnv(patterns...)
	// The other options are meant for the user's service. A debugger's agent might listen on any interface.
	for _, name := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"} {
		if options := networkProperty.FindAllString(os.Getenv(name), -1); options != nil {
			env = append(env, name+"="+strings.Join(options, " "))
		}
	}
	return env
}

// listMavenSettings returns the paths at which Maven may find a settings file.
func listMavenSettings() []string {
	paths := []string{filepath.Join(os.Getenv("HOME"), ".m2", "settings.xml")}
	for _, name := range []string{"MAVEN_HOME", "M2_HOME"} {
		if home := os.Getenv(name); home != "" {
			paths = append(paths, filepath.Join(home, "conf", "settings.xml"))
		}
	}
	for argument := range strings.FieldsFuncSeq(os.Getenv("MAVEN_ARGS"), func(r rune) bool { return r == ' ' || r == '=' }) {
		if strings.HasSuffix(argument, ".xml") {
			paths = append(paths, argument)
		}
	}
	return paths
}
