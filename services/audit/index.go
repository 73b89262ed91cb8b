package audit

import (
	"database/sql"
	"encoding/binary"
	"slices"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

// The index says which blocks may hold a key. It is written once for a whole segment, so adding an event touches
// no B-tree, and it is split into buckets, so a look-up reads one small row for each segment.
const (
	segmentBlocks = 256
	buckets       = 256
	keyBytes      = 4
	// windowBlocks is how much of the index a search reads at a time.
	windowBlocks = 32 * segmentBlocks
)

// keySet packs a block's keys. It leaves out most repeats, and the rest do no harm.
type keySet struct {
	packed []byte
	seen   [4096]uint64
}

func (s *keySet) reset(packed []byte) {
	s.packed = append(make([]byte, 0, 8<<10), packed...)
	clear(s.seen[:])
	for ; len(packed) >= keyBytes; packed = packed[keyBytes:] {
		s.isNew(binary.BigEndian.Uint32(packed))
	}
}

func (s *keySet) isNew(key uint32) bool {
	slot, mark := &s.seen[key%uint32(len(s.seen))], uint64(key)+1
	fresh := *slot != mark
	*slot = mark
	return fresh
}

func (s *keySet) add(key uint32) {
	if s.isNew(key) {
		s.packed = binary.BigEndian.AppendUint32(s.packed, key)
	}
}

// seal turns a full segment's keys into postings.
func (l *scopeLog) seal(segment int64) error {
	first, last := segment*segmentBlocks, (segment+1)*segmentBlocks-1
	var postings [buckets][]byte
	err := l.eachPacked(`SELECT number, packed FROM audit_keys WHERE scope = $1 AND number BETWEEN $2 AND $3`, l.args(first, last), func(number int64, keys []byte) {
		for ; len(keys) >= keyBytes; keys = keys[keyBytes:] {
			postings[keys[3]] = append(postings[keys[3]], keys[0], keys[1], keys[2], byte(number))
		}
	})
	if err != nil {
		return err
	}
	for bucket, packed := range postings {
		if packed == nil {
			continue
		}
		if err := l.tx.Exec(`INSERT INTO audit_postings (scope, bucket, segment, packed) VALUES ($1, $2, $3, $4)`, l.args(int64(bucket), segment, packed)...); err != nil {
			return err
		}
	}
	var minTime, maxTime int64
	if _, err := l.tx.Get(`SELECT COALESCE(MIN(min_time), 0), COALESCE(MAX(max_time), 0) FROM audit_blocks WHERE scope = $1 AND number BETWEEN $2 AND $3`,
		l.args(first, last), &minTime, &maxTime); err != nil {
		return err
	}
	if err := l.tx.Exec(`INSERT INTO audit_segments (scope, segment, min_time, max_time) VALUES ($1, $2, $3, $4)`, l.args(segment, minTime, maxTime)...); err != nil {
		return err
	}
	return l.tx.Exec(`DELETE FROM audit_keys WHERE scope = $1 AND number <= $2`, l.args(last)...)
}

func (l *scopeLog) eachPacked(query string, args []any, visit func(int64, []byte)) error {
	return l.tx.Each(query, args, func(rows *sql.Rows) error {
		var number int64
		var packed sql.RawBytes
		err := rows.Scan(&number, &packed)
		visit(number, packed)
		return err
	})
}

// candidates lists the blocks from first to last that may hold an event that the filter matches.
func (l *scopeLog) candidates(f *auditlog.Filter, first, last int64) (numbers []int64, err error) {
	unsealed := (l.blocks - 1) / segmentBlocks * segmentBlocks
	var segments []int64
	if first < unsealed {
		segments, err = sqldb.Column[int64](l.tx, `SELECT segment FROM audit_segments WHERE scope = $1 AND segment BETWEEN $2 AND $3 AND max_time >= $4 AND min_time < $5 ORDER BY segment`,
			l.args(first/segmentBlocks, last/segmentBlocks, int64(f.Since), int64(f.Until))...)
		if err != nil {
			return nil, err
		}
	}
	// held counts, for each block, how many of the leading keys it holds.
	keys, held := f.Keys(), make([]int, last-first+1)
	hit := func(number int64, key int) {
		if first <= number && number <= last && held[number-first] == key {
			held[number-first]++
		}
	}
	for i := 0; i < len(keys) && len(segments) > 0 && (i == 0 || slices.Contains(held, i)); i++ {
		err := l.eachPacked(`SELECT segment, packed FROM audit_postings WHERE scope = $1 AND bucket = $2 AND segment BETWEEN $3 AND $4`,
			l.args(int64(keys[i]%buckets), segments[0], segments[len(segments)-1]), func(segment int64, packed []byte) {
				for ; len(packed) >= keyBytes; packed = packed[keyBytes:] {
					if binary.BigEndian.Uint32(packed)/buckets == keys[i]/buckets {
						hit(segment*segmentBlocks+int64(packed[3]), i)
					}
				}
			})
		if err != nil {
			return nil, err
		}
	}
	if len(keys) > 0 && last >= unsealed {
		err = l.eachPacked(`SELECT number, packed FROM audit_keys WHERE scope = $1 AND number BETWEEN $2 AND $3`, l.args(first, last), func(number int64, packed []byte) {
			for i := 0; i < len(keys) && holds(packed, keys[i]); i++ {
				hit(number, i)
			}
		})
	}
	for number := first; number <= last; number++ {
		if held[number-first] == len(keys) && (number >= unsealed || slices.Contains(segments, number/segmentBlocks)) {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func holds(packed []byte, key uint32) bool {
	for ; len(packed) >= keyBytes; packed = packed[keyBytes:] {
		if binary.BigEndian.Uint32(packed) == key {
			return true
		}
	}
	return false
}

// eachBlock visits, in order, the blocks that may hold a match, until visit returns false. It reports whether it
// came to the end.
func (l *scopeLog) eachBlock(f *auditlog.Filter, backward bool, visit func(*writv1.AuditBlock) (bool, error)) (bool, error) {
	from, to := max(f.From, l.oldest), min(f.To, l.size())
	if from >= to {
		return true, nil
	}
	first, err := l.numberAt(from)
	last := l.blocks - 1
	if err == nil && to < l.size() {
		last, err = l.numberAt(to - 1)
	}
	if err != nil {
		return false, err
	}
	// reach grows, so that a walk that ends early has read little that it did not use.
	reach := 1
	for done := int64(0); done <= last-first; done += windowBlocks {
		low, high := first+done, min(first+done+windowBlocks-1, last)
		if backward {
			low, high = max(last-done-windowBlocks+1, first), last-done
		}
		numbers, err := l.candidates(f, low, high)
		if err != nil {
			return false, err
		}
		if backward {
			slices.Reverse(numbers)
		}
		for len(numbers) > 0 {
			n := min(reach, len(numbers))
			blocks, err := l.fetch(numbers[:n], f)
			if err != nil {
				return false, err
			}
			if numbers, reach = numbers[n:], min(2*reach, fetchBlocks); backward {
				slices.Reverse(blocks)
			}
			for _, b := range blocks {
				if more, err := visit(b); err != nil || !more {
					return false, err
				}
			}
		}
	}
	return true, nil
}
