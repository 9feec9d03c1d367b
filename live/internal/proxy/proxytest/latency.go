package proxytest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/link"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// upstreamVariable marks a child process of the benchmark. It is empty for the server, and has the server's address for
// the process with the proxy and the link.
const upstreamVariable = "COMMITGAP_LATENCY_UPSTREAM"

// BenchmarkLatency times one step directly, through the link, and through proxy and link. As in a run, the client, the
// server and the proxy are three processes. The paths alternate and medians are compared, so that machine load affects
// them equally. It fails if proxy and link add more than twice what the link adds. b must be a top-level benchmark.
func (f Fixture) BenchmarkLatency(b *testing.B) {
	if upstream, isChild := os.LookupEnv(upstreamVariable); isChild {
		f.runChild(upstream)
	}
	addresses := startChild(b, "")
	addresses = append(addresses, startChild(b, addresses[0])...)
	response := make([]byte, proxy.BufferSize)
	roundTrip := func(client net.Conn, e Exchange) {
		Must(client.Write(e.Request))
		Must(io.ReadFull(client, response[:len(e.Response)]))
	}
	var clients [3]net.Conn
	for i, address := range addresses {
		clients[i] = Must(net.Dial("tcp", address))
		defer clients[i].Close()
		for _, e := range f.Handshake {
			roundTrip(clients[i], e)
		}
	}

	var durations [3][]time.Duration
	for b.Loop() {
		for i, client := range clients {
			for range 20 { // consecutively, so that few round trips overlap with another path's work
				start := time.Now()
				roundTrip(client, f.Write)
				durations[i] = append(durations[i], time.Since(start))
			}
		}
	}
	var medians [3]float64
	for i, path := range []string{"direct", "link", "proxy+link"} {
		slices.Sort(durations[i])
		medians[i] = float64(durations[i][len(durations[i])/2]) / float64(time.Microsecond)
		b.ReportMetric(medians[i], path+"-µs")
	}
	ratio := (medians[2] - medians[0]) / (medians[1] - medians[0])
	b.ReportMetric(ratio, "added-ratio")
	b.ReportMetric(0, "ns/op")
	if ratio > 2 {
		b.Errorf("proxy and link add %.2f times what the link adds: medians %.1f µs", ratio, medians)
	}
}

func startChild(b *testing.B, upstream string) (addresses []string) {
	child := exec.Command(Must(os.Executable()), "-test.run=^$", "-test.bench=^"+b.Name()+"$")
	child.Env = append(os.Environ(), upstreamVariable+"="+upstream)
	child.Stderr = os.Stderr
	stdin, stdout := Must(child.StdinPipe()), Must(child.StdoutPipe())
	Must(0, child.Start())
	b.Cleanup(func() {
		stdin.Close()
		Must(0, child.Wait())
	})
	return strings.Fields(Must(bufio.NewReader(stdout).ReadString('\n')))
}

// runChild prints the addresses that it listens on, and exits when its standard input ends.
func (f Fixture) runChild(upstream string) {
	if upstream != "" {
		linkAddress := Must(Must(link.New()).Open(upstream)).Addr()
		p := Must(proxy.Start(proxy.Config{Upstream: linkAddress, Protocol: f.NewProtocol(), Interceptor: func(proxy.Step) bool { return true }}))
		fmt.Println(linkAddress, p.Addr())
	} else {
		listener := Must(net.Listen("tcp", "127.0.0.1:0"))
		fmt.Println(listener.Addr())
		go func() {
			for {
				go f.serveClient(Must(listener.Accept()))
			}
		}()
	}
	Must(io.Copy(io.Discard, os.Stdin))
	os.Exit(0)
}

func (f Fixture) serveClient(client net.Conn) {
	defer client.Close()
	exchanges, request := slices.Concat(f.Handshake, []Exchange{f.Write}), make([]byte, proxy.BufferSize)
	for i := 0; ; i = min(i+1, len(exchanges)-1) {
		if _, err := io.ReadFull(client, request[:len(exchanges[i].Request)]); err != nil {
			return
		}
		_, _ = client.Write(exchanges[i].Response)
	}
}
