package launcher

import (
	"context"
	"net"
	"strconv"
	"syscall"
)

// A Definition describes how to run a server, both natively and in Docker.
type Definition struct {
	// Name is the value of --server, such as "postgres". Title is the name in messages, such as "PostgreSQL".
	Name, Title string
	// Version is the default for jars and images. An installed Executable may have any supported version.
	Version string
	// Artifacts are the Maven coordinates of a JVM server, with VERSION as a placeholder.
	Artifacts []string
	// Embedding, if set, is used by [Launcher.StartEmbedded].
	Embedding *Embedding
	// Executable is the installed program of a server that has no Artifacts.
	Executable Executable
	// Client is required by [Server.RunClient].
	Client     *Client
	Image      Image
	Privileges Privileges
	// IsDataCacheable means that the initialized data directory does not depend on the password.
	IsDataCacheable bool
	// MaxDiskPercent, if set, is the disk usage above which the server refuses writes.
	MaxDiskPercent uint64
	BuildPlan      func(InstanceConfig) Plan
}

// Privileges selects the user of a native server when the launcher runs as root.
type Privileges uint8

// The values of Privileges.
const (
	KeepsRoot   Privileges = iota
	RefusesRoot            // the launcher starts it as nobody
	DropsRoot              // it switches to nobody itself
)

// An Image is the official Docker image of a server.
type Image struct {
	Repository string
	// Version is the default tag, if it differs from the definition's Version.
	Version string
	// User runs the server; empty means the image's default.
	User string
	// ClassPath is expanded by a shell in the container.
	ClassPath string
}

// An InstanceConfig has the directory, ports and settings of one server.
type InstanceConfig struct {
	// Dir is the working directory, as the server's processes see it.
	Dir string
	// BindHost is loopback for a native server, and all interfaces inside a container.
	BindHost string
	// FirstPort starts a block of four ports, with the same numbers inside a container and outside.
	FirstPort int
	Password  string
	// Durable makes a database flush each commit to disk.
	Durable bool
	// IsRoot means that the processes are started by root.
	IsRoot bool
}

const loopback = "127.0.0.1"

// Subdirectories of [InstanceConfig.Dir].
const (
	DataDir    = "data"    // created by [Plan.InitCommand]
	ClassesDir = "classes" // on the class path
)

// Port returns the port at index in the server's block.
func (c InstanceConfig) Port(index int) string { return strconv.Itoa(c.FirstPort + index) }

// Address returns the loopback address of the port at index.
func (c InstanceConfig) Address(index int) string { return net.JoinHostPort(loopback, c.Port(index)) }

// An Endpoint says how to reach a server. It stays the same across restarts.
type Endpoint struct {
	// Address is the host:port of the server, which is also what it advertises.
	Address string
	// DiscoveryAddress is the host:port at which clients look up Address, if the product has a separate service for that.
	DiscoveryAddress string
	// User has every privilege.
	User, Password string
	// Database is the name of the database to connect to, if any.
	Database string
}

// A Plan is a [Definition] applied to an [InstanceConfig].
type Plan struct {
	Endpoint
	// PublishedPorts are the ports that clients use.
	PublishedPorts []string
	// Files maps paths in the server's directory to their content.
	Files map[string]string
	// InitCommand, if set, creates [DataDir].
	InitCommand []string
	// Programs start in order. The last one stores the data, and is the one that [Server.Crash] kills.
	Programs []Program
}

// A Program is one process of a server.
type Program struct {
	Name    string
	Command []string
	Env     map[string]string
	// StopSignal, if set, makes the program stop its children and free its resources.
	StopSignal syscall.Signal
	// CleanUp, if set, frees what a killed native process left outside the server's directory.
	CleanUp func()
	// Banner, if set, must appear in the log before the first Probe.
	Banner string
	// Probe makes one request through the program's protocol. It returns the version, if the response has it.
	Probe func(context.Context) (version string, err error)
}

// BuildJavaCommand returns the command for a JVM with a fast start and a small heap. The launcher sets CLASSPATH.
func BuildJavaCommand(arguments ...string) []string {
	return append([]string{
		"java", "-Xms64m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1",
		"-XX:-UsePerfData", // its file in /tmp would remain after a kill
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=.",
	}, arguments...)
}
