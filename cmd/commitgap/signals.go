package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// newSignalContext returns a context that SIGINT, SIGTERM and SIGHUP cancel. A further SIGINT or SIGTERM ends the
// process at once, and the watchdog cleans up. A further SIGHUP does not, since closing a terminal can send two.
func newSignalContext() context.Context {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signals = append(signals, syscall.SIGHUP)
		discardSignal(syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	return ctx
}

// discardSignal disables the default action of sig. Unlike with signal.Ignore, child processes do not inherit that.
func discardSignal(sig os.Signal) { signal.Notify(make(chan os.Signal, 1), sig) }
