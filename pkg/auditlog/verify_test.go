package auditlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
	"pgregory.net/rapid"

	"github.com/writ/writ/proto/writv1"
)

// keeper holds a signing key, as a server does, or whoever has taken its place.
type keeper struct {
	t      testing.TB
	signer note.Signer
	public string
	key    PublicKey
}

func newKeeper(t testing.TB, seed string) *keeper {
	private, public, err := note.GenerateKey(strings.NewReader(strings.Repeat(seed, 32)), "writ")
	check(t, err)
	k := &keeper{t: t, public: public}
	k.signer, err = note.NewSigner(private)
	check(t, err)
	k.key, err = ParsePublicKey(public)
	check(t, err)
	return k
}

func leaves(n int) (lines []string) {
	for i := range n {
		lines = append(lines, string(Line(&writv1.Event{Index: int64(i), Kind: writv1.EventDecision, Time: 1e15, Decision: writv1.Deny, UserID: "周"}, nil)))
	}
	return lines
}

func checkpointOf(lines []string, first int64) Checkpoint {
	tree := &Tree{}
	for _, line := range lines {
		tree.Append(tlog.RecordHash([]byte(line)))
	}
	return Checkpoint{Scope: "acme/prod", Size: tree.Size(), Root: tree.Root(), First: first, Time: 1e15}
}

