package deployment

import (
	"context"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/link"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
)

// Endpoints are where one process reaches the servers: at its own proxies, unless the deployment is direct.
type Endpoints struct{ Database, Broker launcher.Endpoint }

// A Step is a step of the named process.
type Step struct {
	Process string
	Phase   faults.Phase
	Step    faults.Step
	Wire    string
	Topics  []string // of a send
}

// A route leads from one process to one server, and outlives the process's restarts. It is zero in a direct deployment.
type route struct {
	proxy          *proxy.Proxy
	discoveryProxy *proxy.Proxy // if the server has a DiscoveryAddress
	link           *link.Link
	linkState      faults.Link // as the driver set it
}

// A heldStep waits in its proxy for the decision whether to forward it.
type heldStep struct {
	process *supervisedProcess
	forward chan bool
}

func (d *Deployment) startProxies() (err error) {
	if d.network, err = link.New(); err != nil {
		return err
	}
	for _, p := range d.processes {
		if err := d.startRoute(p, faults.DB, d.config.Lease.Database.NewProtocol()); err != nil {
			return err
		}
		if err := d.startRoute(p, faults.Broker, d.config.Lease.Broker.NewProtocol()); err != nil {
			return err
		}
	}
	return nil
}

func (d *Deployment) startRoute(p *supervisedProcess, server faults.Server, protocol proxy.Protocol) (err error) {
	r, endpoint := &p.routes[server], d.config.Lease.Server(server).Endpoint
	if r.link, err = d.network.Open(endpoint.Address); err != nil {
		return err
	}
	interceptor := func(step proxy.Step) bool { return d.interceptStep(p, step) }
	if r.proxy, err = proxy.Start(proxy.Config{Upstream: r.link.Addr(), Protocol: protocol, Interceptor: interceptor}); err != nil {
		return err
	}
	if endpoint.DiscoveryAddress != "" {
		r.discoveryProxy, err = proxy.Start(proxy.Config{Upstream: endpoint.DiscoveryAddress, Protocol: protocol, AdvertisedAddress: r.proxy.Addr()})
	}
	return err
}

func (d *Deployment) closeProxies() {
	for _, p := range d.processes {
		for _, processProxy := range p.listProxies() {
			processProxy.Close()
		}
	}
	if d.network != nil {
		d.network.Close()
	}
}

func (p *supervisedProcess) listProxies() (proxies []*proxy.Proxy) {
	for i := range p.routes {
		for _, routeProxy := range []*proxy.Proxy{p.routes[i].proxy, p.routes[i].discoveryProxy} {
			if routeProxy != nil {
				proxies = append(proxies, routeProxy)
			}
		}
	}
	return proxies
}

// Endpoints returns where a process reaches the servers.
func (d *Deployment) Endpoints(processIndex int) Endpoints {
	routes, lease := &d.processes[processIndex].routes, d.config.Lease
	return Endpoints{
		Database: routes[faults.DB].redirect(lease.Database.Endpoint()),
		Broker:   routes[faults.Broker].redirect(lease.Server(faults.Broker).Endpoint),
	}
}

func (r *route) redirect(endpoint launcher.Endpoint) launcher.Endpoint {
	if r.proxy != nil {
		endpoint.Address = r.proxy.Addr()
	}
	if r.discoveryProxy != nil {
		endpoint.DiscoveryAddress = r.discoveryProxy.Addr()
	}
	return endpoint
}

