package rocketmq

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Properties that the broker and the clients interpret.
const (
	PropertyKeys          = "KEYS"
	PropertyTags          = "TAGS"
	PropertyUniqueKey     = "UNIQ_KEY"
	PropertyRealTopic     = "REAL_TOPIC"              // the destination of a half or parked message
	PropertyChecks        = "TRANSACTION_CHECK_TIMES" // the number of check-backs so far
	PropertyHalf          = "TRAN_MSG"
	PropertyProducerGroup = "PGROUP"
)

// The bits of a message's system flag.
const (
	sysCompressed  = 1 << 0
	sysPrepared    = 1 << 2
	sysBornHostV6  = 1 << 4
	sysStoreHostV6 = 1 << 5
	sysCodec       = 7 << 8
	sysLZ4         = 1 << 8
	sysZstd        = 2 << 8
)

// The magic numbers of the two stored forms. The second has a two-byte topic length.
const (
	magicV1 = 0xdaa320a7
	magicV2 = 0xdaa320ab
)

// maxBodySize bounds a body once it is decompressed.
const maxBodySize = 64 << 20

// A Message is a message to send, or one that the broker has stored.
type Message struct {
	Topic      string
	Queue      int
	Properties map[string]string
	Body       []byte // never compressed

	QueueOffset, CommitLogOffset int64 // set in a stored message
	StoreTimestamp               int64 // likewise, in Unix milliseconds
}

// Keys returns the message's keys.
func (m *Message) Keys() []string { return strings.Fields(m.Properties[PropertyKeys]) }

// Tag returns the message's tag, if it has one.
func (m *Message) Tag() string { return m.Properties[PropertyTags] }

// DecodeMessages decodes stored messages, as a pull's reply or a check-back carries them.
func DecodeMessages(data []byte) ([]Message, error) {
	var messages []Message
	for all := (byteReader{data: data}); len(all.data) > 0; {
		message, err := decodeMessage(all.readBytes(all.readInt(4) - 4))
		if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	return messages, nil
}

func decodeMessage(data []byte) (m Message, err error) {
	c := byteReader{data: data}
	magic := c.readInt(4)
	c.readBytes(4) // checksum
	m.Queue = int(c.readInt(4))
	c.readBytes(4) // the user's flag
	m.QueueOffset, m.CommitLogOffset = c.readInt(8), c.readInt(8)
	sysFlag := c.readInt(4)
	for _, v6 := range []int64{sysBornHostV6, sysStoreHostV6} {
		m.StoreTimestamp = c.readInt(8) // the second of the two timestamps
		c.readBytes(4 + 4)              // address, port
		if sysFlag&v6 != 0 {
			c.readBytes(16 - 4)
		}
	}
	c.readBytes(4 + 8) // times consumed, offset of the half message
	m.Body = c.readLengthPrefixed(4)
	if magic == magicV2 {
		m.Topic = string(c.readLengthPrefixed(2))
	} else {
		m.Topic = string(c.readLengthPrefixed(1))
	}
	m.Properties = DecodeProperties(string(c.readLengthPrefixed(2)))
	if c.isTruncated || magic != magicV1 && magic != magicV2 {
		return m, fmt.Errorf("%w: not a stored message", ErrMalformed)
	}
	if sysFlag&sysCompressed != 0 {
		if m.Body, err = decompress(sysFlag&sysCodec, m.Body); err != nil {
			return m, fmt.Errorf("%w: body at offset %d of %.127q: %w", ErrMalformed, m.QueueOffset, m.Topic, err)
		}
	}
	return m, nil
}

func decompress(codec int64, body []byte) ([]byte, error) {
	var decompressed io.Reader
	switch compressed := bytes.NewReader(body); codec {
	case sysLZ4:
		decompressed = lz4.NewReader(compressed)
	case sysZstd:
		decoder, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBodySize))
		if err != nil {
			return nil, err
		}
		defer decoder.Close()
		decompressed = decoder
	default:
		var err error
		if decompressed, err = zlib.NewReader(compressed); err != nil {
			return nil, err
		}
	}
	body, err := io.ReadAll(io.LimitReader(decompressed, maxBodySize+1))
	if len(body) > maxBodySize {
		return nil, fmt.Errorf("larger than %d MiB", maxBodySize>>20)
	}
	return body, err
}

// DecodeProperties decodes a message's properties, as sends and stored messages carry them.
func DecodeProperties(text string) map[string]string {
	properties := map[string]string{}
	for pair := range strings.SplitSeq(text, "\x02") {
		if name, value, ok := strings.Cut(pair, "\x01"); ok {
			properties[name] = value
		}
	}
	return properties
}

func encodeProperties(properties map[string]string) (string, error) {
	var text strings.Builder
	for name, value := range properties {
		if strings.ContainsAny(name+value, "\x01\x02") {
			return "", fmt.Errorf("property %.40q contains the byte 1 or 2, which RocketMQ uses as separators", name)
		}
		text.WriteString(name + "\x01" + value + "\x02")
	}
	return text.String(), nil
}
