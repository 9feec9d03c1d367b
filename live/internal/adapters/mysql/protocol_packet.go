package mysql

import (
	"encoding/binary"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

const (
	packetHeaderSize = 4        // a packet's length and sequence id
	maxPayloadSize   = 0xffffff // a payload of this size continues in the next packet
)

// A packet is the head of a message, which may continue in further packets.
type packet struct {
	head     []byte
	restSize int
}

func readPacket(s *proxy.Stream, maxHeadSize int) (packet, error) {
	prefix, err := s.Peek(packetHeaderSize)
	if err != nil {
		return packet{}, err
	}
	head, restSize, err := s.ReadHead(packetHeaderSize+int(binary.LittleEndian.Uint32(prefix)&maxPayloadSize), maxHeadSize)
	return packet{head, restSize}, err
}

func (p packet) payload() []byte           { return p.head[packetHeaderSize:] }
func (p packet) sequenceID() byte          { return p.head[3] }
func (p packet) isContinued() bool         { return len(p.payload())+p.restSize == maxPayloadSize }
func (p packet) hasHeader(b byte) bool     { return len(p.payload()) > 0 && p.payload()[0] == b }
func (p packet) newReader() *payloadReader { return &payloadReader{p.payload()} }

// forward forwards p and its continuations.
func (p packet) forward(s *proxy.Stream) (err error) {
	for {
		if err = s.Forward(p.head, p.restSize); err != nil || !p.isContinued() {
			return err
		}
		if p, err = readPacket(s, packetHeaderSize); err != nil {
			return err
		}
	}
}

// A payloadReader returns zeros past the end of data.
type payloadReader struct{ data []byte }

func (r *payloadReader) readBytes(n uint64) []byte {
	n = min(n, uint64(len(r.data)))
	prefix := r.data[:n]
	r.data = r.data[n:]
	return prefix
}

func (r *payloadReader) readFixedInt(size uint64) (n uint64) {
	for i, b := range r.readBytes(size) {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (r *payloadReader) readLengthEncodedInt() uint64 {
	switch first := r.readFixedInt(1); first {
	case 0xfc:
		return r.readFixedInt(2)
	case 0xfd:
		return r.readFixedInt(3)
	case 0xfe:
		return r.readFixedInt(8)
	default:
		return first
	}
}

// fixedTypeSizes has the sizes of the column types whose values have no length prefix.
var fixedTypeSizes = map[byte]uint64{1: 1, 2: 2, 3: 4, 4: 4, 5: 8, 6: 0, 8: 8, 9: 4, 13: 2}

// skipQueryAttributes consumes the named values that precede a query's text.
func (r *payloadReader) skipQueryAttributes() {
	count := min(r.readLengthEncodedInt(), uint64(len(r.data)))
	r.readLengthEncodedInt() // parameter_set_count, always 1
	if count == 0 {
		return
	}
	nullBitmap := r.readBytes((count + 7) / 8)
	r.readBytes(1) // new_params_bind_flag, always 1
	columnTypes := make([]byte, count)
	for i := range columnTypes {
		columnTypes[i] = byte(r.readFixedInt(2))
		r.readBytes(r.readLengthEncodedInt()) // the name
	}
	for i, columnType := range columnTypes {
		if i/8 < len(nullBitmap) && nullBitmap[i/8]&(1<<(i%8)) != 0 {
			continue
		}
		size, isFixed := fixedTypeSizes[columnType]
		if !isFixed {
			size = r.readLengthEncodedInt()
		}
		r.readBytes(size)
	}
}
