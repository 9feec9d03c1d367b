package process

import (
	"bytes"
	"crypto/rand"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptsOrphans is false because macOS has no subreaper: launchd becomes the parent of an orphan.
const adoptsOrphans = false

// These are from sys/proc.h.
const launchdPID, stateStopped, stateZombie = 1, 4, 5

// marker is a variable in the environment of the supervised command, by which its orphans are recognized.
var marker = "COMMITGAP_PROCESS_TREE=" + rand.Text()

func findExecutable() (string, error) { return os.Executable() }

func trackDescendants(attributes *syscall.ProcAttr) error {
	attributes.Env = append(attributes.Env, marker)
	return nil
}

// readProcessTable lists each orphan that has the marker as a child of this process.
func readProcessTable() ([]processInfo, error) {
	rows, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	self, err := readProcessInfo(os.Getpid())
	table := make([]processInfo, len(rows))
	for i := range rows {
		table[i] = newProcessInfo(&rows[i])
		if table[i].parentPID == launchdPID && table[i].startTime > self.startTime && hasMarker(table[i].pid) {
			table[i].parentPID = self.pid
		}
	}
	return table, err
}

func hasMarker(pid int) bool {
	argumentsAndEnv, err := unix.SysctlRaw("kern.procargs2", pid)
	return err == nil && bytes.Contains(argumentsAndEnv, []byte("\x00"+marker+"\x00"))
}

func readProcessInfo(pid int) (processInfo, error) {
	row, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return processInfo{}, err
	}
	return newProcessInfo(row), nil
}

func newProcessInfo(row *unix.KinfoProc) processInfo {
	return processInfo{
		pid: int(row.Proc.P_pid), parentPID: int(row.Eproc.Ppid), startTime: row.Proc.P_starttime.Nano(),
		isStopped: row.Proc.P_stat == stateStopped, isZombie: row.Proc.P_stat == stateZombie,
	}
}
