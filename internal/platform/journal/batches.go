package journal

import (
	"bytes"
	"errors"
	"sync"

	"github.com/writ/writ/internal/platform/compress"
	"github.com/writ/writ/proto/writv1"
)

const maxBatchBytes = 1 << 20

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// Pack splits a scope's events, in order, into batches that fit a message.
func Pack(scope writv1.Scope, events []*writv1.Event) (batches []*writv1.EventBatch) {
	buffer := scratch.Get().(*[]byte)
	defer scratch.Put(buffer)
	for encoded := writv1.EncodeEvents(events, buffer); len(encoded) > 0; {
		n := 0
		for size := 0; n < len(encoded) && size < maxBatchBytes; n++ {
			size += len(encoded[n])
		}
		batch := &writv1.EventBatch{Events: encoded[:n]}
		if n >= compress.From {
			batch.Events, batch.Compressed = nil, compress.Compress(batch)
		} else {
			for i, event := range batch.Events {
				batch.Events[i] = bytes.Clone(event)
			}
		}
		batch.BatchID, batch.Scope = writv1.NewBatchID(), scope
		batches, encoded = append(batches, batch), encoded[n:]
	}
	return batches
}

// Unpack reads a message of the journal, and gives its batches with their Events, and their size.
func Unpack(data []byte) (batches []*writv1.EventBatch, size int, err error) {
	message := &writv1.JournalMessage{}
	if err := writv1.DecodeBinary(data, message); err != nil {
		return nil, 0, err
	}
	batches, size = message.Batches, len(data)
	if len(batches) == 0 {
		return nil, 0, errors.New("it has no batch")
	}
	for _, batch := range batches {
		grown, err := expand(batch)
		if err != nil {
			return nil, 0, err
		}
		size += grown
	}
	return batches, size, nil
}

func expand(batch *writv1.EventBatch) (grown int, err error) {
	grown, err = compress.Expand(batch.Compressed, batch)
	if err == nil && batch.BatchID == "" {
		err = errors.New("it has no batch_id")
	}
	if err == nil {
		_, err = writv1.ParseScope(string(batch.Scope))
	}
	return grown, err
}
