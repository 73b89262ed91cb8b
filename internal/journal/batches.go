package journal

import (
	"bytes"
	"errors"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/writ/writ/proto/writv1"
)

const (
	maxBatchBytes = 1 << 20
	// compressFrom is the number of events from which they repeat one another enough. A batch is copied many
	// times on its way to the log, and written to disk once or twice.
	compressFrom = 4
)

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
		if n >= compressFrom {
			batch.Events, batch.Compressed = nil, compress(batch)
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

func compress(batch *writv1.EventBatch) []byte {
	buffer, size := scratch.Get().(*[]byte), batch.SizeVT()
	defer scratch.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size+s2.MaxEncodedLen(size))
	plain, room := (*buffer)[:size], (*buffer)[size:cap(*buffer)]
	_, _ = batch.MarshalToSizedBufferVT(plain) // Bytes always encode.
	return bytes.Clone(s2.Encode(room, plain))
}

// Unpack reads a message of the journal, and gives the batch with its Events, and their size.
func Unpack(data []byte) (batch *writv1.EventBatch, size int, err error) {
	batch = &writv1.EventBatch{}
	if err = writv1.DecodeBinary(data, batch); err == nil && batch.Compressed != nil {
		if data, err = s2.Decode(nil, batch.Compressed); err == nil {
			err = writv1.DecodeBinary(data, batch)
		}
	}
	if err == nil && batch.BatchID == "" {
		err = errors.New("it has no batch_id")
	}
	if err == nil {
		_, err = writv1.ParseScope(string(batch.Scope))
	}
	return batch, len(data), err
}
