package issuer

import (
	"database/sql"
	"fmt"
	"strings"

	"github.com/writ/writ/internal/platform/sqldb"
)

// groupRows is how many rows one statement reads or writes. On a database server the round trips cost the most.
const groupRows = 16

// table is the statements for the records of threads or of tickets, by id.
type table struct{ get, getGroup, update, updateGroup string }

var threadRows, ticketRows = newTable("issuer_threads"), newTable("issuer_tickets")

func newTable(name string) *table {
	var ids, cases []string
	for i := 1; i <= groupRows; i++ {
		ids, cases = append(ids, fmt.Sprint("$", i)), append(cases, fmt.Sprintf("WHEN $%d THEN $%d", i, groupRows+i))
	}
	among := " WHERE id IN (" + strings.Join(ids, ", ") + ")"
	return &table{
		get:         "SELECT id, record FROM " + name + " WHERE id = $1",
		getGroup:    "SELECT id, record FROM " + name + among,
		update:      "UPDATE " + name + " SET record = $2 WHERE id = $1",
		updateGroup: "UPDATE " + name + " SET record = CASE id " + strings.Join(cases, " ") + " ELSE record END" + among,
	}
}

// group gives the first values as a statement's arguments: one, or a whole group, filled up with repeats.
func group[T string | []byte](values []T) (args []any, taken int) {
	if len(values) < groupRows/4 {
		return []any{values[0]}, 1
	}
	for i := range groupRows {
		args = append(args, values[min(i, len(values)-1)])
	}
	return args, min(groupRows, len(values))
}

// read visits those of the rows that exist.
func (t *table) read(tx *sqldb.Tx, ids []string, visit func(id string, record []byte) error) error {
	for len(ids) > 0 {
		query := t.getGroup
		args, taken := group(ids)
		if ids = ids[taken:]; taken == 1 {
			query = t.get
		}
		if err := tx.Each(query, args, func(rows *sql.Rows) error {
			var id string
			var record []byte
			if err := rows.Scan(&id, &record); err != nil {
				return err
			}
			return visit(id, record)
		}); err != nil {
			return err
		}
	}
	return nil
}

// writeRows updates threads and tickets. It is quickest if those of a kind stand together.
func writeRows(tx *sqldb.Tx, ids []string, records [][]byte) error {
	for len(ids) > 0 {
		t, alike := tableOf(ids[0]), 1
		for alike < min(len(ids), groupRows) && tableOf(ids[alike]) == t {
			alike++
		}
		query := t.updateGroup
		args, taken := group(ids[:alike])
		more, _ := group(records[:alike])
		if ids, records = ids[taken:], records[taken:]; taken == 1 {
			query = t.update
		}
		if err := tx.Exec(query, append(args, more...)...); err != nil {
			return err
		}
	}
	return nil
}

func tableOf(id string) *table {
	if strings.HasPrefix(id, "thr_") {
		return threadRows
	}
	return ticketRows
}
