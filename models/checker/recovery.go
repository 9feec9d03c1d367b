package checker

import (
	"github.com/commitgap/commitgap/models"
)

// findUnrecoveredProcess returns the name of a process that committed none of the probes that it received before
// StageRestart, or "". The absence of anomalies is no evidence for a process that has stopped working.
func (x *historyIndex) findUnrecoveredProcess() string {
	var probed, recovered [256]bool
	restart := x.StageStartOrEnd(models.StageRestart)
	for op := len(x.States) - 1; op > 0 && x.OperationAt(op).Probe; op-- {
		if state := &x.States[op]; state.Invoked != 0 && state.Invoked < restart {
			process := x.EventAt(state.Invoked).Process
			probed[process] = true
			recovered[process] = recovered[process] || state.RowCount > 0
		}
	}
	for i, process := range x.History.Processes {
		if probed[i] && !recovered[i] {
			return process.Name
		}
	}
	return ""
}
