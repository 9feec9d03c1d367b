package launcher

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// A server's ports come from below the range that systems give to outgoing connections,
// so that no client is assigned one of them while the server is down.
const (
	portsPerServer = 4
	lowestPort     = 12000
	portBlockCount = 4000
)

// reservePorts finds a block of free TCP ports. Until release it binds the first port number in UDP,
// which locks the block against every commitgap on this machine, even while the server is down.
func reservePorts() (firstPort int, release func(), err error) {
	for range 100 {
		firstPort = lowestPort + portsPerServer*rand.N(portBlockCount)
		var lock net.PacketConn
		if lock, err = net.ListenPacket("udp", net.JoinHostPort(loopback, strconv.Itoa(firstPort))); err != nil {
			continue
		}
		if err = checkPortsFree(firstPort); err == nil {
			return firstPort, func() { lock.Close() }, nil
		}
		lock.Close()
	}
	return 0, nil, fmt.Errorf("finding free loopback ports: %w", err)
}

func checkPortsFree(firstPort int) error {
	for i := range portsPerServer {
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(firstPort+i)))
		if err != nil {
			return err
		}
		listener.Close()
	}
	return nil
}

// ReservePort finds a free port for a process that is restarted on it, and locks it against other runs until release.
func ReservePort() (port int, release func(), err error) { return reservePorts() }
