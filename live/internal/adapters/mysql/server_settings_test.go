//go:build servers

package mysql

import (
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/launcher/launchertest"
)

func TestDurableServerSettings(t *testing.T) {
	db := launchertest.Must(Adapter{}.Open(launchertest.StartNative(t, definition, true).Endpoint))(t)
	defer db.Close()
	var settings string
	const query = "SELECT CONCAT_WS(' ', @@log_bin, @@binlog_format, @@sync_binlog, @@innodb_flush_log_at_trx_commit)"
	launchertest.RequireNoError(t, db.QueryRow(query).Scan(&settings))
	if expected := "1 ROW 1 1"; settings != expected {
		t.Errorf("got %q, expected %q", settings, expected)
	}
}

func TestServerHasNoOpenAccount(t *testing.T) {
	withoutClient := *definition
	client := *definition.Client
	client.Executable.Program = "absent-client"
	withoutClient.Client = &client
	server := launchertest.StartNative(t, &withoutClient, false)
	for _, user := range []string{server.User, "root"} {
		db := launchertest.Must(Adapter{}.Open(launcher.Endpoint{Address: server.Address, User: user}))(t)
		if err := db.Ping(); ErrorCode(err) != "1045" {
			t.Errorf("a login as %s without a password: %v", user, err)
		}
		db.Close()
	}
	db := launchertest.Must(Adapter{}.Open(server.Endpoint))(t)
	defer db.Close()
	var unlockedUsers, socket string
	var xPluginCount int
	launchertest.RequireNoError(t, db.QueryRow(`SELECT (SELECT GROUP_CONCAT(user) FROM mysql.user WHERE account_locked = 'N'), COALESCE(@@socket, ''),
(SELECT count(*) FROM information_schema.plugins WHERE plugin_name = 'mysqlx' AND plugin_status = 'ACTIVE')`).Scan(&unlockedUsers, &socket, &xPluginCount))
	if unlockedUsers != server.User || socket != "" || xPluginCount != 0 {
		t.Errorf("unlocked accounts %q, socket %q, %d X plugins", unlockedUsers, socket, xPluginCount)
	}
	arguments, _ := buildClientArguments(server.Endpoint)
	arguments = append(arguments, buildPlan(launcher.InstanceConfig{Password: server.Password}).Programs[0].Command...)
	if command := strings.Join(arguments, " "); strings.Contains(command, server.Password) {
		t.Errorf("the password is on a command line: %s", command)
	}

	t.Run("missing client error includes remedy", func(t *testing.T) {
		launchertest.ExpectError(t, server.RunClient(t.Context(), "", nil), "absent-client was not found", "Install it: ")
	})
}
