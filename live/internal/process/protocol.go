package process

import (
	"errors"
	"fmt"
	"syscall"
)

// supervisorName, as argv[0], makes this executable a supervisor.
const supervisorName = "process-supervisor"

// The file descriptors that a supervisor inherits. The messages on them are in gob, which keeps any bytes in a string.
const (
	requestFD  = 3 + iota // a startRequest, then any number of request values; EOF means that the parent has exited
	replyFD               // one reply for each request
	exitFD                // one reply, once no descendant is left
	watchdogFD            // the watchdog's input, held open so that its cleanup follows the supervisor's exit
	stdinFD               // the command's standard streams
	stdoutFD
	stderrFD
)

type startRequest struct {
	Path, Dir  string
	Args, Env  []string
	User       *syscall.Credential
	StopSignal syscall.Signal
}

type request uint8

const (
	pauseRequest request = iota
	resumeRequest
	killRequest
	stopRequest
)

type reply struct {
	PID       int                // of the command, after a startRequest
	Status    syscall.WaitStatus // of the command, on exitFD
	Errno     syscall.Errno
	Survivors []int
	Message   string // of any other error
}

func newReply(err error) reply {
	if survivors, ok := errors.AsType[*SurvivorError](err); ok {
		return reply{Survivors: survivors.PIDs}
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return reply{Errno: errno}
	}
	if err != nil {
		return reply{Message: err.Error()}
	}
	return reply{}
}

func (r reply) toError() error {
	switch {
	case r.Survivors != nil:
		return &SurvivorError{r.Survivors}
	case r.Errno != 0:
		return r.Errno
	case r.Message != "":
		return errors.New(r.Message)
	case r.Status.Signaled():
		return fmt.Errorf("signal: %v", r.Status.Signal())
	case r.Status != 0:
		return fmt.Errorf("exit status %d", r.Status.ExitStatus())
	}
	return nil
}

// A SurvivorError lists descendants that could not be signalled, such as those that sudo started as another user.
type SurvivorError struct{ PIDs []int }

func (e *SurvivorError) Error() string {
	return fmt.Sprintf("no permission to signal the processes %v", e.PIDs)
}

func newSurvivorError(pids []int) error {
	if len(pids) == 0 {
		return nil
	}
	return &SurvivorError{pids}
}
