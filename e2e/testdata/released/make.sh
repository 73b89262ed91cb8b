#!/usr/bin/env bash
# Makes the fixtures in 15fa75f/, which e2e/released_test.go opens. They are made once and never remade by a later commit.
#
#   e2e/testdata/released/make.sh postgres://postgres@127.0.0.1:5432/an_empty_database?sslmode=disable
#
# It needs git, Go, sqlite3, psql and pg_dump. Every secret in the fixtures is made here, and guards nothing.
set -euo pipefail
release=15fa75f database=$1
out=$(cd "$(dirname "$0")" && pwd)/$release
work=$(mktemp -d)
trap 'kill -9 $(jobs -p) 2> /dev/null || true; rm -rf "$work"' EXIT

git -C "$(git -C "$out" rev-parse --show-toplevel)" archive $release | tar -x -C "$work"
cd "$work"
# The release lets a ticket live for a day at most. Four constants are raised, so that what it stores is still live in
# a hundred years. They bound requests; no stored format depends on them.
sed -i -E 's/^(\s(MaxTTL|MaxThreadTTL|MaxCredentialTTL|DefaultWait) += ).*/\136500 * writv1.Day/' \
  pkg/ticket/issue.go pkg/api/validate.go pkg/policy/vocabulary.go
go build -o bin/writ ./cmd/writ
PATH=$work/bin:$PATH
century=36500d

up() {
  writ up --http 127.0.0.1:0 --nats 127.0.0.1:0 "$@" > /dev/null &
  server=$!
  until writ credential list > /dev/null 2>&1; do kill -0 $server; done
}

# keep PREFIX COMMAND... sets the ids and tokens of a reply as variables, and saves them for the test.
keep() {
  local prefix=$1 reply
  reply=$("${@:2}" --shell) || [ $? = 4 ]
  reply=$(grep -oE "[A-Z_]*(ID|TOKEN)=[^; ]+" <<< "$reply" | tr -d "'" | sed "s/^/${prefix}_/")
  eval "$reply"
  echo "$reply" >> "$made/ids.env"
}

issue() { writ ticket issue "$ANN_THREAD_ID" --ttl $century "$@"; }
host() { WRIT_TOKEN=$HOST_TOKEN writ "$@"; }
read_book() { host verify "$READER_CAP_ID" --cap-token "$READER_CAP_TOKEN" --agent desk --tool get_book --params "{\"book\": \"$1\"}" > /dev/null; }
waive() { host verify "$COUNTED_CAP_ID" --cap-token "$COUNTED_CAP_TOKEN" --agent cashier --tool waive_fine --params '{"member": "ann", "amount": 2.50}' "$@"; }

# fixture NAME SQL_CLIENT LOCK [FLAG...] leaves a killed server's data in $WRIT_DATA.
fixture() {
  local sql=$2 lock=$3
  made=$out/$1
  export WRIT_DATA=$work/$1
  rm -rf "$made"
  mkdir -p "$made"
  up "${@:4}"
  writ policy push e2e/testdata/policy > /dev/null
  keep HOST writ credential create --role tool --name host --tools '*' --ttl $century
  keep FORMER writ credential create --role app --name former --ttl $century
  writ credential revoke "$FORMER_CREDENTIAL_ID" > /dev/null
  keep ANN writ thread open --user '{"id": "ann", "member": true}' --ttl $century
  keep COUNTED issue --agent cashier --grant 'fines.waive member:*' --uses 3 --budget eur=10
  keep READER issue --agent desk --grant 'books.read book:*'
  keep REVOKED issue --agent desk --grant 'books.read book:*'
  keep ASKING issue --agent cashier --grant 'fines.prepare member:ann'
  keep WAITING host verify "$ASKING_CAP_ID" --cap-token "$ASKING_CAP_TOKEN" --agent cashier --tool refund_fine --params '{"member": "ann", "amount": 49.90}'
  keep FIRST waive --attempt-id first --idempotency-key fine-1
  host settle "$FIRST_DECISION_ID" --outcome succeeded > /dev/null
  # More than a block of the log.
  for book in $(seq 260); do read_book "$book"; done
  writ audit key > "$made/audit.pub"
  if [ "$1" = sqlite ]; then
    writ audit export "$work/export.jsonl" > /dev/null
    gzip -9n < "$work/export.jsonl" > "$made/export.jsonl.gz"
  fi
  writ audit checkpoint > "$made/checkpoint"
  kill $server
  wait $server
  [ "$1" != sqlite ] || writ backup "$made/backup.zip" > /dev/null

  # While the log is locked, three checks fill the journal. What follows them stays in the issuer's outbox.
  up --max-backlog 3 "${@:4}"
  sleep 2
  coproc locker { exec $sql; }
  echo "$lock SELECT 'locked';" >&"${locker[1]}"
  read -r _ <&"${locker[0]}"
  for _ in 1 2 3; do read_book journal; done
  keep SECOND waive --attempt-id second
  writ ticket revoke "$REVOKED_CAP_ID" > /dev/null
  kill -9 $server $locker_PID
  wait || true
  tar -czf "$made/data.tar.gz" --owner 0 --group 0 --numeric-owner -C "$WRIT_DATA" .
}

fixture sqlite "sqlite3 $work/sqlite/audit.db" 'BEGIN IMMEDIATE;'
[ "$(sqlite3 sqlite/issuer.db 'SELECT count(*) > 0 FROM issuer_changes UNION ALL SELECT count(*) > 1 FROM issuer_outbox' | xargs)" = "1 1" ]

fixture postgres "psql -qAt $database" 'BEGIN; LOCK TABLE audit_batches;' --database "$database"
[ "$(psql -At "$database" -c 'SELECT count(*) > 1 FROM issuer_outbox')" = t ]
# The lines that begin with a backslash are for psql alone.
pg_dump --inserts --no-owner --no-privileges "$database" | grep -v '^\\' | gzip -9n > "$made/database.sql.gz"
