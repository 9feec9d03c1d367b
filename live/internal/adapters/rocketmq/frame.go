package rocketmq

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
)

// The codes of requests.
const (
	CodeSend                = 10
	CodePull                = 11
	CodeQueryOffset         = 14
	CodeUpdateOffset        = 15
	CodeCreateTopic         = 17
	CodeUpdateConfig        = 25
	CodeMaxOffset           = 30
	CodeHeartbeat           = 34
	CodeUnregister          = 35
	CodeEndTransaction      = 37
	CodeConsumerList        = 38
	CodeCheck               = 39
	CodeLock                = 41
	codeUnlock              = 42
	CodeRoute               = 105
	CodeClusterInfo         = 106
	CodeProducerConnections = 204
	CodeDeleteTopic         = 215
	CodeDeleteRoute         = 216
	CodeSendV2              = 310
	CodeSendBatch           = 320
	CodeTopicConfig         = 351
	CodeLitePull            = 361
)

// The codes of replies.
const (
	StatusOK             = 0
	statusError          = 1
	statusFlushTimeout   = 10
	statusNoReplica      = 11
	statusReplicaTimeout = 12
	statusNoTopic        = 17
	statusNothingNew     = 19
	statusPullAgain      = 20
	statusOffsetMoved    = 21
	statusNoOffset       = 22
)

// The bits of [Frame.Flag].
const (
	FlagReply  = 1
	FlagOneWay = 2
)

// PrefixSize is the number of bytes before a frame's header.
const PrefixSize = 8

// maxFrameSize is the limit that brokers and clients set themselves.
const maxFrameSize = 16 << 20

// protocolVersion is the release that encoded frames declare, 4.9.4. Brokers send check-backs only to 3.0.11 and later.
const protocolVersion = 401

// ErrMalformed reports bytes that are not what the protocol prescribes.
var ErrMalformed = errors.New("malformed RocketMQ data")

// A Frame is a request or a reply.
type Frame struct {
	Code   int   // the request code; in a reply, the status
	Opaque int32 // pairs a reply with its request
	Flag   int
	Remark string
	Fields map[string]string
	Body   []byte
	Binary bool // the header is in the binary form, not JSON
}

// IsReply reports whether the frame answers a request. Both sides send requests, so check this first.
func (f *Frame) IsReply() bool { return f.Flag&FlagReply != 0 }

// IsOneWay reports whether the request has no reply.
func (f *Frame) IsOneWay() bool { return f.Flag&FlagOneWay != 0 }

// Stored reports whether a reply to a send says that the broker has the message, if perhaps not yet on disk.
func (f *Frame) Stored() bool {
	return f.Code == StatusOK || f.Code == statusFlushTimeout || f.Code == statusNoReplica || f.Code == statusReplicaTimeout
}

// Number returns a field that holds a number.
func (f *Frame) Number(field string) (int64, error) {
	n, err := strconv.ParseInt(f.Fields[field], 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%w: field %s = %.40q is not a number", ErrMalformed, field, f.Fields[field])
	}
	return n, nil
}

// ParseSizes returns the sizes of the header and the body that follow a frame's prefix.
func ParseSizes(prefix []byte) (header, body int, err error) {
	if len(prefix) < PrefixSize || prefix[4] > 1 {
		return 0, 0, ErrMalformed
	}
	header = int(binary.BigEndian.Uint32(prefix[4:]) & 0xffffff)
	body = int(int32(binary.BigEndian.Uint32(prefix))) - 4 - header
	if body < 0 {
		return 0, 0, ErrMalformed
	}
	return header, body, nil
}

// DecodeHeader decodes a frame's prefix and header, and ignores what follows them.
func DecodeHeader(data []byte) (*Frame, error) {
	size, _, err := ParseSizes(data)
	if err != nil || len(data) < PrefixSize+size {
		return nil, ErrMalformed
	}
	header := data[PrefixSize : PrefixSize+size]
	if data[4] == 1 {
		return decodeBinary(header)
	}
	return decodeJSON(header)
}

// ReadFrame reads one whole frame.
func ReadFrame(r io.Reader) (*Frame, error) {
	var data bytes.Buffer // grows with the bytes received, not with the declared length
	if _, err := io.CopyN(&data, r, PrefixSize); err != nil {
		return nil, err
	}
	header, body, err := ParseSizes(data.Bytes())
	if err != nil || header+body > maxFrameSize {
		return nil, ErrMalformed
	}
	if _, err := io.CopyN(&data, r, int64(header+body)); err != nil {
		return nil, err
	}
	frame, err := DecodeHeader(data.Bytes())
	if err == nil && body > 0 {
		frame.Body = data.Bytes()[PrefixSize+header:]
	}
	return frame, err
}

