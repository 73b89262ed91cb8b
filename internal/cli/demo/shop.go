package demo

import (
	"context"
	"encoding/json"
	"errors"
	"sync/atomic"

	"github.com/writ/writ/pkg/client"
)

// shop is the back end. It checks nothing itself, so every refusal in the story is writ's.
type shop struct {
	// attempts counts the tries to reach the payment service, which is down for the first.
	attempts, payments atomic.Int64
}

type orderParams struct {
	OrderID string `json:"order_id"`
}

type refundParams struct {
	OrderID string      `json:"order_id"`
	Amount  json.Number `json:"amount"`
}

type order struct {
	Item   string      `json:"item"`
	Paid   json.Number `json:"paid"`
	Status string      `json:"status"`
}

var orders = map[string]order{
	"9821": {Item: "kettle", Paid: "49.90", Status: "lost in transit"},
	"7040": {Item: "bicycle", Paid: "620.00", Status: "delivered"},
}

func (*shop) getOrder(_ context.Context, _ client.Allowed, p orderParams) (order, error) {
	found, ok := orders[p.OrderID]
	if !ok {
		return found, client.TellModel("there is no such order")
	}
	return found, nil
}

func (s *shop) refund(_ context.Context, call client.Allowed, p refundParams) (client.Object, error) {
	if s.attempts.Add(1) == 1 {
		return nil, client.NotReached(errors.New("the payment service refused the connection"))
	}
	s.payments.Add(1)
	return client.Object{"refunded": p.Amount, "to": call.UserID}, nil
}
