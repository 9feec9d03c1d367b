//go:build servers

package memorytest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"os"
	"sync"

	"github.com/commitgap/commitgap/live/internal/adapter"
)

// A request is one line of JSON, and so is its response. A connection has one request.
type request struct {
	Command         string           // "create", "publish", "read" or "reset"
	PartitionCounts map[string]int   // of create
	Records         []adapter.Record // of publish
	Offset          int64            // of read
}

type response struct {
	Error           string
	PartitionCounts map[string]int
	Records         []adapter.Record // of every topic, from the request's Offset on
	EndOffset       int64
}

func sendRequest(ctx context.Context, address string, r request) (result response, err error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return result, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = json.NewEncoder(conn).Encode(r); err == nil {
		err = json.NewDecoder(conn).Decode(&result)
	}
	if result.Error != "" {
		return result, errors.New(result.Error)
	}
	return result, err
}

// A broker holds one log for all topics. Offsets keep growing across a reset.
type broker struct {
	partitionCounts map[string]int
	startOffset     int64
	records         []adapter.Record
}

func (b *broker) apply(r request) response {
	var records []adapter.Record
	switch r.Command {
	case "create":
		for topic, count := range r.PartitionCounts {
			b.partitionCounts[topic] = count
		}
	case "publish":
		for _, record := range r.Records {
			count := b.partitionCounts[record.Topic]
			if count == 0 {
				return response{Error: fmt.Sprintf("topic %q does not exist", record.Topic)}
			}
			if record.Partition == adapter.PartitionByKey {
				record.Partition = int(crc32.ChecksumIEEE(record.Key) % uint32(count)) // 0 for no key
			}
			b.records = append(b.records, record)
		}
	case "read":
		records = b.records[max(r.Offset-b.startOffset, 0):]
	case "reset":
		*b = broker{partitionCounts: map[string]int{}, startOffset: b.startOffset + int64(len(b.records))}
	}
	return response{PartitionCounts: b.partitionCounts, Records: records, EndOffset: b.startOffset + int64(len(b.records))}
}

// runBroker serves requests at address. It replays a journal of its writes, so that they survive a crash.
func runBroker(address string) error {
	journal, err := os.OpenFile("journal", os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	b := &broker{partitionCounts: map[string]int{}}
	for decoder := json.NewDecoder(journal); decoder.More(); {
		var r request
		if err := decoder.Decode(&r); err != nil {
			return err
		}
		b.apply(r)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	var mu sync.Mutex
	serve := func(conn io.ReadWriter) error {
		var r request
		if err := json.NewDecoder(conn).Decode(&r); err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		if r.Command != "read" {
			if err := json.NewEncoder(journal).Encode(r); err != nil {
				return err
			}
		}
		return json.NewEncoder(conn).Encode(b.apply(r))
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() {
			defer conn.Close()
			_ = serve(conn) // the client sees the closed connection
		}()
	}
}
