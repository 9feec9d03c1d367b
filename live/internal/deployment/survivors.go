package deployment

import (
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/process"
	"github.com/commitgap/commitgap/models"
)

// keepSockets duplicates the sockets of a process's connections, so that checkKill can see whether the client closes them.
func (i *Incarnation) keepSockets(p *supervisedProcess) {
	for _, processProxy := range p.listProxies() {
		i.sockets = append(i.sockets, processProxy.DuplicateClientSockets()...)
	}
}

// checkKill follows the exit of a process. If a fault killed it and part of it still runs, the run is invalid.
func (d *Deployment) checkKill(p *supervisedProcess, incarnation *Incarnation, exitErr error) {
	wasKilled := false
	d.withLock(func() {
		wasKilled = incarnation.wasKilled
		if wasKilled { // a survivor may have connected again
			incarnation.keepSockets(p)
			d.closeConnections(p)
		}
	})
	defer incarnation.sockets.Close()
	if !wasKilled {
		return
	}
	if evidence := findSurvivor(incarnation, exitErr); evidence != "" {
		note := fmt.Sprintf("%s survived its kill: %s. Its run command must start the program itself, as the same user, "+
			"and not through an outside supervisor or build daemon", p.name, evidence)
		d.WithDriver(func(runDriver *driver.Driver) { runDriver.OnObserved(models.Event{Type: models.Unsound, Note: note}) })
	}
}

// findSurvivor returns the evidence that part of a killed process still runs, or "" if there is none.
func findSurvivor(incarnation *Incarnation, exitErr error) string {
	if survivors, ok := errors.AsType[*process.SurvivorError](exitErr); ok {
		return survivors.Error()
	}
	if incarnation.ListenAddress != "" {
		if conn, err := net.DialTimeout("tcp", incarnation.ListenAddress, time.Second); err == nil {
			conn.Close()
			return "its port still accepts connections"
		}
	}
	if incarnation.sockets.HasOpenPeer() {
		return "a connection to the database or the broker is still open"
	}
	return ""
}
