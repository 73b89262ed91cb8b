package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

// verification is one run of "writ audit verify".
type verification struct {
	*app
	keyFlag     string
	checkpoints []string
	from        int64
	notes       []string
}

// verdictJSON is what --json prints.
type verdictJSON struct {
	Intact    bool                `json:"intact"`
	Tampering *auditlog.Tampering `json:"tampering,omitzero"`
	Log       *auditlog.Verified  `json:"log,omitzero"`
	Event     *writv1.Event       `json:"event,omitzero"`
	Notes     []string            `json:"notes,omitzero"`
}

func (a *app) auditVerify() *cobra.Command {
	v := &verification{app: a}
	cmd := &cobra.Command{
		Use: "verify [FILE]", Short: "Check an export, a proof or the live audit log", Args: cobra.MaximumNArgs(1),
		Long: `Check that no event was changed, removed, added or moved. It exits with 1, and says where, if one was.

With a FILE, or - for standard input, it checks an export or a proof offline, with the public key alone.
Without one it reads the live log. Only a checkpoint that was kept elsewhere shows that the log has not been
cut short, or rewritten and signed again.`,
		Example: `  writ audit verify audit.jsonl --key audit.pub
  writ audit verify --key audit.pub --checkpoint monday.checkpoint
  writ audit prove "$EVENT_ID" | writ audit verify - --key audit.pub`,
	}
	flags := cmd.Flags()
	flags.StringVar(&v.keyFlag, "key", "", "the public `key` from \"writ audit key\", or a file that holds it")
	fromEnvironment(flags)
	flags.StringArrayVar(&v.checkpoints, "checkpoint", nil, "a `file` with a checkpoint that was kept elsewhere; repeat the flag for more")
	flags.Int64Var(&v.from, "from-index", 0, "do without the events before this `index`")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 0 {
			err = v.live(cmd.Context())
		} else {
			err = v.file(cmd.Context(), args[0])
		}
		if tampering, ok := errors.AsType[*auditlog.Tampering](err); ok {
			return a.reportCheck(verdictJSON{Tampering: tampering}, "FAILED: "+visible.Line(tampering.Error()), false)
		}
		return err
	}
	return cmd
}

// saved reads one part of what "writ audit checkpoint" or "writ audit key" wrote to a file, with or without --json.
func (v *verification) saved(path string, part func(*writv1.AuditCheckpointReply) string) (string, error) {
	text, err := v.expand("@" + strings.TrimPrefix(path, "@"))
	if reply := new(writv1.AuditCheckpointReply); err == nil && writv1.DecodeJSON([]byte(text), reply) == nil {
		text = part(reply)
	}
	return text, err
}

func (v *verification) settings(key string) (s auditlog.Verification, err error) {
	if !strings.HasPrefix(key, "writ+") {
		key, err = v.saved(key, (*writv1.AuditCheckpointReply).GetPublicKey)
	}
	if err == nil {
		s.Key, err = auditlog.ParsePublicKey(key)
	}
	if err != nil {
		return s, fmt.Errorf("--key: %w", err)
	}
	for _, path := range v.checkpoints {
		var outside auditlog.Checkpoint
		text, err := v.saved(path, (*writv1.AuditCheckpointReply).GetCheckpoint)
		if err == nil {
			outside, err = s.Key.Open(text)
		}
		if err != nil {
			return s, fmt.Errorf("--checkpoint %s: %w", path, err)
		}
		s.Outside = append(s.Outside, outside)
	}
	s.From = v.from
	return s, nil
}