// interceptStep blocks for as long as the driver holds the step.
func (d *Deployment) interceptStep(p *supervisedProcess, step proxy.Step) (forward bool) {
	var decision chan bool
	applyAction := func(runDriver *driver.Driver) {
		if runDriver.IsDone() {
			return
		}
		if step.Step == faults.DBCommit && step.Phase == faults.After {
			d.run.observer.ExpectCommit()
		} else if step.Step.Server() == faults.Broker {
			d.run.observer.Reader.Wake()
		}
		action := runDriver.OnStep(p.index, step.Phase, step.Step, step.Wire)
		forward = !action.CloseConnection && !p.isKilled
		if forward && action.Hold != 0 {
			decision = make(chan bool, 1)
			d.holds[action.Hold] = heldStep{p, decision}
		}
	}
	d.withLock(func() {
		forward = !p.isKilled
		if !forward || d.config.OnStep != nil && d.config.OnStep(Step{p.name, step.Phase, step.Step, step.Wire, step.Topics}) {
			return
		}
		d.lastStepTime = time.Now()
		d.callDriver(p.index, applyAction)
	})
	if decision == nil {
		return forward
	}
	select {
	case forward = <-decision:
		return forward
	case <-d.ctx.Done():
		return false
	}
}

// LastStepTime returns when a proxy last saw a step that was not ignored.
func (d *Deployment) LastStepTime() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lastStepTime
}

// Release implements [driver.Environment].
func (d *Deployment) Release(id driver.HoldID) {
	if held, ok := d.holds[id]; ok {
		delete(d.holds, id)
		held.forward <- true
	}
}

// closeConnections discards every request of a killed process that has not been forwarded.
func (d *Deployment) closeConnections(p *supervisedProcess) {
	for _, processProxy := range p.listProxies() {
		processProxy.CloseConnections()
	}
	for id, held := range d.holds {
		if held.process == p {
			delete(d.holds, id)
			held.forward <- false
		}
	}
}

// SetLink implements [driver.Environment].
func (d *Deployment) SetLink(processIndex int, server faults.Server, state faults.Link) {
	r := &d.processes[processIndex].routes[server]
	r.linkState = state
	state.BlockRequests = state.BlockRequests || d.servers[server] == serverRestarting
	r.link.Set(state)
}

func (d *Deployment) setServerState(server faults.Server, state serverState) {
	d.servers[server] = state
	for _, p := range d.processes {
		d.SetLink(p.index, server, p.routes[server].linkState)
	}
}

// Fence waits for the responses to all commits forwarded so far.
func (d *Deployment) Fence(ctx context.Context) error {
	for _, p := range d.processes {
		if err := p.routes[faults.DB].proxy.WaitForCommits(ctx); err != nil {
			return err
		}
	}
	return nil
}

// HasConnectedToDatabase reports whether a process has ever opened a connection to its database proxy.
func (d *Deployment) HasConnectedToDatabase(processIndex int) bool {
	return d.processes[processIndex].routes[faults.DB].proxy.Stats().Connections > 0
}

// ListWarnings returns what the proxies could not decode, each after the name of its process.
func (d *Deployment) ListWarnings() (warnings []string) {
	for _, p := range d.processes {
		for _, processProxy := range p.listProxies() {
			for _, warning := range processProxy.Warnings() {
				warnings = append(warnings, p.name+": "+warning)
			}
		}
	}
	return warnings
}

func (d *Deployment) sumProxyStats() (sum proxy.Stats) {
	for _, p := range d.processes {
		for _, processProxy := range p.listProxies() {
			stats := processProxy.Stats()
			sum.RoundTrips += stats.RoundTrips
			sum.Sends += stats.Sends
		}
	}
	return sum
}

// recordProxyStats adds the proxies' counts and warnings to a run's history.
func (d *Deployment) recordProxyStats(r *run) {
	stats := d.sumProxyStats()
	r.driver.History().Costs.RoundTrips += int(stats.RoundTrips - r.initialStats.RoundTrips)
	for _, warning := range d.ListWarnings() {
		r.driver.OnObserved(models.Event{Type: models.Remark, Note: warning})
	}
	if !d.config.Direct && stats.Sends == r.initialStats.Sends && r.observer.RecordCount() > 0 {
		r.driver.OnObserved(models.Event{Type: models.Unsound, Note: "records arrived though no proxy forwarded a send, so a process bypassed its proxy"})
	}
}
