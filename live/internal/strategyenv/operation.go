package strategyenv

import (
	"encoding/json"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// An operation implements [strategies.Op].
type operation struct {
	Number int `json:"number"`
	models.Operation
	messages []strategies.Message
}

// encodeOperation serializes an operation for a child process.
func encodeOperation(number int, o models.Operation) []byte {
	data, _ := json.Marshal(operation{Number: number, Operation: o}) // numbers and strings cannot fail
	return data
}

// decodeOperation is the inverse of encodeOperation.
func decodeOperation(data []byte) (strategies.Op, error) {
	var o operation
	if err := json.Unmarshal(data, &o); err != nil {
		return nil, err
	}
	o.messages = driver.MessagesOf(o.Number, o.Operation)
	return &o, nil
}

func (o *operation) ID() string { return driver.OperationID(o.Number) }

func (o *operation) Messages() []strategies.Message { return o.messages }

func (o *operation) Apply(in strategies.Tx) error {
	tx, ok := in.(*transaction)
	if !ok {
		panic("Op.Apply requires the Tx that DB.Begin returned, not a wrapper")
	}
	if _, err := tx.exec(newStatement(tx.kind).insertBusinessRow(o.Number, o.Key)); err != nil || !o.Rollback {
		return err
	}
	return strategies.ErrRejected
}