// Encode returns the frame in its wire format.
func (f *Frame) Encode() []byte {
	encodeHeader, serializationType := f.encodeJSONHeader, uint32(0)
	if f.Binary {
		encodeHeader, serializationType = f.encodeBinaryHeader, 1<<24
	}
	encoded := encodeHeader()
	data := binary.BigEndian.AppendUint32(nil, uint32(4+len(encoded)+len(f.Body)))
	data = binary.BigEndian.AppendUint32(data, serializationType|uint32(len(encoded)))
	return append(append(data, encoded...), f.Body...)
}

type jsonHeader[Value any] struct {
	Code     int              `json:"code"`
	Language any              `json:"language"`
	Version  int              `json:"version"`
	Opaque   int32            `json:"opaque"`
	Flag     int              `json:"flag"`
	Remark   string           `json:"remark,omitempty"`
	Fields   map[string]Value `json:"extFields,omitempty"`
}

func (f *Frame) encodeJSONHeader() []byte {
	header, _ := json.Marshal(jsonHeader[string]{f.Code, "GO", protocolVersion, f.Opaque, f.Flag, f.Remark, f.Fields}) // numbers and strings cannot fail
	return header
}

// A lenientString also accepts an unquoted number or boolean, as the broker does.
type lenientString string

func (s *lenientString) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = lenientString(data)
	return nil
}

func decodeJSON(data []byte) (*Frame, error) {
	var header jsonHeader[lenientString]
	if err := json.Unmarshal(data, &header); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	frame := &Frame{Code: header.Code, Opaque: header.Opaque, Flag: header.Flag, Remark: header.Remark, Fields: map[string]string{}}
	for name, value := range header.Fields {
		frame.Fields[name] = string(value)
	}
	return frame, nil
}

func (f *Frame) encodeBinaryHeader() []byte {
	const languageGo = 9
	order := binary.BigEndian
	var fields []byte
	for name, value := range f.Fields {
		fields = append(order.AppendUint16(fields, uint16(len(name))), name...)
		fields = append(order.AppendUint32(fields, uint32(len(value))), value...)
	}
	data := append(order.AppendUint16(nil, uint16(f.Code)), languageGo)
	data = order.AppendUint16(data, protocolVersion)
	data = order.AppendUint32(order.AppendUint32(data, uint32(f.Opaque)), uint32(f.Flag))
	data = append(order.AppendUint32(data, uint32(len(f.Remark))), f.Remark...)
	return append(order.AppendUint32(data, uint32(len(fields))), fields...)
}

func decodeBinary(data []byte) (*Frame, error) {
	c := byteReader{data: data}
	frame := &Frame{Binary: true, Code: int(c.readInt(2)), Fields: map[string]string{}}
	c.readBytes(3) // language and version
	frame.Opaque, frame.Flag = int32(c.readInt(4)), int(c.readInt(4))
	frame.Remark = string(c.readLengthPrefixed(4))
	fields := byteReader{data: c.readLengthPrefixed(4)}
	for len(fields.data) > 0 {
		name := string(fields.readLengthPrefixed(2))
		frame.Fields[name] = string(fields.readLengthPrefixed(4))
	}
	if c.isTruncated || fields.isTruncated {
		return nil, ErrMalformed
	}
	return frame, nil
}

// A byteReader reads big-endian data. Past the end it returns zeros and sets isTruncated.
type byteReader struct {
	data        []byte
	isTruncated bool
}

func (c *byteReader) readBytes(n int64) []byte {
	if n < 0 || n > int64(len(c.data)) {
		c.data, c.isTruncated = nil, true
		return nil
	}
	prefix := c.data[:n:n]
	c.data = c.data[n:]
	return prefix
}

func (c *byteReader) readInt(width int64) (n int64) {
	for _, b := range c.readBytes(width) {
		n = n<<8 | int64(b)
	}
	return n
}

// readLengthPrefixed reads bytes that follow their length.
func (c *byteReader) readLengthPrefixed(width int64) []byte { return c.readBytes(c.readInt(width)) }
