package outbox

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// rowID is a shard's prefix and then an id that sorts by time. CockroachDB keeps neighbouring keys on one node, which
// without the shards would take every write.
type rowID string

// shards lists the prefixes. The first release wrote none, so the empty one is read but never written.
var shards = [...]string{"", "s0", "s1", "s2", "s3", "s4", "s5", "s6", "s7"}

func newRowID() rowID {
	return rowID(shards[1+rand.IntN(len(shards)-1)] + string(writv1.NewBatchID())) //nolint:gosec // It only spreads load.
}

func (id rowID) unsharded() string { return string(id[max(0, strings.Index(string(id), "bat_")):]) }

// insertRow keeps a list of rows in the order of their making, without repeats.
func insertRow(rows []rowID, id rowID) []rowID {
	at, found := slices.BinarySearchFunc(rows, id, compareRows)
	if found {
		return rows
	}
	return slices.Insert(rows, at, id)
}

func compareRows(a, b rowID) int { return strings.Compare(a.unsharded(), b.unsharded()) }

var errDamaged = errors.New("a row of the outbox is damaged")

// table holds the statements for one table.
type table struct{ name, insert, update, remove, one, period string }

func newTable(name string) table {
	ranges := make([]string, len(shards))
	for i := range shards {
		ranges[i] = fmt.Sprintf("SELECT id, entry FROM %s WHERE id >= $%d AND id < $%d", name, 2*i+1, 2*i+2)
	}
	return table{
		name:   name,
		insert: "INSERT INTO " + name + " (id, entry) VALUES ($1, $2)",
		update: "UPDATE " + name + " SET entry = $2 WHERE id = $1",
		remove: "DELETE FROM " + name + " WHERE id = $1",
		one:    "SELECT entry FROM " + name + " WHERE id = $1",
		period: strings.Join(ranges, " UNION ALL "),
	}
}

func (t table) add(tx *sqldb.Tx, entry Entry) error { return write(tx, t.insert, entry) }

// save makes a row hold what it still owes. Instances may overwrite each other: each leaves out only what it saw delivered.
func (t table) save(tx *sqldb.Tx, entry Entry) error {
	if len(entry.owing.Batches) == 0 && entry.owing.Change == nil {
		return tx.Exec(t.remove, string(entry.id))
	}
	return write(tx, t.update, entry)
}

func write(tx *sqldb.Tx, statement string, entry Entry) error {
	body, err := writv1.EncodeBinary(entry.owing)
	if err != nil {
		return err
	}
	return tx.Exec(statement, string(entry.id), body)
}

func (t table) decode(id rowID, body []byte) (*writv1.OutboxEntry, error) {
	owing := &writv1.OutboxEntry{}
	if err := writv1.DecodeBinary(body, owing); err != nil {
		return nil, fmt.Errorf("%w: %s in %s: %w", errDamaged, id, t.name, err)
	}
	return owing, nil
}

// get gives what a row owes, which is nothing if the row is gone.
func (t table) get(tx *sqldb.Tx, id rowID) (*writv1.OutboxEntry, error) {
	var body []byte
	if _, err := tx.Get(t.one, []any{string(id)}, &body); err != nil {
		return nil, err
	}
	return t.decode(id, body)
}

// each visits, in no order, the rows that were made in a period.
func (t table) each(tx *sqldb.Tx, from, to writv1.Time, visit func(id rowID, body []byte)) error {
	var bounds []any
	for _, shard := range &shards {
		bounds = append(bounds, shard+string(writv1.FirstBatchID(from)), shard+string(writv1.FirstBatchID(to)))
	}
	return tx.Each(t.period, bounds, func(rows *sql.Rows) error {
		var id rowID
		var body []byte
		if err := rows.Scan(&id, &body); err != nil {
			return err
		}
		visit(id, body)
		return nil
	})
}
