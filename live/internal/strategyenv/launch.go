package strategyenv

import (
	"context"
	"encoding/json"
	"os"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/node"
	"github.com/commitgap/commitgap/live/internal/process"
	"github.com/commitgap/commitgap/models"
)

// initMessageID is the id of a child's first request. An operation's id is that plus its number.
const initMessageID = 1

// launchChild runs this executable again as one of the strategy's processes.
func (e *environment) launchChild(incarnation *deployment.Incarnation) (process.Process, error) {
	initMessage, err := e.buildInitMessage(incarnation)
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	goRuntimeEnv := process.SelectEnv("GOCOVERDIR", "GODEBUG", "GORACE", "GOTRACEBACK")
	child, err := process.Start(process.Options{
		Command: []string{"/bin/sh", "-c", childScript, executable}, Stdin: true, Stdout: true,
		Env: append(goRuntimeEnv, childVariable+"=1", procVariable+"="+os.DevNull),
	})
	if err != nil {
		return nil, err
	}
	conn := node.NewConn(child.Stdout, child.Stdin)
	requests := deployment.NewQueue[node.Message]()
	requests.Put(initMessage)
	incarnation.WithDriver(func(*driver.Driver) { e.requests[incarnation.Process] = requests })
	e.Go(func(context.Context) error {
		for incarnation.Context.Err() == nil {
			for _, request := range requests.TakeAll(incarnation.Context) {
				_ = conn.Send(request) // it fails only if the child has exited, which the deployment reports
			}
		}
		return nil
	})
	incarnation.DelayExit(func() {
		defer child.Stdout.Close()
		for reply, err := conn.Receive(); err == nil; reply, err = conn.Receive() {
			e.handleReply(incarnation, reply.Body)
		}
		child.Kill() // it may only have closed its end of the pipe
	})
	return child, nil
}

func (e *environment) buildInitMessage(incarnation *deployment.Incarnation) (node.Message, error) {
	p := e.history.Processes[incarnation.Process]
	value, err := json.Marshal(childConfig{Strategy: e.strategy.Name, Role: p.Role, Config: envConfig{
		Instance: p.Name, InputPartition: int32(e.countAppsBefore(incarnation.Process)), Timers: e.history.Timers,
		DatabaseKind: e.databaseKind, Database: incarnation.Database, BrokerAddress: incarnation.Broker.Address, Namespace: e.namespace,
	}})
	body := node.Body{Type: node.Init, MsgID: initMessageID, NodeID: p.Name, NodeIDs: e.listProcessNames(), Value: value}
	return node.Message{Src: node.Client, Dest: p.Name, Body: body}, err
}

func (e *environment) handleReply(incarnation *deployment.Incarnation, reply node.Body) {
	outcome := models.Unknown
	switch {
	case reply.Type == node.InitOK:
		incarnation.Ready()
		return
	case reply.Type == node.OperationOK:
		outcome = models.Succeeded
	case reply.Code.Definite():
		outcome = models.Failed
	}
	incarnation.WithDriver(func(*driver.Driver) { e.Answer(reply.InReplyTo-initMessageID, outcome, reply.Text) })
}
