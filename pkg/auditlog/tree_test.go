package auditlog

import (
	"bytes"
	"fmt"
	"testing"

	"golang.org/x/mod/sumdb/tlog"
)

func TestTreeAgreesWithTlogAtEverySize(t *testing.T) {
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	tree := &Tree{}
	for n := range int64(600) {
		if want, err := tlog.TreeHash(n, reader); err != nil || tree.Root() != want {
			t.Fatalf("the root of %d leaves is %v, want %v (%v)", n, tree.Root(), want, err)
		}
		line := fmt.Append(nil, n)
		hashes, err := tlog.StoredHashes(n, line, reader)
		check(t, err)
		stored = append(stored, hashes...)
		tree, err = ParseTree(n, bytes.Clone(tree.Bytes()))
		check(t, err)
		tree.Append(tlog.RecordHash(line))
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
