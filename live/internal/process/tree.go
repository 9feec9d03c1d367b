package process

import (
	"os"
	"slices"
	"syscall"
	"time"
)

const (
	// freezeTimeout bounds the wait for SIGSTOP to take effect, which it never does for the parent in a vfork.
	freezeTimeout = 500 * time.Millisecond
	pollInterval  = 500 * time.Microsecond
)

// A processInfo is one row of the system's process table.
type processInfo struct {
	pid, parentPID int
	startTime      int64 // tells apart two processes with the same pid
	isStopped      bool
	isZombie       bool
}

// A tree is all descendants of the supervisor, which is the calling process.
type tree struct {
	leaderPID int // the command itself, which leads a session and a process group; 0 once it is reaped
}

// list returns the descendants, each after its parent.
func (t *tree) list() ([]processInfo, error) {
	table, err := readProcessTable()
	if err != nil {
		return nil, err
	}
	children := map[int][]processInfo{}
	for _, info := range table {
		children[info.parentPID] = append(children[info.parentPID], info)
	}
	descendants := children[os.Getpid()]
	delete(children, os.Getpid())
	for i := 0; i < len(descendants); i++ {
		pid := descendants[i].pid
		descendants = append(descendants, children[pid]...)
		delete(children, pid)
	}
	return descendants, nil
}

// signalGroup signals the leader's process group in one system call.
func (t *tree) signalGroup(signal syscall.Signal) {
	if t.leaderPID != 0 {
		_ = syscall.Kill(-t.leaderPID, signal) // the callers find out what did not stop or exit
	}
}

// freeze stops every descendant, parents first, and returns them. The error is for one that it may not signal.
// A process can fork until it has stopped, so the last scan must follow one that found all of them stopped.
func (t *tree) freeze() (descendants []processInfo, err error) {
	t.signalGroup(syscall.SIGSTOP)
	deadline := time.Now().Add(freezeTimeout)
	for wasFrozen := false; ; {
		previous := descendants
		if descendants, err = t.list(); err != nil {
			return previous, err
		}
		running := slices.DeleteFunc(slices.Clone(descendants), func(info processInfo) bool { return info.isStopped })
		denied := signalEach(running, syscall.SIGSTOP)
		isFrozen := countAlive(running) == len(denied)
		if isFrozen && wasFrozen && len(previous) == len(descendants) || time.Now().After(deadline) {
			return descendants, newSurvivorError(denied)
		}
		wasFrozen = isFrozen
		if !isFrozen {
			time.Sleep(pollInterval)
		}
	}
}

// resume continues children before their parents, so that a shell with job control never sees a stopped job.
func (t *tree) resume() error {
	descendants, err := t.list()
	slices.Reverse(descendants)
	signalEach(descendants, syscall.SIGCONT)
	t.signalGroup(syscall.SIGCONT)
	return err
}

// kill freezes the tree first, so that no process can react to the exit of another. It then kills children before their
// parents: the kernel sends SIGCONT to a stopped process group that an exit has orphaned.
func (t *tree) kill() (killedCount int, err error) {
	descendants, err := t.freeze()
	slices.Reverse(descendants)
	denied := signalEach(descendants, syscall.SIGKILL)
	t.signalGroup(syscall.SIGKILL)
	return countAlive(descendants) - len(denied), err
}

func countAlive(processes []processInfo) (count int) {
	for _, info := range processes {
		if !info.isZombie {
			count++
		}
	}
	return count
}

// signalEach returns the pids of the live processes that it had no permission to signal.
func signalEach(processes []processInfo, signal syscall.Signal) (denied []int) {
	for _, info := range processes {
		if os.IsPermission(signalProcess(info, signal)) && !info.isZombie {
			denied = append(denied, info.pid)
		}
	}
	return denied
}

// signalProcess does nothing if the pid has been reused since info was read. On Linux the handle is a pidfd, which
// keeps that true between the check and the signal.
func signalProcess(info processInfo, signal syscall.Signal) error {
	handle, err := os.FindProcess(info.pid)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	if current, err := readProcessInfo(info.pid); err != nil || current.startTime != info.startTime {
		return os.ErrProcessDone
	}
	return handle.Signal(signal)
}
