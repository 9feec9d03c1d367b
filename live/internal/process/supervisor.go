package process

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	// stopTimeout is how long a StopSignal gets to work.
	stopTimeout = 3 * time.Second
	// exitTimeout is how long killed processes get to exit.
	exitTimeout = time.Minute
	// rescanInterval is the time between two searches for descendants that a kill has missed.
	rescanInterval = 20 * time.Millisecond
)

// A supervisor is this executable run again. Taking over in init serves every program that can call Start, tests too.
func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		runSupervisor()
		syscall.Exit(0) // os.Exit would sleep for a second under the race detector
	}
}

// A supervisor is the parent of one command. It signals and reaps on one goroutine, so it never signals a reaped pid.
type supervisor struct {
	tree
	stopSignal syscall.Signal
	status     syscall.WaitStatus // the leader's, once it is reaped
	childExits chan os.Signal
	replies    *gob.Encoder
}

func runSupervisor() {
	for fd := requestFD; fd <= stderrFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	s := &supervisor{childExits: make(chan os.Signal, 1), replies: gob.NewEncoder(os.NewFile(replyFD, "replies"))}
	signal.Notify(s.childExits, syscall.SIGCHLD)
	// The command would inherit signal.Ignore.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)

	decoder := gob.NewDecoder(os.NewFile(requestFD, "requests"))
	err := s.startCommand(decoder)
	s.sendReply(err)
	if err != nil {
		return
	}
	requests := make(chan request)
	go func() {
		defer close(requests)
		for next := request(0); decoder.Decode(&next) == nil; {
			requests <- next
		}
	}()
	s.serveRequests(requests)
	result := newReply(s.reapAll())
	result.Status = s.status
	_ = gob.NewEncoder(os.NewFile(exitFD, "exit")).Encode(result) // the parent may have exited
}

func (s *supervisor) startCommand(decoder *gob.Decoder) error {
	var start startRequest
	if err := decoder.Decode(&start); err != nil {
		return err
	}
	s.stopSignal = start.StopSignal
	attributes := &syscall.ProcAttr{
		Dir: start.Dir, Env: start.Env, Files: []uintptr{stdinFD, stdoutFD, stderrFD},
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: start.User},
	}
	err := trackDescendants(attributes)
	if err == nil {
		s.leaderPID, err = syscall.ForkExec(start.Path, start.Args, attributes)
	}
	for _, fd := range attributes.Files {
		syscall.Close(int(fd))
	}
	return err
}

func (s *supervisor) sendReply(err error) {
	result := newReply(err)
	result.PID = s.leaderPID
	_ = s.replies.Encode(result) // if the parent has exited, the requests end too
}

// serveRequests returns once the tree has been killed, or the leader has exited and no descendant is left.
func (s *supervisor) serveRequests(requests <-chan request) {
	for s.leaderPID != 0 {
		select {
		case <-s.childExits:
			s.reapExited()
		case next, isOpen := <-requests:
			switch {
			case !isOpen || next == stopRequest:
				s.stopGracefully()
				fallthrough
			case next == killRequest:
				_, err := s.kill()
				s.sendReply(err)
				return
			case next == pauseRequest:
				_, err := s.freeze()
				s.sendReply(err)
			case next == resumeRequest:
				s.sendReply(s.resume())
			}
		}
	}
	if s.reapExited() || !adoptsOrphans {
		_, _ = s.kill() // reapAll reports what survives
	}
}

func (s *supervisor) stopGracefully() {
	if s.stopSignal == 0 {
		return
	}
	s.signalGroup(s.stopSignal)
	_ = s.resume() // what stays stopped is killed after the timeout
	for timeout := time.After(stopTimeout); s.leaderPID != 0; {
		select {
		case <-s.childExits:
			s.reapExited()
		case <-timeout:
			return
		}
	}
}

// reapExited reaps the children that have exited, and reports whether any child is left.
func (s *supervisor) reapExited() (hasChildren bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil || pid == 0:
			return err == nil
		case pid == s.leaderPID:
			if !adoptsOrphans {
				s.signalGroup(syscall.SIGKILL) // its members may have cleared their environment
			}
			s.status = status
			s.leaderPID = 0
		}
	}
}

// reapAll follows a kill. It returns once every descendant has exited, and so has closed its sockets.
func (s *supervisor) reapAll() error {
	rescan, timeout := time.Tick(rescanInterval), time.After(exitTimeout)
	for s.reapExited() || !adoptsOrphans && s.hasDescendants() {
		select {
		case <-s.childExits:
		case <-rescan:
			if killedCount, err := s.kill(); killedCount == 0 && err != nil {
				return err
			}
		case <-timeout:
			return fmt.Errorf("a descendant has not exited %v after SIGKILL", exitTimeout)
		}
	}
	return nil
}

func (s *supervisor) hasDescendants() bool {
	descendants, _ := s.list()
	return countAlive(descendants) > 0
}
