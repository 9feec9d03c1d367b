package launcher

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/process"
)

const (
	// startTimeout is long, since many servers may start at once on a busy machine.
	startTimeout = 3 * time.Minute
	// probeTimeout bounds one attempt, in case another process holds the port and never responds.
	probeTimeout  = 5 * time.Second
	probeInterval = 40 * time.Millisecond
)

// Server is one running database or broker. Its methods are safe for concurrent use.
type Server struct {
	Endpoint
	// Version is the running version, such as "15.18"; it is empty for a broker from an image that the user named.
	Version string
	// Description names the product, its version and how it runs: "TITLE VERSION (native)".
	Description string

	definition *Definition
	programs   []Program
	runtime    serverRuntime
	release    func() // frees the ports, and removes the server from its launcher

	lifecycleMutex sync.Mutex // held throughout Crash, Restart and Stop
	mutex          sync.Mutex // guards the following
	processes      []process.Process
	startTime      time.Time
	isDown         bool // by Crash
	isStopped      bool
}

// A serverRuntime holds one server's files and runs its programs, natively or in containers.
type serverRuntime interface {
	// start runs a program, on its existing data if it has run before.
	start(context.Context, Program) (process.Process, error)
	// crash sends SIGKILL to a started program and its descendants.
	crash(Program) error
	// remove ends all programs and deletes their data.
	remove() error
}

// errPortTaken marks a failed start that may succeed on other ports.
var errPortTaken = errors.New("port in use")

var portTakenPattern = regexp.MustCompile(`(?i)address already in use|port is already allocated|ports are not available`)

// startPrograms starts the programs from firstIndex on, and waits until each is ready.
func (s *Server) startPrograms(ctx context.Context, firstIndex int) (version string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready within %v", startTimeout))
	defer cancel()
	for i := firstIndex; i < len(s.programs); i++ {
		program := s.programs[i]
		running, err := s.runtime.start(ctx, program)
		if err != nil {
			return "", newStartError(program, err, err.Error())
		}
		s.mutex.Lock()
		s.processes = append(s.processes[:i], running)
		s.mutex.Unlock()
		if version, err = waitUntilReady(ctx, program, running); err != nil {
			return "", newStartError(program, process.WithTail(err, running), running.Log().String())
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.startTime = time.Now()
	return version, nil
}

// StartTime returns when the server became ready, after its latest start or restart.
func (s *Server) StartTime() time.Time {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.startTime
}

// IsDown reports whether the server was crashed and has not been restarted.
func (s *Server) IsDown() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.isDown
}

func newStartError(p Program, err error, output string) error {
	if portTakenPattern.MatchString(output) {
		return fmt.Errorf("%s did not start: %w: %w", p.Name, errPortTaken, err)
	}
	return fmt.Errorf("%s did not start: %w", p.Name, err)
}

func waitUntilReady(ctx context.Context, p Program, running process.Process) (version string, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-running.Done():
			cancel(newExitError(running))
		case <-ctx.Done():
		}
	}()
	if err := running.Log().Await(ctx, p.Banner); err != nil {
		return "", err
	}
	var probeErr error
	err = poll.Until(ctx, probeInterval, func() (bool, error) {
		probeCtx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		version, probeErr = p.Probe(probeCtx)
		return probeErr == nil, nil
	})
	if err != nil {
		return "", fmt.Errorf("%w (last probe: %s)", context.Cause(ctx), probeErr.Error())
	}
	return version, nil
}

func newExitError(p process.Process) error {
	if err := p.Err(); err != nil {
		return fmt.Errorf("the process exited: %w", err)
	}
	return errors.New("the process exited with status 0")
}

// Crash kills the server with SIGKILL, and returns once it has exited. Only its last program is killed.
func (s *Server) Crash() error {
	s.lifecycleMutex.Lock()
	defer s.lifecycleMutex.Unlock()
	if s.isDown || s.isStopped {
		return nil
	}
	if _, isEmbedded := s.runtime.(*embeddedRuntime); isEmbedded {
		return ErrNotCrashable
	}
	s.setFlag(&s.isDown, true)
	return s.kill()
}

func (s *Server) kill() error {
	last := len(s.programs) - 1
	if err := s.runtime.crash(s.programs[last]); err != nil {
		return fmt.Errorf("killing %s: %w", s.programs[last].Name, err)
	}
	<-s.processes[last].Done()
	return nil
}

// Restart starts a crashed server on the same data and ports, and returns once it is ready.
// It does nothing to a running server. After a failure it is down, and Restart can be called again.
func (s *Server) Restart(ctx context.Context) error {
	s.lifecycleMutex.Lock()
	defer s.lifecycleMutex.Unlock()
	if s.isStopped {
		return fmt.Errorf("cannot restart %s after Stop", s.Description)
	}
	if !s.isDown {
		return nil
	}
	if _, err := s.startPrograms(ctx, len(s.programs)-1); err != nil {
		return errors.Join(err, s.kill())
	}
	s.setFlag(&s.isDown, false)
	return nil
}

// Stop ends the server and deletes its data. It may be called more than once.
func (s *Server) Stop() error {
	s.lifecycleMutex.Lock()
	defer s.lifecycleMutex.Unlock()
	if s.isStopped {
		return nil
	}
	s.setFlag(&s.isStopped, true)
	defer s.release()
	return s.runtime.remove()
}

// Err reports, with its log's tail, a process of the server that exited unexpectedly.
func (s *Server) Err() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for i, running := range s.processes {
		if s.isStopped || s.isDown && i == len(s.processes)-1 {
			break
		}
		if hasExited(running) {
			return fmt.Errorf("%s failed: %w", s.programs[i].Name, process.WithTail(newExitError(running), running))
		}
	}
	return nil
}

// LogTail returns the last lines that each of the server's processes wrote since it last started.
func (s *Server) LogTail(lineCount int) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	tails := make([]string, len(s.processes))
	for i, running := range s.processes {
		tails[i] = running.Log().Tail(lineCount)
	}
	return strings.Join(tails, "\n")
}

func (s *Server) setFlag(flag *bool, value bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	*flag = value
}
