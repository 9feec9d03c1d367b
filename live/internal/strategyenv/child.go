package strategyenv

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/commitgap/commitgap/live/internal/node"
	"github.com/commitgap/commitgap/strategies"
)

const (
	// childVariable is the environment variable that makes this executable a strategy's process.
	childVariable = "COMMITGAP_CHILD"
	// procVariable tells gopsutil where /proc is. In a child it has no processes, since the package initialization of
	// testcontainers reads every one through gopsutil, which would take most of the child's start time.
	procVariable = "HOST_PROC"
	// childScript moves the protocol off the standard streams before any Go code runs, so no print can corrupt it.
	childScript           = `exec "$0" 3<&0 4>&1 </dev/null >&2`
	requestsFD, repliesFD = 3, 4
)

// registeredStrategies were passed to Main, so a child can run them.
var registeredStrategies atomic.Pointer[[]strategies.Strategy]

// Main registers list. In a child process it then runs the role that the parent requests, and never returns.
func Main(list ...strategies.Strategy) {
	registeredStrategies.Store(&list)
	if os.Getenv(childVariable) == "" {
		return
	}
	os.Unsetenv(childVariable)
	os.Unsetenv(procVariable)
	syscall.CloseOnExec(requestsFD)
	syscall.CloseOnExec(repliesFD)
	exitProcess(serveRequests(node.NewConn(os.NewFile(requestsFD, "requests"), os.NewFile(repliesFD, "replies"))))
}

func exitProcess(err error) {
	if errors.Is(err, errParentExited) {
		os.Exit(0)
	}
	fmt.Fprintln(os.Stderr, err)
	os.Exit(1)
}

func findStrategy(name string) (strategies.Strategy, error) {
	if list := registeredStrategies.Load(); list != nil {
		if i := slices.IndexFunc(*list, func(s strategies.Strategy) bool { return s.Name == name }); i >= 0 {
			return (*list)[i], nil
		}
	}
	return strategies.Strategy{}, fmt.Errorf("strategy %q cannot run live until it is given to live.Main, first thing in main or TestMain: "+
		"its processes are this executable run again", name)
}

// A childConfig is the value of an init message.
type childConfig struct {
	Strategy, Role string
	Config         envConfig
}

var errParentExited = errors.New("the parent process has exited")

// A child is one process of a strategy.
type child struct {
	conn    *node.Conn
	env     *clientEnv
	handler strategies.Handler // accessed only by tasks
}

func serveRequests(conn *node.Conn) error {
	c := &child{conn: conn}
	for {
		request, err := conn.Receive()
		switch {
		case errors.Is(err, io.EOF):
			return errParentExited
		case err != nil:
		case request.Body.Type == node.Init && c.env == nil:
			err = c.startRole(request)
		case request.Body.Type == node.Operation && c.env != nil:
			c.env.Go(func() { c.sendReply(request, c.handleOperation(request.Body.Value)) })
		default:
			c.sendReply(request, node.Body{Type: node.Error, Code: node.NotSupported, Text: "unexpected " + request.Body.Type})
		}
		if err != nil {
			return err
		}
	}
}

func (c *child) sendReply(request node.Message, body node.Body) {
	if c.conn.Send(request.Reply(body)) != nil {
		exitProcess(errParentExited)
	}
}

func (c *child) startRole(request node.Message) error {
	var s childConfig
	if err := json.Unmarshal(request.Body.Value, &s); err != nil {
		return err
	}
	strategy, err := findStrategy(s.Strategy)
	if err != nil {
		return err
	}
	roleIndex := slices.IndexFunc(strategy.Processes, func(p strategies.Process) bool { return p.Name == s.Role })
	if roleIndex < 0 {
		return fmt.Errorf("the strategy %q that was given to live.Main has no process %q", s.Strategy, s.Role)
	}
	if c.env, err = newClientEnv(context.Background(), s.Config); err != nil {
		return err
	}
	c.env.Go(func() {
		var err error
		if c.handler, err = strategy.Processes[roleIndex].Start(c.env); err != nil {
			exitProcess(err)
		}
		if c.handler == nil && s.Role == strategies.App && !strategy.Consumes {
			exitProcess(fmt.Errorf("the Start of process %q returned no Handler", s.Role))
		}
		c.sendReply(request, node.Body{Type: node.InitOK})
	})
	return nil
}

func (c *child) handleOperation(encoded []byte) node.Body {
	op, err := decodeOperation(encoded)
	if err != nil {
		return node.Body{Type: node.Error, Code: node.Malformed, Text: err.Error()}
	}
	switch err := c.handler(op); {
	case err == nil:
		return node.Body{Type: node.OperationOK}
	case errors.Is(err, strategies.ErrAborted):
		return node.Body{Type: node.Error, Code: node.Abort, Text: err.Error()}
	default:
		return node.Body{Type: node.Error, Code: node.Crash, Text: err.Error()}
	}
}
