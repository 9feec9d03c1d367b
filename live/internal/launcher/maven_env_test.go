package launcher_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

func TestMavenGetsItsNetworkSettingsAndNoOtherVariable(t *testing.T) {
	writeScript(t, hideInstalled(t), "mvn", `mkdir lib; env >"$HOME/env"`)
	home := os.Getenv("HOME")
	requireNoError(t, os.Mkdir(filepath.Join(home, ".m2"), 0o755))
	requireNoError(t, os.WriteFile(filepath.Join(home, ".m2", "settings.xml"), []byte("<password>${env.MIRROR_TOKEN}</password>"), 0o600))
	for name, value := range map[string]string{
		"MIRROR_TOKEN": "token", "MAVEN_OPTS": "-Xmx1g", "https_proxy": "http://proxy.example", "STRIPE_SECRET_KEY": "excluded",
		"JAVA_TOOL_OPTIONS": `-javaagent:excluded.jar -Dhttps.proxyHost=proxy.example -Ddb=excluded -Djavax.net.ssl.trustStore="/a b"`,
	} {
		t.Setenv(name, value)
	}
	must(newLauncher(t, launcher.Options{}).FetchJars(t.Context(), jvmDefinition))(t)
	env := string(must(os.ReadFile(filepath.Join(home, "env")))(t))
	expectText(t, env, "MIRROR_TOKEN=token", "MAVEN_OPTS=-Xmx1g", "https_proxy=http://proxy.example",
		`JAVA_TOOL_OPTIONS=-Dhttps.proxyHost=proxy.example -Djavax.net.ssl.trustStore="/a b"`+"\n")
	if strings.Contains(env, "excluded") {
		t.Errorf("Maven got a variable that it does not need:\n%s", env)
	}
}
