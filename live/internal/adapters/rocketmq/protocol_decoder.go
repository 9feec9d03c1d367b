package rocketmq

import (
	"encoding/binary"
	"errors"
	"regexp"
	"slices"
	"strconv"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

var errMalformedFrame = proxy.NewMalformedWarning("RocketMQ")

// A decoder decodes one connection to a broker or a name server.
type decoder struct {
	*protocol
	conn    *proxy.Conn
	pending proxy.BoundedMap[int32, *proxiedRequest] // by Frame.Opaque, since responses arrive in any order
}

// A proxiedRequest is what the decoder keeps of a request until its response.
type proxiedRequest struct {
	*Frame
	step     proxy.Step
	inFlight *proxy.InFlightRequest
}

// readFrameHead reads a frame up to its body.
func readFrameHead(s *proxy.Stream) (frame *Frame, head []byte, bodySize int, err error) {
	prefix, err := s.Peek(PrefixSize)
	if err != nil {
		return nil, nil, 0, err
	}
	headerSize, bodySize, err := ParseSizes(prefix)
	if err != nil || headerSize > proxy.WindowSize {
		return nil, nil, 0, errMalformedFrame
	}
	if head, err = s.Next(PrefixSize + headerSize); err != nil {
		return nil, nil, 0, err
	}
	if frame, err = DecodeHeader(head); err != nil {
		return nil, nil, 0, errMalformedFrame
	}
	return frame, head, bodySize, nil
}

func (d *decoder) ForwardRequests(s *proxy.Stream) error {
	switch err := s.RejectTLSAndGRPC(); {
	case errors.Is(err, proxy.ErrGRPC):
		return proxy.ErrGRPC + ": for RocketMQ, use a client of the remoting protocol"
	case err != nil:
		return err
	}
	return s.ForEachMessage(d.forwardClientFrame)
}

func (d *decoder) forwardClientFrame(s *proxy.Stream) error {
	frame, head, restSize, err := readFrameHead(s)
	if err != nil {
		return err
	}
	if frame.IsReply() {
		return s.Forward(head, restSize)
	}
	d.recordRequest(frame)
	if frame.Code == CodeLock && restSize <= proxy.WindowSize {
		head = slices.Clone(head)
		body, err := s.Next(restSize)
		if err != nil {
			return err
		}
		d.lockRequests.Add(string(body))
		head = append(head, body...)
		restSize = 0
	}
	step, needsResponse := d.classifyRequest(frame)
	needsResponse = needsResponse && !frame.IsOneWay()
	request := &proxiedRequest{Frame: frame, step: step}
	if step.Step != 0 {
		if err := d.conn.Intercept(s, faults.Before, step); err != nil {
			return err
		}
	}
	d.conn.CountRoundTrip()
	if needsResponse {
		if step.Step != 0 || frame.Code == CodeLock {
			request.inFlight = d.conn.TrackBrokerRequest()
		}
		d.pending.Store(frame.Opaque, request)
	}
	if err := s.Forward(head, restSize); err != nil || needsResponse || step.Step == 0 {
		return err
	}
	d.recordOffset(request)
	return d.conn.Intercept(s, faults.After, step)
}

// classifyRequest returns a request's step, if any, and whether the decoder must match its response.
func (p *protocol) classifyRequest(frame *Frame) (step proxy.Step, needsResponse bool) {
	const commitOffsetFlag = 1 // a bit of a pull's sysFlag
	switch frame.Code {
	case CodeSend, CodeSendV2, CodeSendBatch:
		if getSendProperties(frame)[PropertyHalf] == "true" {
			return proxy.NewSendStep("half message", getSendTopic(frame)), true
		}
		return proxy.NewSendStep("send", getSendTopic(frame)), true
	case CodeEndTransaction:
		state := TransactionState(getIntOrZero(frame, "commitOrRollback"))
		return proxy.Step{Step: faults.BrokerCommit, Wire: "END_TRANSACTION " + state.String()}, state == Commit || state == Rollback
	case CodePull, CodeLitePull, CodeUpdateOffset:
		isPull := frame.Code != CodeUpdateOffset
		if isPull && getIntOrZero(frame, "sysFlag")&commitOffsetFlag == 0 ||
			!p.offsets.IsAdvancedBy(getGroupPartition(frame), getIntOrZero(frame, "commitOffset")) {
			return step, false
		}
		// The broker stores a pull's offset at once, and may respond many seconds later.
		return proxy.Step{Step: faults.BrokerOffsets, Wire: "offset update"}, !isPull
	case CodeLock, CodeQueryOffset, CodeRoute, CodeClusterInfo:
		return step, true
	default:
		return step, false
	}
}

// recordOffset records the offset that a successful request has committed, if any.
func (p *protocol) recordOffset(request *proxiedRequest) {
	if request.step.Step == faults.BrokerOffsets {
		p.offsets.Set(getGroupPartition(request.Frame), getIntOrZero(request.Frame, "commitOffset"))
	}
}

func (d *decoder) ForwardResponses(s *proxy.Stream) error {
	return s.ForEachMessage(d.forwardServerFrame)
}

func (d *decoder) forwardServerFrame(s *proxy.Stream) error {
	frame, head, bodySize, err := readFrameHead(s)
	switch {
	case err != nil:
		return err
	case frame.IsReply():
		return d.forwardResponse(s, frame, head, bodySize)
	case frame.Code != CodeCheck:
		return s.Forward(head, bodySize)
	}
	step := proxy.Step{Step: faults.BrokerCheck, Wire: "check-back"}
	d.conn.CountRoundTrip()
	d.conn.InterceptResponse(s, faults.Before, step)
	if err := s.Forward(head, bodySize); err != nil {
		return err
	}
	d.conn.InterceptResponse(s, faults.After, step)
	return nil
}

func (d *decoder) forwardResponse(s *proxy.Stream, frame *Frame, head []byte, bodySize int) error {
	request := d.pending.Delete(frame.Opaque)
	if request == nil {
		return s.Forward(head, bodySize)
	}
	request.inFlight.Complete()
	switch {
	case !frame.Stored():
	case request.step.Step != 0:
		d.recordOffset(request)
		d.conn.InterceptResponse(s, faults.After, request.step)
	case request.Code == CodeQueryOffset:
		d.offsets.Set(getGroupPartition(request.Frame), getIntOrZero(frame, "offset"))
	case request.Code == CodeRoute || request.Code == CodeClusterInfo:
		return d.forwardRoute(s, slices.Clone(head), bodySize)
	}
	return s.Forward(head, bodySize)
}

// A route is not valid JSON, and its format depends on the client, so addresses are replaced in the text.
var (
	brokerAddressesPattern = regexp.MustCompile(`"brokerAddrs"\s*:\s*\{[^}]*\}`)
	quotedAddressPattern   = regexp.MustCompile(`"[^"]+:\d+"`)
)

// forwardRoute replaces every broker's address with the advertised address.
func (d *decoder) forwardRoute(s *proxy.Stream, head []byte, bodySize int) error {
	if bodySize > proxy.MaxRewriteSize {
		return errMalformedFrame
	}
	body, err := s.Next(bodySize)
	if err != nil {
		return err
	}
	body = brokerAddressesPattern.ReplaceAllFunc(body, func(addresses []byte) []byte {
		return quotedAddressPattern.ReplaceAllLiteral(addresses, []byte(strconv.Quote(d.conn.AdvertisedAddress().String())))
	})
	binary.BigEndian.PutUint32(head, uint32(len(head)-4+len(body)))
	return s.Forward(append(head, body...), 0)
}
