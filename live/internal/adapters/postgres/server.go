package postgres

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sys/unix"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

const superuser = "commitgap"

var versionPattern = regexp.MustCompile(`\(PostgreSQL\) (\d[\d.]*)`)

var definition = &launcher.Definition{
	Name:    "postgres",
	Title:   "PostgreSQL",
	Version: "17.6",
	Executable: launcher.Executable{
		Title: "PostgreSQL", Program: "postgres", Sibling: "initdb",
		SystemDirs: []string{
			"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/local/pgsql/bin", "/opt/homebrew/opt/postgresql*/bin",
			"/usr/local/opt/postgresql*/bin", "/Applications/Postgres.app/Contents/Versions/*/bin",
		},
		VersionFlag: "--version", VersionPattern: versionPattern, MinMajorVersion: 14,
		Install: launcher.InstallCommands{
			Apt: "sudo apt-get install postgresql", Dnf: "sudo dnf install postgresql-server", Brew: "brew install postgresql@17",
		},
	},
	Client: &launcher.Client{
		Executable: launcher.Executable{
			Title: "PostgreSQL's client", Program: "psql",
			VersionFlag: "--version", VersionPattern: versionPattern, MinMajorVersion: 14,
			Install: launcher.InstallCommands{
				Apt: "sudo apt-get install postgresql-client", Dnf: "sudo dnf install postgresql", Brew: "brew install postgresql@17",
			},
		},
		BuildArguments: buildClientArguments,
	},
	Image:      launcher.Image{Repository: "postgres", User: "postgres"},
	Privileges: launcher.RefusesRoot,
	BuildPlan:  buildPlan,
}

// buildClientArguments makes psql read no option file and stop at the first error. The password is not on the command line.
func buildClientArguments(e launcher.Endpoint) (arguments, env []string) {
	host, port, _ := net.SplitHostPort(e.Address)
	return []string{"--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1"}, []string{
		"PGHOST=" + host, "PGPORT=" + port, "PGUSER=" + e.User, "PGPASSWORD=" + e.Password, "PGDATABASE=" + e.Database,
		"PGSSLMODE=disable", "PGGSSENCMODE=disable", "PGCLIENTENCODING=UTF8", "LC_ALL=C",
	}
}

func buildPlan(instance launcher.InstanceConfig) launcher.Plan {
	endpoint := launcher.Endpoint{Address: instance.Address(0), User: superuser, Password: instance.Password, Database: "postgres"}
	settings := []string{
		"wal_level=logical", "max_connections=300", "max_replication_slots=64", "max_wal_senders=64",
		"max_prepared_transactions=300",
		"unix_socket_directories=",
		"dynamic_shared_memory_type=mmap", // in the data directory, so that a kill leaves nothing in /dev/shm
		"hba_file=" + instance.Dir + "/hba.conf",
		"lc_messages=C",
	}
	if !instance.Durable {
		// synchronous_commit stays on: without it, even a process kill loses acknowledged commits.
		settings = append(settings, "fsync=off")
	}
	command := []string{"postgres", "-D", launcher.DataDir, "-h", instance.BindHost, "-p", instance.Port(0)}
	for _, setting := range settings {
		command = append(command, "-c", setting)
	}
	probe := func(ctx context.Context) (string, error) { return queryVersion(ctx, endpoint) }
	return launcher.Plan{
		Endpoint:       endpoint,
		PublishedPorts: []string{instance.Port(0)},
		Files: map[string]string{
			"password": instance.Password + "\n",
			"hba.conf": "host all all all scram-sha-256\nhost replication all all scram-sha-256\n",
		},
		InitCommand: []string{
			"initdb", "-D", launcher.DataDir, "-U", superuser, "--pwfile=password", "--auth=scram-sha-256",
			"--encoding=UTF8", "--locale=C", "--no-sync",
			"--wal-segsize=1", // in MiB; each server gets a copy of the first segment
		},
		Programs: []launcher.Program{{
			Name: "postgres", Command: command, StopSignal: syscall.SIGQUIT, Probe: probe,
			CleanUp: func() { freeSharedMemory(instance.Dir) },
		}},
	}
}

// freeSharedMemory removes the System V segment of a killed PostgreSQL, whose key and id are on the
// seventh line of its lock file. Only a restart would otherwise, and macOS allows just 32 segments.
func freeSharedMemory(dir string) {
	lock, _ := os.ReadFile(filepath.Join(dir, launcher.DataDir, "postmaster.pid"))
	lines := strings.Split(string(lock), "\n")
	if len(lines) < 7 {
		return
	}
	var postmaster, key, id int
	if _, err := fmt.Sscan(lines[0]+" "+lines[6], &postmaster, &key, &id); err != nil {
		return
	}
	var segment unix.SysvShmDesc
	if _, err := unix.SysvShmCtl(id, unix.IPC_STAT, &segment); err == nil && int(segment.Cpid) == postmaster {
		_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) // at worst, 56 bytes stay
	}
}

func queryVersion(ctx context.Context, e launcher.Endpoint) (string, error) {
	pgxConfig, err := BuildConfig(e)
	if err != nil {
		return "", err
	}
	connection, err := pgconn.ConnectConfig(ctx, &pgxConfig.Config)
	if err != nil {
		return "", err
	}
	defer connection.Close(ctx)
	version, _, _ := strings.Cut(connection.ParameterStatus("server_version"), " ")
	return version, nil
}
