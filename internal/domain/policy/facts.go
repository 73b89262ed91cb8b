package policy

import (
	"errors"
	"fmt"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/resource"
	"github.com/writ/writ/internal/domain/sqlguard"
	"github.com/writ/writ/proto/writv1"
)

// Call is what rules see of one call. It is for one goroutine.
type Call struct {
	Bundle *Bundle
	Thread *writv1.Thread
	Agent  writv1.AgentName
	Tool   writv1.ToolName
	Action writv1.Action
	// Statement is a SQL tool's, which Allow may confine, and Also the actions that it takes besides Action.
	Also      []writv1.Action
	Statement *sqlguard.Statement
	// Purpose is the call's, which allow rules match. Deny and confirm rules match RootPurposes.
	Purpose      writv1.Purpose
	RootPurposes []writv1.Purpose
	Params       jsonvalue.Object
	Resources    []writv1.Resource
	Now          writv1.Time
	Records      Records
	// Trace, if set, receives each rule that is considered.
	Trace *Trace
	// MarksRead is set once a condition has read the thread's marks.
	MarksRead bool

	approver writv1.JSON
	// request is the user's words, which only a task sees.
	request string
	// Attributes are parsed when a condition first reads them.
	user, actor, context, person jsonvalue.Object
	variables                    map[string]ref.Val
	// unnamed is gathered when a key is first missed.
	unnamed spellings
	// doubt fails an evaluation that met a number which it cannot hold, or a key in another case. An error value
	// would not do: CEL takes one inside a list to equal anything.
	doubt error
	// keyTests is that of the expression being evaluated.
	keyTests []keyTest
	// cost is that of all evaluations so far.
	cost uint64
	// loosely is set while a rule is evaluated with all spellings of a resource taken as equal.
	loosely bool
}

// factTypes declares what conditions see. A name added here needs a case in Call.fact.
func factTypes() map[string]*cel.Type {
	object, texts := cel.MapType(cel.StringType, cel.DynType), cel.ListType(cel.StringType)
	return map[string]*cel.Type{
		"params": object, "user": object, "context": object, "approver": object, "actor": cel.DynType,
		"agent": cel.StringType, "tool": cel.StringType, "action": cel.StringType, "purpose": cel.StringType,
		"resources": texts, "marks": texts, "now": cel.TimestampType, "record": cel.MapType(cel.StringType, cel.IntType),
		"request": cel.StringType,
	}
}

// fact is a value that conditions see: JSON, a CEL value, or an error.
func (c *Call) fact(name string) any {
	switch name {
	case "params":
		return c.Params
	case "user":
		return attributes(&c.user, c.Thread.GetUser())
	case "context":
		return attributes(&c.context, c.Thread.GetContext())
	case "approver":
		return attributes(&c.person, c.approver)
	case "actor":
		if len(c.Thread.GetActor()) == 0 {
			return nil
		}
		return attributes(&c.actor, c.Thread.GetActor())
	case "agent":
		return types.String(c.Agent)
	case "tool":
		return types.String(c.Tool)
	case "action":
		return types.String(c.Action)
	case "purpose":
		return types.String(c.Purpose)
	case "request":
		return types.String(c.request)
	case "resources":
		return textList(c.Resources)
	case "marks":
		c.MarksRead = true
		return textList(c.Thread.GetMarks())
	case "record":
		return c.record()
	case "now":
		return types.Timestamp{Time: c.Now.Std()}
	}
	if list := c.Bundle.lists[name]; list != nil {
		return list
	}
	return c.variable(name)
}

// lookUp gives, as JSON, what a read without lists finds.
func (c *Call) lookUp(r *read) (v any, present bool) {
	v = c.fact(r.root)
	if list, ok := v.(*namedList); ok {
		return fmt.Sprintf("a list of %d", length(list)), true
	}
	if value, ok := v.(ref.Val); ok {
		var err error
		if v, err = jsonOf(value); err != nil {
			return nil, false
		}
	}
	for _, key := range r.path {
		object, _ := v.(jsonvalue.Object)
		v, present = object[key]
		if !present {
			return nil, false
		}
	}
	return v, true
}

func attributes(parsed *jsonvalue.Object, raw writv1.JSON) any {
	if *parsed == nil {
		var err error
		if *parsed, err = jsonvalue.ParseObject(raw); err != nil {
			return types.WrapErr(err)
		}
	}
	return *parsed
}

func textList[T ~string](values []T) ref.Val {
	return types.NewList(textAdapter[T]{}, values)
}

// textAdapter converts an item when it is read, as a loop may name a long list once for each item.
type textAdapter[T ~string] struct{}

