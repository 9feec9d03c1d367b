package kafka

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

func FuzzDecoder(f *testing.F) {
	seeds := slices.Clone(decoderCases)
	offsets := &kmsg.OffsetFetchResponse{Topics: []kmsg.OffsetFetchResponseTopic{{Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Offset: -1}}}}}
	offsets.Groups = []kmsg.OffsetFetchResponseGroup{{Topics: []kmsg.OffsetFetchResponseGroupTopic{
		{Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{Offset: -1}, {Offset: -1, ErrorCode: 3}, {Offset: 5}}}}}}
	for _, response := range append(listAddressResponses("broker.invalid", 9092), offsets) {
		request := response.RequestKind()
		if send, isProduce := request.(*kmsg.ProduceRequest); isProduce {
			send.Acks = 1
		}
		for _, version := range []int16{0, response.MaxVersion()} {
			seeds = append(seeds, proxytest.Case{Exchanges: []exchange{newExchange(version, request, response)}})
		}
	}
	oracle := proxytest.Oracle{GetFrameSize: func(data []byte) int { return 4 + max(proxytest.ReadLength(data, 0), 4) }}
	oracle.Rewrite = func(e exchange) exchange {
		requests, _ := oracle.SplitFrames(e.Request)
		responses, rest := oracle.SplitFrames(e.Response)
		index := 0
		for _, frame := range requests {
			request := newProtocol(nil).decodeRequest(frame[4:])
			if request.isOneWay {
				continue
			}
			if request.body != nil && index < len(responses) {
				responses[index] = applyDocumentedRewrites(request.body.ResponseKind(), responses[index])
			}
			index++
		}
		return exchange{Request: e.Request, Response: append(slices.Concat(responses...), rest...)}
	}
	fixture := decoderFixture
	fixture.NewProtocol = func() proxy.Protocol { return newProtocol(proxy.NewGroups(func(string) error { return nil })) }
	fixture.Fuzz(f, seeds, oracle)
}

// applyDocumentedRewrites finds addresses and missing offsets by reflection, so that it also finds any that the decoder misses.
func applyDocumentedRewrites(response kmsg.Response, frame []byte) []byte {
	in := &kbin.Reader{Src: frame[8:]}
	if response.IsFlexible() {
		skipTags(in)
	}
	if response.ReadFrom(in.Src) != nil {
		return frame
	}
	offsets, isOffsetFetch := response.(*kmsg.OffsetFetchResponse)
	changed := false
	visitStructs(reflect.ValueOf(response).Elem(), func(v reflect.Value) {
		if host := v.FieldByName("Host"); host.IsValid() && !host.IsZero() {
			address := netip.MustParseAddrPort(proxytest.AdvertisedAddress)
			host.SetString(address.Addr().String())
			v.FieldByName("Port").SetInt(int64(address.Port()))
			changed = true
		}
		offset := v.FieldByName("Offset")
		if isOffsetFetch && offsets.ErrorCode == 0 && offset.IsValid() && offset.Int() < 0 && v.FieldByName("ErrorCode").IsZero() {
			offset.SetInt(0)
			changed = true
		}
	})
	if changed {
		frame = response.AppendTo(slices.Clone(frame[:len(frame)-len(in.Src)]))
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	}
	return frame
}

func visitStructs(v reflect.Value, visit func(reflect.Value)) {
	switch v.Kind() {
	case reflect.Struct:
		visit(v)
		for i := range v.NumField() {
			visitStructs(v.Field(i), visit)
		}
	case reflect.Slice:
		for i := range v.Len() {
			visitStructs(v.Index(i), visit)
		}
	}
}
