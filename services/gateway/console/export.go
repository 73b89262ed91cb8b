package console

import (
	"encoding/csv"
	"fmt"
	"io"
	"net/http"

	"github.com/writ/writ/internal/domain/visible"
	"github.com/writ/writ/pkg/auditlog"
	"github.com/writ/writ/proto/writv1"
)

type exportFormat struct {
	contentType string
	// write is called for each page of matches.
	write func(w io.Writer, events []*writv1.Event, first bool) error
}

var exportFormats = map[string]exportFormat{
	"csv":   {"text/csv; charset=utf-8", writeCSV},
	"jsonl": {"application/jsonl; charset=utf-8", writeLines},
}

// export sends every match of the decisions page's search, newest first.
func export(v *visit) (*page, error) {
	extension := v.r.FormValue("format")
	format, known := exportFormats[extension]
	if !known {
		return nil, writv1.InvalidRequest.Errorf("the format must be csv or jsonl")
	}
	s, err := v.search(writv1.Now())
	if err != nil {
		return nil, err
	}
	s.filter.NewestFirst, s.filter.Limit = true, auditlog.MaxPage
	reply, err := v.query(v.ctx, s.filter)
	return &page{download: func() {
		v.w.Header().Set("Content-Type", format.contentType)
		v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="writ-%s.%s"`, v.session.Scope.Subject(), extension))
		err := format.write(v.w, reply.Events, true)
		for err == nil && reply.Cursor != "" {
			s.filter.Cursor = reply.Cursor
			if reply, err = v.query(v.ctx, s.filter); err == nil {
				err = format.write(v.w, reply.Events, false)
			}
		}
		if err != nil {
			panic(http.ErrAbortHandler) // The browser must not take part of the file for all of it.
		}
	}}, err
}

func writeCSV(w io.Writer, events []*writv1.Event, first bool) error {
	var rows [][]string
	if first {
		rows = append(rows, auditlog.Columns())
	}
	for _, e := range events {
		cells := auditlog.Cells(e)
		for i := range cells {
			cells[i] = visible.Cell(cells[i])
		}
		rows = append(rows, cells)
	}
	return csv.NewWriter(w).WriteAll(rows)
}

func writeLines(w io.Writer, events []*writv1.Event, _ bool) error {
	for _, e := range events {
		line, err := writv1.EncodeJSON(e)
		if err == nil {
			_, err = fmt.Fprintln(w, visible.Line(string(line)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
