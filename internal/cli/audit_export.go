package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/api"
	"github.com/writ/writ/pkg/client"
	"github.com/writ/writ/proto/writv1"
)

func (a *app) auditCheckpoint() *cobra.Command {
	cmd := a.fromCheckpoint((*writv1.AuditCheckpointReply).GetCheckpoint)
	cmd.Use, cmd.Short = "checkpoint", "Print a signed checkpoint of the audit log"
	cmd.Long = cmd.Short + ".\nKeep it where the server cannot change it: with it, \"writ audit verify\" shows that the log has only grown."
	cmd.Example = "  writ audit checkpoint > monday.checkpoint"
	return cmd
}

func (a *app) auditKey() *cobra.Command {
	cmd := a.fromCheckpoint((*writv1.AuditCheckpointReply).GetPublicKey)
	cmd.Use, cmd.Short = "key", "Print the public key that verifies checkpoints, exports and proofs"
	cmd.Example = "  writ audit key > audit.pub"
	return cmd
}

func (a *app) fromCheckpoint(part func(*writv1.AuditCheckpointReply) string) *cobra.Command {
	return &cobra.Command{
		RunE: func(cmd *cobra.Command, _ []string) error {
			reply, err := call(cmd.Context(), a, api.AuditCheckpoint, &writv1.Empty{})
			if err != nil {
				return err
			}
			return a.reportValue(reply, strings.TrimSuffix(part(reply), "\n"))
		},
	}
}

func (a *app) auditExport() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export [FILE]", Short: "Write the audit log as JSON Lines, with a signed checkpoint", Args: cobra.MaximumNArgs(1),
		Long: `Write the audit log as JSON Lines, with a signed checkpoint, to a new file or to standard output.
"writ audit verify" checks it offline. The lines that have a "kind" are the events.` + roles(api.AuditRead.Spec),
		Example: "  writ audit export audit.jsonl\n  writ audit export --from-index 1000000 | gzip > recent.jsonl.gz",
	}
	from := cmd.Flags().Int64("from-index", 0, "leave out the blocks before the event at this `index`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		toFile := len(args) == 1 && args[0] != "-"
		if !toFile && isTerminal(a.stdout) {
			return usagef("name a file, or redirect standard output")
		}
		c, err := a.connectToLog(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		signed, err := client.Do(cmd.Context(), c, api.AuditCheckpoint, &writv1.Empty{})
		if err != nil {
			return err
		}
		result := struct {
			File       string `json:"file"`
			Events     int64  `json:"events"`
			Checkpoint string `json:"checkpoint"`
		}{Checkpoint: signed.Checkpoint}
		export := func(w io.Writer) (err error) {
			progress := a.progress("exported")
			defer progress.end()
			result.Events, err = c.AuditRead().Export(cmd.Context(), w, signed, *from, progress.update)
			return err
		}
		if !toFile {
			return export(a.stdout)
		}
		result.File = args[0]
		if err := writeNew(result.File, export); err != nil {
			return err
		}
		return a.reportValue(result, fmt.Sprintf("wrote %d events to %s", result.Events, visible.Line(result.File)))
	}
	return cmd
}

// writeNew makes a file that only its owner can read, whole or not at all. An older export may be the only copy
// of events that retention has dropped, so none is replaced.
func writeNew(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("%s exists: choose another name, or remove it", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
