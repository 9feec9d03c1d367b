package service

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

const decodeTimeout = 30 * time.Second

// A decodedRecord is a record with its value as each message sees it. It has no views if every message filters it out.
type decodedRecord struct {
	adapter.Record
	views    map[*servicefile.Message]*view
	credited []*operation // whose delivery counts include it
}

// A view is a record's value after a message's decode command.
type view struct {
	value    []byte
	document any // nil unless it is JSON
}

// A fingerprint is equal for the duplicates of a record.
type fingerprint [sha256.Size]byte

func (r *decodedRecord) fingerprint() fingerprint {
	return sha256.Sum256(fmt.Appendf(nil, "%q %q %q", r.Topic, r.Key, r.Value))
}

func (d *serviceDeployment) describeRecord(r *adapter.Record) string {
	text := fmt.Sprintf("topic %s, key %q, value %s", r.Topic, d.formatOneLine(r.Key), d.formatOneLine(r.Value))
	var headers []string
	for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
		headers = append(headers, name+"="+r.Headers[name])
	}
	if len(headers) > 0 {
		text += ", headers " + d.formatOneLine([]byte(strings.Join(headers, " ")))
	}
	return text
}

// decodeRecord decodes a record once for each distinct decode command, and applies each message's `only` filter.
func (d *serviceDeployment) decodeRecord(ctx context.Context, record adapter.Record) (*decodedRecord, error) {
	r := &decodedRecord{Record: record, views: map[*servicefile.Message]*view{}}
	values := d.buildActionValues(nil)
	viewsByDecoder := map[string]*view{}
	for _, op := range d.File.Operations {
		for i := range op.Messages {
			m := &op.Messages[i]
			// The decoder may fail on a record of another type, so a filter that needs no value comes first.
			filtersByEnvelope := m.Only != nil && (m.Only.Header != "" || m.Only.Key != "")
			if m.Topic != r.Topic || filtersByEnvelope && !r.passesFilter(m.Only, nil, values) {
				continue
			}
			decoder := fmt.Sprintf("%q", m.Decode)
			if viewsByDecoder[decoder] == nil {
				value, err := d.decodeValue(ctx, m.Decode, r.Value, values)
				if err != nil {
					return nil, fmt.Errorf("decoding a record (%s): %w", d.describeRecord(&record), err)
				}
				document, _ := parseJSON(value)
				viewsByDecoder[decoder] = &view{value, document}
			}
			if m.Only == nil || r.passesFilter(m.Only, viewsByDecoder[decoder], values) {
				r.views[m] = viewsByDecoder[decoder]
			}
		}
	}
	if len(r.views) == 0 {
		d.evidence.addFilteredTopic(r.Topic)
	}
	return r, nil
}

func (d *serviceDeployment) decodeValue(ctx context.Context, decoder servicefile.Command, value []byte, values servicefile.Values) ([]byte, error) {
	if decoder == nil || len(value) == 0 {
		return value, nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, decodeTimeout, fmt.Errorf("decode did not exit within %s", decodeTimeout))
	defer cancel()
	result, err := d.runCommand(ctx, decoder, nil, value, values)
	if err != nil {
		return nil, err
	}
	return result.output, result.failure
}
