package mysql

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

const superuser = "commitgap"

var versionPattern = regexp.MustCompile(`Ver (\d[\d.]*)`)

var definition = &launcher.Definition{
	Name:    "mysql",
	Title:   "MySQL",
	Version: "8.4.10",
	Executable: launcher.Executable{
		Title: "MySQL", Program: "mysqld", CacheSubdir: "mysql/bin", UnsupportedProduct: "MariaDB",
		SystemDirs:  []string{"/usr/sbin", "/usr/libexec", "/usr/local/mysql/bin", "/opt/homebrew/opt/mysql*/bin", "/usr/local/opt/mysql*/bin"},
		VersionFlag: "--version", VersionPattern: versionPattern, MinMajorVersion: 8,
		Install: launcher.InstallCommands{
			Apt: "sudo apt-get install mysql-server-core-8.0 (on Debian, which has only MariaDB: scripts/setup.sh mysql)",
			Dnf: "sudo dnf install mysql-server", Brew: "brew install mysql",
		},
	},
	Client: &launcher.Client{
		Executable: launcher.Executable{
			Title: "MySQL's client", Program: "mysql", CacheSubdir: "mysql-client/bin", UnsupportedProduct: "MariaDB",
			VersionFlag: "--version", VersionPattern: versionPattern, MinMajorVersion: 8,
			Install: launcher.InstallCommands{
				Apt: "sudo apt-get install mysql-client-core-8.0 (on Debian, which has only MariaDB: scripts/setup.sh mysql_client)",
				Dnf: "sudo dnf install mysql", Brew: "brew install mysql",
			},
		},
		BuildArguments: buildClientArguments,
	},
	Image:           launcher.Image{Repository: "mysql", User: "mysql"},
	Privileges:      launcher.DropsRoot,
	IsDataCacheable: true,
	BuildPlan:       buildPlan,
}

// buildClientArguments makes mysql read no option file and stop at the first error. The password is not on the command line.
func buildClientArguments(e launcher.Endpoint) (arguments, env []string) {
	host, port, _ := net.SplitHostPort(e.Address)
	// --binary-mode turns off the client's own commands, such as connect and source, except DELIMITER.
	// --no-defaults does not cover the login file.
	return []string{
		"--no-defaults", "--protocol=TCP", "--host=" + host, "--port=" + port, "--user=" + e.User, "--database=" + e.Database,
		"--ssl-mode=DISABLED", "--get-server-public-key", "--batch", "--binary-mode", "--default-character-set=utf8mb4", "--max-allowed-packet=1G",
	}, []string{"MYSQL_PWD=" + e.Password, "MYSQL_TEST_LOGIN_FILE=" + os.DevNull}
}

// accountsScript runs at each start, before mysqld accepts a connection. It takes the account and its password, which has
// only letters and digits. root stays, locked, because dumps name it as a DEFINER.
const accountsScript = `SET sql_log_bin = 0;
ALTER USER IF EXISTS 'root'@'localhost' IDENTIFIED BY '%[2]s' ACCOUNT LOCK;
CREATE USER IF NOT EXISTS '%[1]s'@'%%' IDENTIFIED BY '%[2]s';
GRANT ALL ON *.* TO '%[1]s'@'%%' WITH GRANT OPTION;
`

func buildPlan(instance launcher.InstanceConfig) launcher.Plan {
	endpoint := launcher.Endpoint{Address: instance.Address(0), User: superuser, Password: instance.Password}
	baseCommand := []string{
		"mysqld", "--no-defaults", "--datadir=" + instance.Dir + "/" + launcher.DataDir, "--tmpdir=" + instance.Dir,
		"--secure-file-priv=NULL", "--loose-innodb-redo-log-capacity=32M",
		"--loose-innodb-use-native-aio=OFF", // several servers would exhaust the kernel's aio-max-nr
	}
	if instance.IsRoot {
		// mysqld drops root itself, so it may be installed where the user nobody cannot read.
		baseCommand = append(baseCommand, "--user=nobody")
	}
	command := slices.Concat(baseCommand, []string{
		"--bind-address=" + instance.BindHost, "--port=" + instance.Port(0), "--socket=", "--loose-mysqlx=OFF", "--pid-file=mysqld.pid",
		"--skip-name-resolve", "--max-connections=300", "--max-connect-errors=4294967295",
		"--server-id=1", "--log-bin=binlog", "--loose-binlog-format=ROW",
		"--loose-log-bin-trust-function-creators=ON", // or a function that writes cannot be created; a row binlog does not need the check
		// These only save memory: about 300 MiB for each server.
		"--innodb-buffer-pool-size=32M", "--innodb-log-buffer-size=4M", "--performance-schema-error-size=0",
		"--performance-schema-digests-size=100", "--performance-schema-max-program-instances=0",
		"--performance-schema-events-statements-history-long-size=0", "--performance-schema-events-stages-history-long-size=0",
		"--performance-schema-events-transactions-history-long-size=0", "--performance-schema-events-waits-history-long-size=0",
		"--performance-schema-events-statements-history-size=0", "--performance-schema-accounts-size=0",
		"--performance-schema-hosts-size=0", "--performance-schema-users-size=0",
		"--init-file=" + instance.Dir + "/accounts.sql",
	})
	if !instance.Durable {
		// Each commit is still written, so it survives a process kill.
		command = append(command, "--innodb-flush-log-at-trx-commit=2", "--sync-binlog=0", "--innodb-flush-method=nosync")
	}
	probe := func(ctx context.Context) (string, error) { return queryVersion(ctx, endpoint) }
	return launcher.Plan{
		Endpoint:       endpoint,
		PublishedPorts: []string{instance.Port(0)},
		Files:          map[string]string{"accounts.sql": fmt.Sprintf(accountsScript, superuser, instance.Password)},
		InitCommand:    slices.Concat(baseCommand, []string{"--initialize", "--innodb-flush-method=nosync"}),
		Programs:       []launcher.Program{{Name: "mysqld", Command: command, Probe: probe}},
	}
}

// queryVersion also fills the cache of caching_sha2_password, which is empty after each start. Only then can a client log
// in that has neither TLS nor permission to fetch the server's public key, as Connector/J by default.
func queryVersion(ctx context.Context, e launcher.Endpoint) (version string, err error) {
	db, err := Adapter{}.Open(e)
	if err != nil {
		return "", err
	}
	defer db.Close()
	err = db.QueryRowContext(ctx, "SELECT VERSION()").Scan(&version)
	return version, err
}
