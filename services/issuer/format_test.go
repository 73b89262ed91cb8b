package issuer

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/writ/writ/internal/platform/sqldb"
)

// Such a release would read compressed changes as none, and so bring back spent uses.
func TestAReleaseThatCannotReadTheRecordsRefusesTheLedger(t *testing.T) {
	source, earlier := sqldb.Source{Dir: t.TempDir()}, fstest.MapFS{}
	db, err := openDatabase(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	db.Close()
	names, _ := fs.Glob(migrations, "migrations/0000[1-4]_*")
	for _, name := range names {
		text, _ := fs.ReadFile(migrations, name)
		earlier[strings.TrimPrefix(name, "migrations/")] = &fstest.MapFile{Data: text}
	}
	if db, err = sqldb.Open(t.Context(), source, "issuer", earlier); err == nil {
		db.Close()
		t.Fatal("it opened the ledger")
	} else if !strings.Contains(err.Error(), "a later release wrote it") {
		t.Fatal(err)
	}
}
