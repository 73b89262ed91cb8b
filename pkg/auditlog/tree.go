// Package auditlog is the format of writ's audit log, and what readers do with it. It does no I/O of its own.
//
// A scope's log is a Merkle tree as in RFC 6962. A leaf is an event's line of JSON, without the newline: the same
// bytes in the store, on the audit stream and in an export. A checkpoint signs the tree's size and root, and the
// index of the oldest event that retention has kept. Whoever holds the public key can tell that an export is the
// whole log as of its checkpoint. Only a checkpoint kept elsewhere shows that the log was not cut short, or
// rewritten by whoever holds the signing key.
package auditlog

import (
	"crypto/sha256"
	"fmt"
	"math/bits"

	"golang.org/x/mod/sumdb/tlog"
)

// Tree is the right edge of a Merkle tree: all that is needed to add leaves and to know the root.
type Tree struct {
	size int64
	// edge holds the root of one complete subtree for each bit that is set in size, largest first.
	edge []tlog.Hash
}

// ParseTree reads what Bytes wrote for a tree of that size.
func ParseTree(size int64, edge []byte) (*Tree, error) {
	if size < 0 || len(edge) != bits.OnesCount64(uint64(size))*tlog.HashSize {
		return nil, fmt.Errorf("%w: %d bytes of hashes do not fit a tree of %d events", ErrDamaged, len(edge), size)
	}
	t := &Tree{size: size}
	for ; len(edge) > 0; edge = edge[tlog.HashSize:] {
		t.edge = append(t.edge, tlog.Hash(edge))
	}
	return t, nil
}

// Bytes gives the edge's hashes, end to end.
func (t *Tree) Bytes() []byte {
	out := make([]byte, 0, len(t.edge)*tlog.HashSize)
	for _, hash := range t.edge {
		out = append(out, hash[:]...)
	}
	return out
}

// Size counts the leaves.
func (t *Tree) Size() int64 { return t.size }

// Append adds a leaf's hash.
func (t *Tree) Append(leaf tlog.Hash) {
	level := bits.TrailingZeros64(uint64(t.size + 1))
	root := t.Completed(leaf, level)
	t.edge = append(t.edge[:len(t.edge)-level], root)
	t.size++
}

// Completed is the root of the subtree of 2^level leaves that would end with the next leaf.
func (t *Tree) Completed(leaf tlog.Hash, level int) tlog.Hash {
	for i := range level {
		leaf = tlog.NodeHash(t.edge[len(t.edge)-1-i], leaf)
	}
	return leaf
}

// Subtree is the root of the edge's subtree of 2^level leaves. That bit must be set in the size.
func (t *Tree) Subtree(level int) tlog.Hash {
	return t.edge[bits.OnesCount64(uint64(t.size)>>(level+1))]
}

// Root is the hash of the whole tree.
func (t *Tree) Root() tlog.Hash {
	if t.size == 0 {
		return sha256.Sum256(nil)
	}
	root := t.edge[len(t.edge)-1]
	for i := len(t.edge) - 2; i >= 0; i-- {
		root = tlog.NodeHash(t.edge[i], root)
	}
	return root
}
