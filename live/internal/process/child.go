package process

import (
	"cmp"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"
)

// drainTimeout bounds the wait for the end of a log, whose pipe may have been passed to a process outside the tree.
const drainTimeout = 2 * time.Second

// Options describe a child.
type Options struct {
	// Command is the program, looked up on PATH unless it has a slash, and its arguments. No shell reads it.
	Command []string
	// Dir is the working directory; empty means the caller's.
	Dir string
	// Env holds NAME=value pairs that are added to the allowlisted variables of the caller's environment. A later pair overrides
	// an earlier one. See [SelectEnv] to pass on more.
	Env []string
	// User is the child's user; nil means the caller's.
	User *syscall.Credential
	// Stdin and Stdout request the pipes of the same names in Child. Without them the child reads
	// nothing, and its output goes to the log, as its standard error always does.
	Stdin, Stdout bool
	// StopSignal, if set, is tried before SIGKILL, by Stop and after the caller's exit. It lets the program free resources.
	StopSignal syscall.Signal
}

// Child is a native Process. It leads its own session, so the terminal's Ctrl-C does not reach it.
// Its parent is a supervisor, which kills all of its descendants when the child or the caller exits.
type Child struct {
	// Stdin is the child's input, if Options requested it. It is closed when the child ends.
	Stdin io.WriteCloser
	// Stdout is the child's output, if Options requested it. It can be read to its end
	// after the child has exited; the caller closes it.
	Stdout io.ReadCloser

	pid  int
	log  *Log
	done chan struct{}
	err  error // set before done is closed

	mutex    sync.Mutex // held from a request to its reply
	requests *gob.Encoder
	replies  *gob.Decoder
	isKilled bool
}

// Start starts a child under a supervisor.
func Start(options Options) (*Child, error) {
	if len(options.Command) == 0 {
		return nil, errors.New("cannot start a process: Options.Command is empty")
	}
	child, err := startSupervised(options)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", options.Command[0], err)
	}
	return child, nil
}

func newStartRequest(options Options) (startRequest, error) {
	command := exec.Command(options.Command[0], options.Command[1:]...)
	command.Env = SelectEnv(allowlist...)
	if options.Dir != "" {
		command.Env = append(command.Env, "PWD="+options.Dir)
	}
	command.Env = append(command.Env, options.Env...)
	if slices.ContainsFunc(command.Env, func(pair string) bool { return slices.Contains([]byte(pair), 0) }) {
		return startRequest{}, errors.New("an environment variable contains NUL")
	}
	return startRequest{
		Path: command.Path, Args: command.Args, Dir: options.Dir, User: options.User, StopSignal: options.StopSignal,
		Env: command.Environ(), // keeps the last pair of each name
	}, command.Err
}

func startSupervised(options Options) (*Child, error) {
	start, startErr := newStartRequest(options)
	executable, executableErr := findExecutable()
	if err := cmp.Or(startErr, executableErr, sharedWatchdog.start()); err != nil {
		return nil, err
	}
	child := &Child{log: NewLog(), done: make(chan struct{})}
	var pipes pipeSet
	requests, requestEnd := pipes.openToChild()
	replies, replyEnd := pipes.openFromChild()
	exit, exitEnd := pipes.openFromChild()
	output, logEnd := pipes.openFromChild()
	stdin, stdout := pipes.openNull(), logEnd
	if options.Stdin {
		child.Stdin, stdin = pipes.openToChild()
	}
	if options.Stdout {
		child.Stdout, stdout = pipes.openFromChild()
	}
	supervisor := &exec.Cmd{
		Path: executable, Args: []string{supervisorName}, Env: append(SelectEnv(allowlist...), "GOMAXPROCS=1"), Stderr: logEnd,
		ExtraFiles:  []*os.File{requestEnd, replyEnd, exitEnd, sharedWatchdog.input, stdin, stdout, logEnd},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	err := pipes.err
	if err == nil {
		err = supervisor.Start()
	}
	closeAll(pipes.childEnds)
	if err != nil {
		closeAll(pipes.parentEnds)
		return nil, err
	}
	child.requests, child.replies = gob.NewEncoder(requests), gob.NewDecoder(replies)
	started, err := child.exchange(start)
	if err = cmp.Or(err, started.toError()); err != nil {
		closeAll(pipes.parentEnds)
		return nil, errors.Join(err, supervisor.Wait())
	}
	child.pid = started.PID
	go func() {
		defer close(child.done)
		defer closeAll([]*os.File{requests, replies, exit, output})
		child.waitForExit(supervisor, exit, output)
	}()
	return child, nil
}

func (c *Child) waitForExit(supervisor *exec.Cmd, exit, output *os.File) {
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(c.log, output) // only the deadline below fails it
		close(drained)
	}()
	var result reply
	decodeErr := gob.NewDecoder(exit).Decode(&result)
	waitErr := supervisor.Wait()
	c.err = result.toError()
	if decodeErr != nil {
		_ = syscall.Kill(-c.pid, syscall.SIGKILL) // the process group is all that can still be found
		c.err = fmt.Errorf("the supervisor exited unexpectedly: %w", cmp.Or(waitErr, decodeErr))
	}
	_ = output.SetReadDeadline(time.Now().Add(drainTimeout))
	<-drained
	if c.Stdin != nil {
		c.Stdin.Close()
	}
	c.log.Close()
}

func (c *Child) exchange(message any) (result reply, err error) {
	if err = c.requests.Encode(message); err == nil {
		err = c.replies.Decode(&result)
	}
	return result, err
}

// send returns once the supervisor has executed a request, or has exited.
func (c *Child) send(r request) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.isKilled {
		return nil
	}
	c.isKilled = r == killRequest || r == stopRequest
	result, _ := c.exchange(r) // this fails only after the supervisor's exit, which Err reports
	return result.toError()
}

// PID returns the id of the child, and of its process group.
func (c *Child) PID() int { return c.pid }

// Kill freezes the child and all of its descendants, and sends them SIGKILL. It does not wait for their exit.
func (c *Child) Kill() { _ = c.send(killRequest) } // Err reports what survived

// Stop is Kill preceded by the StopSignal, and waits until the child has exited.
func (c *Child) Stop() {
	_ = c.send(stopRequest) // Err reports what survived
	<-c.done
}

// Pause stops the child and all of its descendants.
func (c *Child) Pause() error { return c.send(pauseRequest) }

// Resume undoes Pause.
func (c *Child) Resume() error { return c.send(resumeRequest) }

// Done is closed once the child and all of its descendants have exited, and its log is complete.
func (c *Child) Done() <-chan struct{} { return c.done }

// Log holds the child's latest output.
func (c *Child) Log() *Log { return c.log }

// Err is nil while the child runs and after exit status 0. It is a [*SurvivorError] if a descendant could not be killed.
func (c *Child) Err() error {
	select {
	case <-c.done:
		return c.err
	default:
		return nil
	}
}
