package verifier

import (
	"bytes"
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/writ/writ/internal/platform/arena"
	"github.com/writ/writ/proto/writv1"
)

func TestAShardHoldsWhatWasAddedAndNotDropped(t *testing.T) {
	threads, tickets := make([]writv1.ThreadID, 4), make([]writv1.CapID, 12)
	for i := range tickets {
		threads[i%len(threads)], tickets[i] = writv1.NewThreadID(), writv1.NewCapID()
	}
	rapid.Check(t, func(t *rapid.T) {
		s, kept, versions := newShard(), map[int][]byte{}, map[int][]byte{}
		text := func(t *rapid.T) []byte {
			return bytes.Repeat([]byte{rapid.Byte().Draw(t, "byte")}, rapid.SampledFrom([]int{1, 200, arena.ChunkBytes/2 + 1, arena.ChunkBytes + 1}).Draw(t, "size"))
		}
		forget := func(thread int) {
			delete(versions, thread)
			maps.DeleteFunc(kept, func(i int, _ []byte) bool { return i%len(threads) == thread })
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				i := rapid.IntRange(0, len(tickets)-1).Draw(t, "ticket")
				thread := i % len(threads)
				if versions[thread] == nil {
					versions[thread] = text(t)
				}
				if kept[i] == nil {
					kept[i] = text(t)
					s.add(&writv1.LookupReply_Found{CapID: tickets[i], ThreadID: threads[thread], Record: kept[i], ExpiresAt: writv1.Time(thread)}, versions[thread])
				}
			},
			"drop": func(t *rapid.T) {
				thread := rapid.IntRange(0, len(threads)-1).Draw(t, "thread")
				s.drop(threads[thread].Raw())
				forget(thread)
			},
			"evict": func(*rapid.T) {
				s.evictExpired(1)
				forget(0)
			},
			"compact": func(*rapid.T) { s.compact() },
			"": func(t *rapid.T) {
				live := 0
				for _, version := range versions {
					live += len(version)
				}
				for i, id := range tickets {
					got, held := s.get(id.Raw())
					live += len(kept[i])
					if held != (kept[i] != nil) || held && (!bytes.Equal(got.record, kept[i]) || !bytes.Equal(got.thread, versions[i%len(threads)])) {
						t.Fatalf("ticket %d: held is %t, with %d and %d bytes", i, held, len(got.thread), len(got.record))
					}
				}
				if s.liveBytes != live {
					t.Fatalf("%d bytes are counted, not %d", s.liveBytes, live)
				}
			},
		})
	})
}
