package deployment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/live/internal/process"
)

const (
	maxLogCount    = 4 // per process, one for each incarnation
	logLineCount   = 100
	errorLineCount = 20
)

func (p *supervisedProcess) addLog(log *process.Log) {
	p.logs = append(p.logs[max(len(p.logs)-maxLogCount+1, 0):], log)
}

// Logs returns the end of each process's output over its latest incarnations, by process name, if it wrote any.
func (d *Deployment) Logs() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	logs := map[string]string{}
	for _, p := range d.processes {
		var tails []string
		for _, log := range p.logs {
			if tail := log.Tail(logLineCount); tail != "" {
				tails = append(tails, tail+"\n")
			}
		}
		if len(tails) > 0 {
			logs[p.name] = strings.Join(tails, "--- started again ---\n")
		}
	}
	return logs
}

// AppendLogs adds the last output of each process to an error.
func (d *Deployment) AppendLogs(err error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.processes {
		for _, log := range slices.Backward(p.logs) {
			if tail := log.Tail(errorLineCount); tail != "" {
				err = fmt.Errorf("%w\nthe end of the log of %s:\n%s", err, p.name, tail)
				break
			}
		}
	}
	return err
}
