package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/commitgap/commitgap/live/internal/process"
)

// The plugin is pinned like the jars. Naming no repository leaves that to the user's Maven settings.
const (
	copyDependencies = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
	pomTemplate      = `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>commitgap</groupId><artifactId>server</artifactId><version>1</version>
  <dependencies>
%s  </dependencies>
</project>
`
	dependencyTemplate = "    <dependency><groupId>%s</groupId><artifactId>%s</artifactId><version>%s</version></dependency>\n"
)

// A jarSet is the jars of one version of a JVM server.
type jarSet struct {
	title, version string
	pom            string
	cacheEntry     string // its name in the cache
}

func (o Options) resolveJars(definition *Definition) jarSet {
	version, _ := o.findOverride(definition)
	version = cmp.Or(version, definition.Version)
	var dependencies strings.Builder
	for _, artifact := range definition.Artifacts {
		coordinates := strings.Split(strings.ReplaceAll(artifact, "VERSION", version), ":")
		fmt.Fprintf(&dependencies, dependencyTemplate, coordinates[0], coordinates[1], coordinates[2])
	}
	pom := fmt.Sprintf(pomTemplate, dependencies.String())
	return jarSet{title: definition.Title, version: version, pom: pom, cacheEntry: buildEntryName(definition.Name+"-"+version, pom)}
}

func (j jarSet) isCached() bool {
	root, err := findCacheDir()
	return err == nil && pathExists(filepath.Join(root, j.cacheEntry))
}

// FetchJars returns the directory of a broker's jars, which Maven fetches if the cache lacks them.
func (l *Launcher) FetchJars(ctx context.Context, definition *Definition) (string, error) {
	jars := l.options.resolveJars(definition)
	dir, err := l.ensureCached(ctx, jars.cacheEntry, func(dir string) error { return l.download(ctx, jars, dir) })
	if err != nil {
		return "", fmt.Errorf("fetching %s %s through Maven: %w", jars.title, jars.version, err)
	}
	return filepath.Join(dir, "lib"), nil
}

func (l *Launcher) download(ctx context.Context, jars jarSet, dir string) error {
	if err := checkSpace(dir, 0); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, "pom.xml"), []byte(jars.pom), 0o644); err != nil {
		return err
	}
	l.reportProgress("Fetching %s %s through Maven; this happens once", jars.title, jars.version)
	maven, err := process.Start(process.Options{Dir: dir, Env: buildMavenEnv(), Command: []string{
		"mvn", "--batch-mode", "--strict-checksums",
		"--update-snapshots", // or Maven caches a failed download for a day
		copyDependencies, "-DincludeScope=runtime", "-DoutputDirectory=lib",
		"-Dmdep.prependGroupId=true", // two groups may have artifacts of the same name
	}})
	if err != nil {
		return err
	}
	startTime := time.Now()
	ticker := time.NewTicker(5 * time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			l.reportProgress("Still fetching %s: %d files in %v", jars.title,
				strings.Count(maven.Log().String(), "Downloaded from"), time.Since(startTime).Round(time.Second))
			continue
		case <-ctx.Done():
		case <-maven.Done():
		}
		return process.Wait(ctx, maven)
	}
}
