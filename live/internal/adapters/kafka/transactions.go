package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type transactionState = kmsg.DescribeTransactionsResponseTransactionState

const stateOngoing = "Ongoing"

// listTransactions describes the transactions that are in one of states, or all if states is empty. It avoids kadm,
// which asks only the brokers in the cluster's metadata, and a broker that has just restarted may be missing there.
func (c *Client) listTransactions(ctx context.Context, states ...string) ([]transactionState, error) {
	listRequest := kmsg.NewPtrListTransactionsRequest()
	listRequest.StateFilters = states
	listed, err := call(ctx, c, listRequest, func(r *kmsg.ListTransactionsResponse) int16 { return r.ErrorCode })
	if err != nil || len(listed.TransactionStates) == 0 {
		return nil, err
	}
	request := kmsg.NewPtrDescribeTransactionsRequest()
	for _, transaction := range listed.TransactionStates {
		request.TransactionalIDs = append(request.TransactionalIDs, transaction.TransactionalID)
	}
	described, err := call(ctx, c, request, func(r *kmsg.DescribeTransactionsResponse) int16 {
		return findErrorCode(r.TransactionStates, func(t transactionState) int16 { return t.ErrorCode })
	})
	if err != nil {
		return nil, err
	}
	hasChangedState := func(t transactionState) bool { return len(states) > 0 && !slices.Contains(states, t.State) }
	return slices.DeleteFunc(described.TransactionStates, hasChangedState), nil
}

// abortTransactions fences each transactional id that has an open transaction and satisfies shouldAbort.
func (c *Client) abortTransactions(ctx context.Context, shouldAbort func(id string) bool) (hasAborted bool, err error) {
	transactions, err := c.listTransactions(ctx, stateOngoing)
	for _, t := range transactions {
		if shouldAbort(t.TransactionalID) {
			if _, err := c.NewProducer(ctx, t.TransactionalID, time.Minute); err != nil {
				return hasAborted, err
			}
			hasAborted = true
		}
	}
	return hasAborted, err
}
