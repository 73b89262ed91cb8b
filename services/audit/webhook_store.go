package audit

import (
	"database/sql"

	"github.com/writ/writ/internal/platform/sqldb"
	"github.com/writ/writ/proto/writv1"
)

// webhookKey names one revision of one webhook.
type webhookKey struct {
	scope    writv1.Scope
	id       writv1.WebhookID
	revision int64
}

// storedWebhook is a row of audit_webhooks.
type storedWebhook struct {
	webhookKey
	progress
	settings *writv1.WebhookRecord
}

// progress is how delivery stands.
type progress struct {
	// next is the index of the first event that has been neither delivered nor passed over.
	next, missed, failures    int64
	deliveredAt, failingSince writv1.Time
	lastError                 string
}

func (p *progress) clearFailures() { p.failures, p.failingSince, p.lastError = 0, 0, "" }

const selectWebhooks = `SELECT scope, id, revision, settings, next_index, missed, delivered_at, failures, failing_since, last_error FROM audit_webhooks`

// scopeWebhooks lists a scope's webhooks, oldest first.
func scopeWebhooks(tx *sqldb.Tx, scope writv1.Scope) ([]*storedWebhook, error) {
	return readWebhooks(tx, selectWebhooks+` WHERE scope = $1 ORDER BY id`, string(scope))
}

func getWebhook(tx *sqldb.Tx, scope writv1.Scope, id writv1.WebhookID) (*storedWebhook, error) {
	found, err := readWebhooks(tx, selectWebhooks+` WHERE scope = $1 AND id = $2`, string(scope), string(id))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, writv1.NotFound.Errorf("the scope has no webhook %.60q", id)
	}
	return found[0], nil
}

func readWebhooks(tx *sqldb.Tx, query string, args ...any) (all []*storedWebhook, err error) {
	err = tx.Each(query, args, func(rows *sql.Rows) error {
		w := &storedWebhook{settings: &writv1.WebhookRecord{}}
		var settings []byte
		err := rows.Scan(&w.scope, &w.id, &w.revision, &settings, &w.next, &w.missed, &w.deliveredAt, &w.failures, &w.failingSince, &w.lastError)
		if err != nil {
			return err
		}
		all = append(all, w)
		return writv1.DecodeBinary(settings, w.settings)
	})
	return all, err
}

// put writes a new revision, with its progress.
func (w *storedWebhook) put(tx *sqldb.Tx) error {
	settings, err := writv1.EncodeBinary(w.settings)
	if err != nil {
		return err
	}
	err = tx.Exec(`INSERT INTO audit_webhooks (scope, id, revision, settings, next_index, missed, delivered_at, failures, failing_since, last_error)
		VALUES ($1, $2, $3, $4, $5, 0, 0, 0, 0, '')
		ON CONFLICT (scope, id) DO UPDATE SET revision = excluded.revision, settings = excluded.settings, next_index = excluded.next_index`,
		string(w.scope), string(w.id), w.revision, settings, w.next)
	if err != nil {
		return err
	}
	_, err = w.saveProgress(tx)
	return err
}

// saveProgress reports false, and writes nothing, if the webhook has been changed or deleted, or another instance is further on.
func (w *storedWebhook) saveProgress(tx *sqldb.Tx) (bool, error) {
	rows, err := tx.Change(`UPDATE audit_webhooks SET next_index = $4, missed = $5, delivered_at = $6, failures = $7, failing_since = $8, last_error = $9
		WHERE scope = $1 AND id = $2 AND revision = $3 AND next_index <= $4`,
		string(w.scope), string(w.id), w.revision, w.next, w.missed, int64(w.deliveredAt), w.failures, int64(w.failingSince), w.lastError)
	return rows > 0, err
}

// webhooksBehind lists the webhooks of every scope, each with whether its log has gone on beyond its saved progress.
func webhooksBehind(tx *sqldb.Tx) (map[webhookKey]bool, error) {
	behind := map[webhookKey]bool{}
	err := tx.Each(`SELECT scope, id, revision, next_index, size FROM audit_webhooks JOIN audit_logs USING (scope)`, nil, func(rows *sql.Rows) error {
		var key webhookKey
		var next, size int64
		err := rows.Scan(&key.scope, &key.id, &key.revision, &next, &size)
		behind[key] = next < size
		return err
	})
	return behind, err
}
