package process

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// adoptsOrphans reports that a supervisor with no child has no descendant either.
const adoptsOrphans = true

// findExecutable returns a path that stays valid if the file is replaced. It also gives the supervisor another process
// name than commitgap's, so that `pkill -9 commitgap` leaves it to clean up.
func findExecutable() (string, error) { return "/proc/self/exe", nil }

// trackDescendants makes this process the parent of every descendant that is orphaned, such as a double-forked daemon.
func trackDescendants(attributes *syscall.ProcAttr) error {
	if self, _ := os.Readlink("/proc/self"); self != strconv.Itoa(os.Getpid()) {
		return errors.New("/proc belongs to another PID namespace; mount it for this one")
	}
	attributes.Sys.Pdeathsig = syscall.SIGKILL
	return os.NewSyscallError("prctl", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

func readProcessTable() ([]processInfo, error) {
	directory, err := os.Open("/proc")
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	names, err := directory.Readdirnames(0)
	var table []processInfo
	for _, name := range names {
		pid, err := strconv.Atoi(name)
		if err != nil {
			continue
		}
		if info, err := readProcessInfo(pid); err == nil { // otherwise it has just been reaped
			table = append(table, info)
		}
	}
	return table, err
}

// readProcessInfo parses /proc/PID/stat. It uses raw system calls, since a kill reads this for every process.
func readProcessInfo(pid int) (processInfo, error) {
	file, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return processInfo{}, err
	}
	defer unix.Close(file)
	var buffer [1024]byte
	size, err := unix.Read(file, buffer[:])
	if err != nil {
		return processInfo{}, err
	}
	// The fields are counted from the end of the command name, which may contain spaces and parentheses.
	const stateField, parentField, startTimeField = 0, 1, 19
	fields := bytes.Fields(buffer[bytes.LastIndexByte(buffer[:size], ')')+1 : size])
	if len(fields) <= startTimeField {
		return processInfo{}, fmt.Errorf("/proc/%d/stat has only %d fields", pid, len(fields))
	}
	parentPID, parentErr := strconv.Atoi(string(fields[parentField]))
	startTime, startErr := strconv.ParseInt(string(fields[startTimeField]), 10, 64)
	state := fields[stateField][0]
	return processInfo{
		pid: pid, parentPID: parentPID, startTime: startTime, isStopped: state == 'T' || state == 't', isZombie: state == 'Z',
	}, errors.Join(parentErr, startErr)
}
