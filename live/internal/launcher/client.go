package launcher

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/live/internal/process"
)

// A Client is a server's command-line client.
type Client struct {
	// Executable is looked up first in the directory of the server's program, where it has the server's version.
	Executable Executable
	// BuildArguments returns the arguments and environment variables that connect the client to an endpoint.
	BuildArguments func(Endpoint) (arguments, env []string)
}

// A ClientError means that a server's client exited with a nonzero status.
type ClientError struct {
	// Output is the end of the client's standard error.
	Output string
}

func (e *ClientError) Error() string { return e.Output }

// RunClient passes script to the definition's client, connected to databaseName.
// A server in Docker uses the client of its image.
func (s *Server) RunClient(ctx context.Context, databaseName string, script []byte, arguments ...string) error {
	endpoint := s.Endpoint
	endpoint.Database = databaseName
	executable := s.definition.Client.Executable
	connectArguments, env := s.definition.Client.BuildArguments(endpoint)
	command := slices.Concat([]string{executable.Program}, connectArguments, arguments)
	switch runtime := s.runtime.(type) {
	case *nativeRuntime:
		client := executable.locate(ctx, "", filepath.Dir(runtime.installation.executable.Path))
		if !client.Found {
			return fmt.Errorf("a sql migration needs %s: %s\n  %s\n  Or use --servers docker", client.Name, client.Problem, client.Remedy)
		}
		command[0] = client.Path
	case *containerRuntime:
		prefix := []string{"docker", "-H", runtime.image.docker.api.DaemonHost(), "exec", "--interactive"}
		for _, variable := range env {
			name, _, _ := strings.Cut(variable, "=")
			prefix = append(prefix, "--env", name) // docker takes the value from its own environment
		}
		command = slices.Concat(prefix, []string{runtime.containerIDs[s.programs[0].Name]}, command)
	}
	child, err := process.Start(process.Options{Command: command, Env: env, Stdin: true, Stdout: true})
	if err != nil {
		return err
	}
	defer child.Stdout.Close()
	go func() { _, _ = io.Copy(io.Discard, child.Stdout) }()
	go func() {
		_, _ = child.Stdin.Write(script) // the client stops reading at an error
		child.Stdin.Close()
	}()
	err = process.Wait(ctx, child)
	if output := strings.TrimSpace(child.Log().String()); err != nil && ctx.Err() == nil && output != "" {
		return &ClientError{Output: output}
	}
	return err
}