func (textAdapter[T]) NativeToValue(value any) ref.Val {
	if text, ok := value.(T); ok {
		return types.String(text)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func (c *Call) variable(name string) ref.Val {
	if value, ok := c.variables[name]; ok {
		return value
	}
	value, err := c.evaluate(c.Bundle.variables[name])
	if err != nil {
		value = types.WrapErr(fmt.Errorf("%s: %w", name, err))
	}
	if c.variables == nil {
		c.variables = map[string]ref.Val{}
	}
	c.variables[name] = value
	return value
}

// See changes what conditions see of the call, once constraints have changed it or for another action that it needs.
func (c *Call) See(action writv1.Action, params jsonvalue.Object, resources []writv1.Resource) {
	c.Action, c.Params, c.Resources, c.variables, c.unnamed = action, params, resources, nil, nil
}

// activation is a Call as CEL reads it.
type activation Call

func (a *activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	return a.NativeToValue((*Call)(a).fact(name)), true
}

// NativeToValue converts JSON a level at a time, so that a condition pays only for what it reads.
func (a *activation) NativeToValue(value any) ref.Val {
	switch v := value.(type) {
	case string:
		return types.String(v)
	case jsonvalue.Number:
		if number := numberValue(v); number != nil {
			return number
		}
		a.doubt = errInexact
		return types.WrapErr(errInexact)
	case jsonvalue.Object:
		return &watchedObject{types.NewStringInterfaceMap(a, v), (*Call)(a)}
	case []any:
		return types.NewList(a, v)
	}
	return types.DefaultTypeAdapter.NativeToValue(value)
}

func (c *Call) evaluate(e *expression) (ref.Val, error) {
	if c.cost > CallCostLimit {
		return nil, errCallCost
	}
	outer, outerKeys := c.doubt, c.keyTests
	c.doubt, c.keyTests = nil, e.keyTests
	run := e.run
	if c.loosely && e.loose != nil {
		run = e.loose
	}
	value, details, err := run.Eval((*activation)(c))
	if cost := details.ActualCost(); cost != nil {
		c.cost += *cost
	}
	if c.doubt != nil {
		err = c.doubt
	}
	c.doubt, c.keyTests = outer, outerKeys
	return value, err
}

func (c *Call) holds(e *expression) (bool, error) {
	if e.compared != nil && c.Trace == nil { // The index found the rule by this very test.
		v, _ := c.lookUp(e.compared)
		if text, ok := v.(string); ok && len(e.texts) == 1 && text == e.texts[0] {
			return true, nil
		}
	}
	value, err := c.evaluate(e)
	if err != nil {
		return false, err
	}
	holds, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("the result is a %s, not true or false", value.Type().TypeName())
	}
	return bool(holds), nil
}

// jsonOf converts a CEL value to JSON.
func jsonOf(value ref.Val) (any, error) {
	if number, ok := numberText(value); ok {
		return number, nil
	}
	switch v := value.(type) {
	case *types.Err:
		return nil, v
	case types.Null:
		return nil, nil
	case types.String, types.Bool:
		return v.Value(), nil
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), nil
	case traits.Lister:
		list := []any{}
		for items := v.Iterator(); items.HasNext() == types.True; {
			item, err := jsonOf(items.Next())
			if err != nil {
				return nil, err
			}
			list = append(list, item)
		}
		return list, nil
	case traits.Mapper:
		object := jsonvalue.Object{}
		for keys := v.Iterator(); keys.HasNext() == types.True; {
			key, ok := keys.Next().(types.String)
			if !ok {
				return nil, errors.New("an object's keys must be text")
			}
			item, err := jsonOf(v.Get(key))
			if err != nil {
				return nil, err
			}
			object[string(key)] = item
		}
		return object, nil
	}
	return nil, fmt.Errorf("a %s has no JSON form", value.Type().TypeName())
}

// parsedFields is the fields of what email() and url() give.
func parsedFields(function string) []string {
	switch function {
	case "email":
		return []string{"address", "domain"}
	case "url":
		return []string{"host"}
	}
	return nil
}

func parserFunctions() []cel.EnvOption {
	declare := func(name string, parse func(string) (map[string]string, error)) cel.EnvOption {
		return cel.Function(name, cel.Overload(name+"_string", []*cel.Type{cel.StringType}, cel.MapType(cel.StringType, cel.StringType),
			cel.UnaryBinding(func(text ref.Val) ref.Val {
				fields, err := parse(string(text.(types.String)))
				if err != nil {
					return types.WrapErr(fmt.Errorf("%s(): %w", name, err))
				}
				return types.NewStringStringMap(types.DefaultTypeAdapter, fields)
			})))
	}
	return []cel.EnvOption{
		declare("email", func(text string) (map[string]string, error) {
			address, domain, err := resource.ParseEmail(text)
			return map[string]string{"address": address, "domain": domain}, err
		}),
		declare("url", func(text string) (map[string]string, error) {
			host, err := resource.ParseHost(text, "")
			return map[string]string{"host": host}, err
		}),
	}
}