// export gives the lines of an export of a log that is stored in blocks of ten, under any checkpoint.
func (k *keeper) export(lines []string, c Checkpoint, from int64) []string {
	var blocks []*writv1.AuditBlock
	tree := &Tree{}
	for chunk := range slices.Chunk(lines, 10) {
		block := &writv1.AuditBlock{First: tree.Size(), Before: tree.Bytes(), Lines: Compress([]byte(strings.Join(chunk, "\n")+"\n"), nil)}
		for _, line := range chunk {
			leaf := tlog.RecordHash([]byte(line))
			tree.Append(leaf)
			block.Prints = append(block.Prints, leaf[:PrintBytes]...)
		}
		blocks = append(blocks, block)
	}
	read := Read(func(_ context.Context, r *writv1.AuditReadRequest) (*writv1.AuditReadReply, error) {
		reply := &writv1.AuditReadReply{LogSize: tree.Size()}
		if r.FromIndex < tree.Size() {
			reply.Blocks = blocks[r.FromIndex/10:][:1]
			reply.NextIndex = End(reply.Blocks[0])
		}
		return reply, nil
	})
	signed, err := c.Sign(k.signer)
	check(k.t, err)
	var out bytes.Buffer
	_, err = read.Export(k.t.Context(), &out, &writv1.AuditCheckpointReply{Checkpoint: signed, PublicKey: k.public}, from, func(int64, int64) {})
	check(k.t, err)
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

func verify(v Verification, export []string) (*Verified, error) {
	return v.Verify(strings.NewReader(strings.Join(export, "\n") + "\n"))
}

// at is the place in a whole export of an event's line.
func at(index int) int { return 2 + index + index/10 }

func allowed(lines []string, i int) []string {
	lines = slices.Clone(lines)
	lines[i] = strings.Replace(lines[i], "deny", "allow", 1)
	return lines
}

func without(lines []string, from, to int) []string { return slices.Concat(lines[:from], lines[to:]) }

func TestEachKindOfTamperingIsFoundAndPlaced(t *testing.T) {
	k, log := newKeeper(t, "a"), leaves(45)
	signed := checkpointOf(log, 0)
	good := k.export(log, signed, 0)
	swapped := slices.Clone(good)
	swapped[at(12)], swapped[at(13)] = swapped[at(13)], swapped[at(12)]
	rewritten := allowed(log, 23)
	for name, c := range map[string]struct {
		export   []string
		outside  []Checkpoint
		from, to int64
		says     string
	}{
		"an edit":                      {export: allowed(good, at(23)), from: 23, to: 23, says: "line 28: event 23 was changed"},
		"a deletion":                   {export: without(good, at(23), at(25)), from: 23, to: 24, says: "removed"},
		"a block's last event deleted": {export: without(good, at(19), at(19)+1), from: 19, to: 19, says: "removed"},
		"a block deleted":              {export: without(good, at(10)-1, at(20)-1), from: 10, to: 19, says: "removed"},
		"a reordering":                 {export: swapped, from: 12, to: 12, says: "moved"},
		"a repeat":                     {export: slices.Insert(slices.Clone(good), at(6), good[at(5)]), from: 6, to: 6, says: "repeated"},
		"an addition at the end":       {export: append(slices.Clone(good), leaves(46)[45]), from: 45, to: 45, says: "added"},
		"a cut at the end":             {export: good[:at(43)], from: 43, to: 44, says: "the end is cut"},
		"a cut at a block's end":       {export: good[:at(40)-1], from: 40, to: 44, says: "the end is cut"},
		"everything cut":               {export: good[:1], from: 0, to: 44, says: "the end is cut"},
		"the header cut":               {export: good[1:], says: "header"},
		"a cut at the start":           {export: without(good, 1, at(3)), from: 0, to: 2, says: "the start is cut"},
		"a cut that mimics retention":  {export: k.export(log, signed, 20), from: 0, to: 19, says: "the start is cut"},
		"a changed checkpoint":         {export: append([]string{strings.Replace(good[0], `first 0`, `first 9`, 1)}, good[1:]...), says: "after it was signed"},
		"another key":                  {export: newKeeper(t, "b").export(rewritten, checkpointOf(rewritten, 0), 0), says: "not signed with this key"},
		"an edit, with its print":      {export: slices.Concat(k.export(rewritten, signed, 0)[:at(30)-1], good[at(30)-1:]), from: 20, to: 29, says: "changed"},
		"an edit, with every marker":   {export: k.export(rewritten, signed, 0), from: 0, to: 44, says: "signed root"},
		"an edit, signed again": {
			export: k.export(rewritten, checkpointOf(rewritten, 0), 0), outside: []Checkpoint{checkpointOf(log[:25], 0), checkpointOf(log[:21], 0)},
			from: 21, to: 24, says: "after the outside checkpoint",
		},
		"a cut at the end, signed again": {
			export: k.export(log[:41], checkpointOf(log[:41], 0), 0), outside: []Checkpoint{signed}, from: 41, to: 44, says: "the end is cut",
		},
	} {
		_, err := verify(Verification{Key: k.key, Outside: c.outside}, c.export)
		if got, ok := errors.AsType[*Tampering](err); !ok || got.From != c.from || got.To != c.to || !strings.Contains(got.Error(), c.says) {
			t.Errorf("%s: got %#v, want %q among events %d to %d", name, err, c.says, c.from, c.to)
		}
	}
}

func TestAnHonestExportPasses(t *testing.T) {
	k := newKeeper(t, "a")
	rapid.Check(t, func(r *rapid.T) {
		log := leaves(rapid.IntRange(0, 50).Draw(r, "stored"))
		size := rapid.IntRange(0, len(log)).Draw(r, "size")
		first := rapid.IntRange(0, size/10).Draw(r, "blocks dropped") * 10
		from := rapid.IntRange(0, size).Draw(r, "from")
		outside := rapid.IntRange(max(first, from), size).Draw(r, "outside")
		export := k.export(log, checkpointOf(log[:size], int64(first)), int64(from))
		if rapid.Bool().Draw(r, "saved on Windows") {
			export = []string{"\ufeff" + strings.Join(export, "\r\n\r\n") + "\r"}
		}
		got, err := verify(Verification{Key: k.key, From: int64(from), Outside: []Checkpoint{checkpointOf(log[:outside], 0)}}, export)
		if err != nil || got.Checkpoint.Size != int64(size) || got.Vouched != int64(outside) {
			r.Fatalf("got %+v, %v", got, err)
		}
	})
}

func TestAnOutsideCheckpointThatCannotBeUsedIsNoPass(t *testing.T) {
	k, log := newKeeper(t, "a"), leaves(45)
	foreign := checkpointOf(log, 0)
	foreign.Scope = "globex/prod"
	for says, outside := range map[string]Checkpoint{"cannot vouch": checkpointOf(log[:15], 0), "globex/prod": foreign} {
		_, err := verify(Verification{Key: k.key, Outside: []Checkpoint{outside}}, k.export(log, checkpointOf(log, 20), 0))
		if !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

// FuzzVerify checks that whatever passes holds exactly the events that were signed.
func FuzzVerify(f *testing.F) {
	k, log := newKeeper(f, "a"), leaves(12)
	good := k.export(log, checkpointOf(log, 0), 0)
	for i := range good {
		f.Add(strings.Join(without(good, i, i+1), "\n"))
	}
	f.Add(strings.Join(good, "\n"))
	f.Fuzz(func(t *testing.T, export string) {
		if _, err := (Verification{Key: k.key}).Verify(strings.NewReader(export)); err != nil {
			return
		}
		var events []string
		for line := range strings.Lines(export) {
			if strings.Contains(line, `"kind"`) {
				events = append(events, strings.TrimSpace(line))
			}
		}
		if !slices.Equal(events, log) {
			t.Errorf("this passed: %q", export)
		}
	})
}
