package rocketmq

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

type exchange = proxytest.Exchange

// encodeFrame encodes a frame whose fields are alternating names and values. An odd opaque makes its header binary.
func encodeFrame(code int, opaque int32, flag int, body []byte, pairs ...string) []byte {
	fields := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		fields[pair[0]] = pair[1]
	}
	return (&Frame{Code: code, Opaque: opaque, Flag: flag, Fields: fields, Body: body, Binary: opaque%2 == 1}).Encode()
}

func encodeResponse(status int, opaque int32, pairs ...string) []byte {
	return encodeFrame(status, opaque, FlagReply, nil, pairs...)
}

func encodeEndTransaction(flag int, outcome string) []byte {
	return encodeFrame(CodeEndTransaction, 2, flag, nil, "commitOrRollback", outcome)
}

func newOffsetUpdate(code int, offset string) exchange {
	return exchange{Request: encodeFrame(code, 1, FlagOneWay, nil, "commitOffset", offset, "sysFlag", "1")}
}

var sendSteps, halfMessageSteps = proxytest.ExpandPhases("broker.send send"), proxytest.ExpandPhases("broker.send half message")

var decoderCases = []proxytest.Case{
	{"responses in another order", []exchange{{
		Request:  slices.Concat(encodeFrame(CodeSend, 1, 0, []byte("m")), encodeFrame(CodeSendV2, 2, 0, []byte("m"), "i", "A\x01b\x02TRAN_MSG\x01true")),
		Response: slices.Concat(encodeResponse(0, 2), encodeResponse(0, 1)),
	}}, []string{sendSteps[0], halfMessageSteps[0], halfMessageSteps[1], sendSteps[1]}},
	{"topics of sends", []exchange{
		{Request: encodeFrame(CodeSend, 1, 0, nil, "topic", "orders", "properties", "TRAN_MSG\x01true"), Response: encodeResponse(0, 1)},
		{Request: encodeFrame(CodeSendV2, 2, 0, nil, "b", "%RETRY%billing"), Response: encodeResponse(0, 2)},
		{Request: encodeFrame(CodeSendBatch, 3, 0, nil, "b", "audit"), Response: encodeResponse(0, 3)},
	}, slices.Concat(proxytest.ExpandPhases("broker.send half message orders"), proxytest.ExpandPhases("broker.send send %RETRY%billing"), proxytest.ExpandPhases("broker.send send audit"))},
	{"a queue lock", []exchange{{Request: encodeFrame(CodeLock, 1, 0, []byte(`{"clientId":"a"}`)), Response: encodeResponse(0, 1)}}, nil},
	{"a rejected send", []exchange{{Request: encodeFrame(CodeSendBatch, 1, 0, nil), Response: encodeResponse(14, 1)}}, sendSteps[:1]},
	{"a flush timeout, whose status is the code of a send", []exchange{{Request: encodeFrame(CodeSend, 1, 0, nil), Response: encodeResponse(10, 1)}}, sendSteps},
	{"transaction outcomes", []exchange{{Request: encodeEndTransaction(FlagOneWay, "8")}, {Request: encodeEndTransaction(0, "0")}, {Request: encodeEndTransaction(0, "12"), Response: encodeResponse(0, 2)}},
		slices.Concat(proxytest.ExpandPhases("broker.commit END_TRANSACTION commit"), proxytest.ExpandPhases("broker.commit END_TRANSACTION unknown"), proxytest.ExpandPhases("broker.commit END_TRANSACTION rollback"))},
	{"a check-back", []exchange{{Response: encodeFrame(CodeCheck, 1, FlagOneWay, []byte("m"))}}, proxytest.ExpandPhases("broker.check check-back")},
	{"offsets", []exchange{
		{Request: encodeFrame(CodeQueryOffset, 1, 0, nil), Response: encodeResponse(0, 1, "offset", "5")},
		newOffsetUpdate(CodeUpdateOffset, "5"), newOffsetUpdate(CodeUpdateOffset, "6"),
		newOffsetUpdate(CodePull, "6"), newOffsetUpdate(CodePull, "7"),
	}, slices.Repeat(proxytest.ExpandPhases("broker.offsets offset update"), 2)},
	{"large values", []exchange{{Request: encodeFrame(CodeSend, 1, 0, proxytest.LargeValue), Response: encodeFrame(0, 1, FlagReply, proxytest.LargeValue)}}, sendSteps},
}

