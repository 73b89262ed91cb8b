package policy

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/sqlguard"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// tableType is the resource type of the tables that a statement touches.
const tableType = "table"

// quotedPart is what an error of the guard repeats of a statement.
var quotedPart = regexp.MustCompile(` ?"(?s:.*)"`)

// sqlArgument is the argument of a tool that holds a PostgreSQL statement.
type sqlArgument struct {
	path  argument
	guard sqlguard.Guard
}

// IsSQL reports whether each call's statement decides its actions. Such a tool has no Action.
func (t *Tool) IsSQL() bool { return t.sql != nil }

func (l *loader) loadSQL(t *Tool, n yamldoc.Node) {
	fields := n.Fields("argument", "schema", "functions", "types", "operators", "shared")
	t.sql = &sqlArgument{guard: sqlguard.Guard{
		Schema: fields.Get("schema").Text(), Functions: yamldoc.Texts[string](fields.Get("functions").Items()),
		Operators: yamldoc.Texts[string](fields.Get("operators").Items()),
		Types:     yamldoc.Texts[string](fields.Get("types").Items()), Shared: yamldoc.Texts[sqlguard.Table](fields.Get("shared").Items()),
	}}
	t.Templated = true
	for _, name := range []writv1.Action{sqlguard.Select, sqlguard.Insert, sqlguard.Update, sqlguard.Delete, sqlguard.DDL} {
		if l.actions[name] != nil {
			t.own = append(t.own, name)
		}
	}
	if len(t.own) == 0 {
		n.Errorf("declare the actions that this tool may take: any of sql.select, sql.insert, sql.update, sql.delete and sql.ddl")
	}
	if l.types[tableType].Kind != resource.ID {
		n.Errorf(`a tool with sql needs "table: id" under resources`)
	}
	at := fields.Need("argument")
	path, err := parseArgument(at.Text())
	if err != nil {
		at.Errorf("%v", err)
	} else if problem := useOf(path, []*Tool{t}).problem; problem != "" {
		at.Errorf("%s", problem)
	} else if slices.Contains(path, eachItem) || !t.schema.find(path).mayBe("string") {
		at.Errorf("%s must be one string to hold a statement", path)
	}
	t.sql.path = path
	t.noteRead(path)
}

// Prepare starts the SQL parser if the bundle needs it, so that no call waits for that. It can take seconds.
func (b *Bundle) Prepare() {
	for _, t := range b.tools {
		if t.IsSQL() {
			sqlguard.Start()
		}
	}
}

// reach parses the call's statement, unless it is the known one, and gives its actions and its tables.
func (s *sqlArgument) reach(params jsonvalue.Object, statement *sqlguard.Statement) (Reach, error) {
	values, err := (&collection{path: s.path, whole: true}).from(nil, params)
	if err != nil {
		return Reach{}, err
	}
	text, ok := values[0].(string)
	if !ok {
		return Reach{}, fmt.Errorf("%s must be text", s.path)
	}
	if statement == nil || statement.Text != text {
		if statement, err = s.guard.Parse(text); err != nil {
			err = fmt.Errorf("%s: %w", s.path, err)
			return Reach{}, operatorError{err, quotedPart.ReplaceAllString(err.Error(), "")}
		}
	}
	reach := Reach{Own: []writv1.Action{statement.Action}, Statement: statement}
	for _, access := range statement.Accesses {
		reach.Own = append(reach.Own, access.Action)
		reach.Needs = append(reach.Needs, Need{access.Action, writv1.Resource(tableType + ":" + access.Table)})
	}
	reach.Own = distinct(reach.Own)
	return reach, nil
}

// rowMatch is one column of a rows constraint.
type rowMatch struct {
	column sqlguard.Column
	value  *expression
}

func (l *loader) loadRows(n yamldoc.Node) (rows []rowMatch) {
	for _, entry := range n.Entries() {
		column := sqlguard.Column(entry.Name)
		if err := column.Validate(); err != nil {
			entry.Key.Errorf("%v", err)
		}
		rows = append(rows, rowMatch{column, l.expression(entry.Value)})
	}
	if len(rows) == 0 {
		n.Errorf("rows needs a column and its value, such as {department: user.department}")
	}
	return rows
}

// checkStatements lets nothing but rows change a statement, since its actions were found in it as it was sent.
func (c *constraint) checkStatements(at yamldoc.Node, tools []*Tool) {
	confines := false
	for _, t := range tools {
		c.checkCommands(at, t)
		if t.sql == nil || len(c.path) > len(t.sql.path) || !slices.Equal(c.path, t.sql.path[:len(c.path)]) {
			continue
		}
		confines = confines || len(c.path) == len(t.sql.path)
		if c.set != nil || c.prefix != "" || c.clamp {
			at.Errorf("%s holds the statement of %s, which only rows may change", c.path, t.Name)
		}
	}
	if c.rows != nil && !confines {
		at.Errorf("rows needs a statement, and no tool with these actions has sql: {argument: %s}", c.path)
	}
}

// confine applies every rows constraint in one rewrite, after all other constraints.
func (w *rewriting) confine(constraints []*constraint) {
	var rows sqlguard.Rows
	var last *constraint
	for _, c := range constraints {
		if c.rows == nil || w.err != nil {
			continue
		}
		last = c
		if w.call.Statement == nil || !slices.Equal(c.path, w.call.Bundle.tools[w.call.Tool].sql.path) {
			w.fail(c, errors.New("it does not hold this tool's statement"))
		}
		for _, match := range c.rows {
			values, err := match.values(w.call)
			if err == nil {
				rows, err = narrow(rows, sqlguard.Match{Column: match.column, Values: values})
			}
			w.fail(c, err)
		}
	}
	if last == nil || w.err != nil {
		return
	}
	// The order of rules must not show in the text, to which an approval is bound.
	slices.SortFunc(rows, func(a, b sqlguard.Match) int { return strings.Compare(string(a.Column), string(b.Column)) })
	confined, err := w.call.Statement.Confine(rows)
	w.fail(last, err)
	if err == nil {
		w.call.Statement = confined
		w.apply(last, "rows", setTo(confined.Text))
	}
}

// values gives the sorted texts of a value, or of a list of them.
func (m rowMatch) values(call *Call) ([]string, error) {
	result, err := call.evaluate(m.value)
	var value any
	if err == nil {
		value, err = jsonOf(result)
	}
	if err != nil {
		return nil, fmt.Errorf("the value for %q fails to evaluate: %w", m.column, err)
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	texts := make([]string, len(items))
	for i, item := range items {
		switch item := item.(type) {
		case string:
			texts[i] = item
		case bool, jsonvalue.Number:
			texts[i] = jsonvalue.Encode(item).String()
		default:
			return nil, fmt.Errorf("the value for %q must be text, a number, a boolean or a list of them", m.column)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts), nil
}

// narrow adds a match. Two on one column leave the values that they share, and conflict if there are none.
func narrow(rows sqlguard.Rows, match sqlguard.Match) (sqlguard.Rows, error) {
	i := slices.IndexFunc(rows, func(m sqlguard.Match) bool { return m.Column == match.Column })
	if i < 0 {
		return append(rows, match), nil
	}
	shared := slices.DeleteFunc(slices.Clone(match.Values), func(value string) bool {
		_, found := slices.BinarySearch(rows[i].Values, value)
		return !found
	})
	if len(shared) == 0 && len(match.Values)+len(rows[i].Values) > 0 {
		return nil, errConflict
	}
	rows[i].Values = shared
	return rows, nil
}
