package node

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestReplyIsOneJSONLine(t *testing.T) {
	var out strings.Builder
	conn := NewConn(strings.NewReader(`{"src":"c1","dest":"n3","body":{"type":"init","msg_id":7,"node_id":"n3","node_ids":["n3"]}}`+"\r\n"), &out)
	request, err := conn.Receive()
	if err != nil || request.Body.Type != Init || request.Body.NodeID != "n3" {
		t.Fatalf("got %+v, %v", request, err)
	}
	if err := conn.Send(request.Reply(Body{Type: Error, Code: Abort, Text: "two\nlines"})); err != nil {
		t.Fatal(err)
	}
	if expected := `{"src":"n3","dest":"c1","body":{"type":"error","in_reply_to":7,"code":14,"text":"two\nlines"}}` + "\n"; out.String() != expected {
		t.Errorf("sent %s, expected %s", &out, expected)
	}
	if _, err := conn.Receive(); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, expected io.EOF", err)
	}
}

func TestOnlyKnownCodesAreDefinite(t *testing.T) {
	for code, expected := range map[Code]bool{0: false, Crash: false, 1000: false, Abort: true, Malformed: true, NotSupported: true} {
		if code.Definite() != expected {
			t.Errorf("code %d: definite is %t", code, !expected)
		}
	}
}