func TestRoutesAdvertiseTheBrokerProxy(t *testing.T) {
	broker := proxytest.NewHarness(t, newProtocol(nil), nil)
	h := proxytest.NewHarnessWithConfig(t, proxy.Config{Protocol: broker.Protocol(), AdvertisedAddress: broker.Addr()})
	for code, body := range map[int]string{
		CodeRoute:       `{"brokerDatas":[{"brokerAddrs":{0:"@"},"brokerName":"b:1"}]}`,
		CodeClusterInfo: `{"brokerAddrTable":{"b":{"brokerAddrs":{"0":"@","1":"@"}}}}`,
	} {
		encodeRoute := func(address string) []byte {
			return encodeFrame(0, 1, FlagReply, []byte(strings.ReplaceAll(body, "@", address)))
		}
		h.RunChunked(1, exchange{Request: encodeFrame(code, 1, 0, nil), Response: encodeRoute("broker.invalid:10911"), Rewritten: encodeRoute(broker.Addr())})
	}
}

var decoderFixture = proxytest.Fixture{
	NewProtocol: func() proxy.Protocol { return newProtocol(nil) },
	Write:       exchange{Request: encodeFrame(CodeSend, 1, 0, nil), Response: encodeResponse(0, 1)}, WriteSteps: sendSteps,
	OversizedHeader: []byte("\x7f\xff\xff\xff\x00\x00\x00\x02{}"), Malformed: []byte("\x00\x00\x00\x04\x00\x00\x00\x09"),
}

func TestDecoderSteps(t *testing.T) { decoderFixture.RunCases(t, decoderCases) }

func TestProxyContract(t *testing.T) { decoderFixture.RunContract(t) }

func BenchmarkLatency(b *testing.B) { decoderFixture.BenchmarkLatency(b) }

func FuzzDecoder(f *testing.F) {
	f.Add(encodeFrame(CodeRoute, 1, 0, nil), encodeFrame(0, 1, FlagReply, []byte(`{"brokerAddrs":{0:"broker.invalid:10911"},"name":"b:1"}`)))
	oracle := proxytest.Oracle{GetFrameSize: func(data []byte) int { return 4 + max(proxytest.ReadLength(data, 0), 4) }}
	oracle.Rewrite = func(e exchange) exchange {
		isRouteRequest := map[int32]bool{}
		requests, truncated := oracle.SplitFrames(e.Request)
		state := newProtocol(nil)
		for i, data := range append(requests, truncated) { // a request is pending once its header is complete
			frame, err := DecodeHeader(data)
			if err != nil || i == len(requests) && frame.Code == CodeLock {
				break
			}
			switch step, needsResponse := state.classifyRequest(frame); {
			case frame.IsReply():
			case needsResponse && !frame.IsOneWay():
				isRouteRequest[frame.Opaque] = frame.Code == CodeRoute || frame.Code == CodeClusterInfo
			default:
				state.recordOffset(&proxiedRequest{Frame: frame, step: step})
			}
		}
		responses, rest := oracle.SplitFrames(e.Response)
		for i, data := range responses {
			frame, err := ReadFrame(bytes.NewReader(data))
			if err != nil || !frame.IsReply() {
				continue
			}
			if isRouteRequest[frame.Opaque] && frame.Stored() {
				body := brokerAddressesPattern.ReplaceAllFunc(frame.Body, func(addresses []byte) []byte {
					return quotedAddressPattern.ReplaceAllLiteral(addresses, []byte(`"`+proxytest.AdvertisedAddress+`"`))
				})
				responses[i] = slices.Concat(data[:len(data)-len(frame.Body)], body)
				binary.BigEndian.PutUint32(responses[i], uint32(len(responses[i])-4))
			}
			delete(isRouteRequest, frame.Opaque)
		}
		return exchange{Request: e.Request, Response: append(slices.Concat(responses...), rest...)}
	}
	decoderFixture.Fuzz(f, decoderCases, oracle)
}
