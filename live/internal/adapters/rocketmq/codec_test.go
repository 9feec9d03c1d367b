package rocketmq

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"reflect"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var sampleFrame = Frame{Code: CodeSendV2, Opaque: -7, Flag: FlagOneWay, Remark: "é", Fields: map[string]string{"i": "a\x01b\x02"}, Body: []byte("body")}

func TestFramesRoundTripInBothForms(t *testing.T) {
	for _, binary := range []bool{false, true} {
		expected := sampleFrame
		expected.Binary = binary
		data := expected.Encode()
		if actual := must(ReadFrame(bytes.NewReader(data))); !reflect.DeepEqual(*actual, expected) {
			t.Errorf("actual %+v, expected %+v", actual, expected)
		}
		for size := range data {
			if _, err := ReadFrame(bytes.NewReader(data[:size])); err == nil {
				t.Errorf("%d of %d bytes were accepted as a frame", size, len(data))
			}
		}
	}
}

func TestFieldsMayBeBareNumbers(t *testing.T) {
	if frame := must(decodeJSON([]byte(`{"language":"CPP","extFields":{"queueId":3}}`))); must(frame.Number("queueId")) != 3 {
		t.Errorf("actual %+v", frame)
	}
}

func TestImpossibleSizesAreRejected(t *testing.T) {
	for _, prefix := range []string{"\x7f\xff\xff\xff\x00\x00\x00\x02", "\x00\x00\x00\x04\x00\x00\x00\x09", "\x00\x00\x00\x04\x02\x00\x00\x00"} {
		if _, err := ReadFrame(bytes.NewReader([]byte(prefix))); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: %v", prefix, err)
		}
	}
}

// encodeStoredMessage encodes a message at offsets 5 and 6 of queue 4 in topic t.
func encodeStoredMessage(magic, sysFlag uint32, body []byte) []byte {
	const properties = "KEYS\x01a b\x02TAGS\x01tag\x02"
	order := binary.BigEndian
	data := order.AppendUint32(make([]byte, 4), magic)
	data = order.AppendUint64(order.AppendUint64(append(data, 0, 0, 0, 0, 0, 0, 0, 4, 0, 0, 0, 0), 5), 6)
	data = append(order.AppendUint32(data, sysFlag), make([]byte, 16+16+12)...)
	if sysFlag&sysStoreHostV6 != 0 {
		data = append(data, make([]byte, 12)...)
	}
	data = append(order.AppendUint32(data, uint32(len(body))), body...)
	if magic == magicV2 {
		data = append(data, 0)
	}
	data = append(order.AppendUint16(append(data, 1, 't'), uint16(len(properties))), properties...)
	order.PutUint32(data, uint32(len(data)))
	return data
}

func listStoredSamples() (samples [][]byte) {
	samples = append(samples, encodeStoredMessage(magicV1, 0, []byte("body")), encodeStoredMessage(magicV2, sysStoreHostV6, []byte("body")))
	for codec, writer := range map[uint32]func(io.Writer) io.WriteCloser{
		0:       func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		3 << 8:  func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		sysLZ4:  func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		sysZstd: func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) },
	} {
		var body bytes.Buffer
		w := writer(&body)
		must(io.WriteString(w, "body"))
		w.Close()
		samples = append(samples, encodeStoredMessage(magicV1, sysCompressed|codec, body.Bytes()))
	}
	return samples
}

func TestDecodeMessages(t *testing.T) {
	samples := listStoredSamples()
	messages := must(DecodeMessages(slices.Concat(samples...)))
	if len(messages) != len(samples) {
		t.Fatalf("%d messages, expected %d", len(messages), len(samples))
	}
	for i, m := range messages {
		if m.Topic != "t" || m.Queue != 4 || m.QueueOffset != 5 || m.CommitLogOffset != 6 || string(m.Body) != "body" ||
			m.Tag() != "tag" || !slices.Equal(m.Keys(), []string{"a", "b"}) {
			t.Errorf("message %d is %+v", i, m)
		}
	}
	for _, malformed := range [][]byte{samples[0][:50], {0, 0, 0, 0}, encodeStoredMessage(1, 0, nil), encodeStoredMessage(magicV1, sysCompressed, []byte("plain"))} {
		if _, err := DecodeMessages(malformed); !errors.Is(err, ErrMalformed) {
			t.Errorf("%q: %v", malformed, err)
		}
	}
}

func FuzzReadFrame(f *testing.F) {
	binary := sampleFrame
	binary.Binary = true
	f.Add(sampleFrame.Encode())
	f.Add(binary.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		if frame, err := ReadFrame(bytes.NewReader(data)); err == nil {
			decoded := must(ReadFrame(bytes.NewReader(frame.Encode())))
			if decoded.Code != frame.Code || decoded.Opaque != frame.Opaque || decoded.Flag != frame.Flag || !bytes.Equal(decoded.Body, frame.Body) {
				t.Errorf("%+v became %+v", frame, decoded)
			}
		}
	})
}

func FuzzDecodeMessages(f *testing.F) {
	for _, data := range listStoredSamples() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if messages, err := DecodeMessages(data); err != nil && !errors.Is(err, ErrMalformed) || err == nil && len(data) > 0 && len(messages) == 0 {
			t.Errorf("%d messages and %v", len(messages), err)
		}
	})
}
