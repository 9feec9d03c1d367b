package kafka

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/poll"
)

// offsetsPartition holds the groups' offsets, and so takes part in transactions.
var offsetsPartition = Partition{Topic: "__consumer_offsets"}

// restoreMarkers writes the transaction markers that a restart has lost. No transactional producer may reach the broker
// meanwhile.
//
// A single broker that restarts keeps its previous registration until that session expires, and then briefly leads no
// partition. Its coordinator counts a marker that is due in that interval as written. The transaction then stays open
// in its partition, and gets the outcome of the producer's next one. The cause is one node with short timers, not the subject.
func (c *Client) restoreMarkers(ctx context.Context) (restoredCount int, err error) {
	topics, err := c.listTopics(ctx) // the subject may have added topics and partitions
	if err != nil {
		return 0, err
	}
	markers, err := c.listDecidedMarkers(ctx)
	if err != nil {
		return 0, err
	}
	for _, p := range append(listPartitions(topics), offsetsPartition) {
		request := kmsg.NewPtrDescribeProducersRequest()
		request.Topics = []kmsg.DescribeProducersRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}}
		response, err := call(ctx, c, request, func(r *kmsg.DescribeProducersResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
		if err != nil {
			return restoredCount, err
		}
		for _, producer := range response.Topics[0].Partitions[0].ActiveProducers {
			if marker, ok := markers[producer.ProducerID]; ok && producer.CurrentTxnStartOffset >= 0 {
				marker.CoordinatorEpoch = max(producer.CoordinatorEpoch, 0)
				if err := c.writeMarker(ctx, p, marker); err != nil {
					return restoredCount, err
				}
				restoredCount++
			}
		}
	}
	return restoredCount, nil
}

// listDecidedMarkers waits until no transaction is being completed, and returns the marker of each completed one by
// producer id.
func (c *Client) listDecidedMarkers(ctx context.Context) (map[int64]kmsg.WriteTxnMarkersRequestMarker, error) {
	var transactions []transactionState
	err := poll.Until(ctx, retryInterval, func() (_ bool, err error) {
		transactions, err = c.listTransactions(ctx)
		return !slices.ContainsFunc(transactions, func(t transactionState) bool { return strings.HasPrefix(t.State, "Prepare") }), err
	})
	markers := map[int64]kmsg.WriteTxnMarkersRequestMarker{}
	for _, t := range transactions {
		if strings.HasPrefix(t.State, "Complete") {
			markers[t.ProducerID] = kmsg.WriteTxnMarkersRequestMarker{
				ProducerID: t.ProducerID, ProducerEpoch: t.ProducerEpoch, Committed: t.State == "CompleteCommit",
			}
		}
	}
	return markers, err
}

func (c *Client) writeMarker(ctx context.Context, p Partition, marker kmsg.WriteTxnMarkersRequestMarker) error {
	marker.Topics = []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}}
	request := kmsg.NewPtrWriteTxnMarkersRequest()
	request.Markers = append(request.Markers, marker)
	_, err := call(ctx, c, request, func(r *kmsg.WriteTxnMarkersResponse) int16 { return r.Markers[0].Topics[0].Partitions[0].ErrorCode })
	return err
}