func (v *verification) live(ctx context.Context) error {
	c, err := v.connectToLog(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	signed, err := client.Do(ctx, c, api.AuditCheckpoint, &writv1.Empty{})
	if err != nil {
		return err
	}
	if v.keyFlag == "" && len(v.checkpoints) == 0 {
		v.notes = append(v.notes, "The public key came from the same server. Give your own copy with --key.")
	}
	settings, err := v.settings(cmp.Or(v.keyFlag, signed.PublicKey))
	if err != nil {
		return err
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() {
		_, err := c.AuditRead().Export(ctx, writer, signed, v.from, func(int64, int64) {})
		writer.CloseWithError(err)
	}()
	err = v.export(reader, settings)
	if tampering, ok := errors.AsType[*auditlog.Tampering](err); ok {
		tampering.Line = 0 // The export was never written.
	}
	return err
}

func (v *verification) file(ctx context.Context, path string) error {
	if v.keyFlag == "" {
		return usagef(`checking a file needs --key: the public key from "writ audit key"`)
	}
	settings, err := v.settings(v.keyFlag)
	if err != nil {
		return err
	}
	source := v.stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		defer context.AfterFunc(ctx, func() { _ = file.Close() })()
		source = file
	}
	text := bufio.NewReader(asUTF8(source))
	if start, _ := text.Peek(64); bytes.Contains(start, []byte(`"writ_audit_proof"`)) { // Reading on reports an error.
		return v.proof(text, settings)
	}
	return v.export(text, settings)
}

func (v *verification) export(text io.Reader, settings auditlog.Verification) error {
	progress := v.progress("verified")
	settings.Progress = progress.update
	log, err := settings.Verify(text)
	progress.end()
	if err != nil {
		return err
	}
	signed := log.Checkpoint
	summary := fmt.Sprintf("intact: events %d to %d of %s, from %s to the checkpoint of %s", log.First, signed.Size-1, signed.Scope, log.FirstTime, signed.Time)
	if log.First == signed.Size {
		summary = fmt.Sprintf("intact: %s has no events as of the checkpoint of %s", signed.Scope, signed.Time)
	}
	for _, alert := range log.Altered {
		v.notes = append(v.notes, fmt.Sprintf("WARNING: event %d, of %s, reports that the log was altered: %s.",
			alert.Index, alert.Time, visible.Line(alert.Detail)))
	}
	if signed.First > 0 {
		v.notes = append(v.notes, fmt.Sprintf("The server signed that retention dropped the %s before index %d.", counted(int(signed.First), "event"), signed.First))
	}
	switch {
	case len(settings.Outside) == 0:
		v.notes = append(v.notes, "Without an outside checkpoint this cannot vouch for the end: an older export, or a log that was cut short and signed again, would pass too. Give one with --checkpoint.")
	case log.Vouched < signed.Size:
		v.notes = append(v.notes, fmt.Sprintf("The outside checkpoint vouches for the first %s. It cannot vouch for the %d that came later.", counted(int(log.Vouched), "event"), signed.Size-log.Vouched))
	default:
		v.notes = append(v.notes, "The outside checkpoint vouches for all of them.")
	}
	return v.reportValue(verdictJSON{Intact: true, Log: log, Notes: v.notes}, summary+"\n"+strings.Join(v.notes, "\n"))
}

func (v *verification) proof(source io.Reader, settings auditlog.Verification) error {
	if len(settings.Outside) > 0 {
		return usagef("a proof is checked against the checkpoint in it, so --checkpoint does not go with one")
	}
	text, err := io.ReadAll(io.LimitReader(source, 2*api.MaxMessageBytes))
	if err != nil {
		return err
	}
	proof := &writv1.AuditProof{}
	if err := writv1.DecodeJSON(text, proof); err != nil {
		return fmt.Errorf("the proof is not JSON of the right form: %w", jsonProblem(err))
	}
	e, signed, err := settings.Key.CheckProof(proof)
	if err != nil {
		return err
	}
	return v.reportValue(verdictJSON{Intact: true, Event: e, Log: &auditlog.Verified{Checkpoint: signed, First: e.Index, FirstTime: e.Time}},
		fmt.Sprintf("proved: this is event %d of %d in the log of %s, as of the checkpoint of %s\n%s", e.Index, signed.Size, signed.Scope, signed.Time, visible.Line(proof.Event)))
}
