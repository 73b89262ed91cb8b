package policy

import (
	"cmp"
	"errors"
	"maps"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/domain/yamldoc"
	"github.com/writ/writ/proto/writv1"
)

// Start asks for a task's ticket in a thread.
type Start struct {
	Task   writv1.TaskName
	Params writv1.JSON
	// Thread gives the user, the actor and the context.
	Thread *writv1.Thread
	// Request is the user's own words.
	Request string
	Now     writv1.Time
}

// TaskGrant is a grant with its templates filled in. It also covers what the request names within Named.
type TaskGrant struct {
	Actions               []writv1.Action
	Resources, Ask, Named []writv1.Pattern
}

// StartTask gives a task and those of its grants that apply. Its errors are failures: Forbidden if the task's
// conditions do not hold, and otherwise InvalidRequest or TooLarge.
//
// A grant is left out if its conditions do not hold or cannot be evaluated, or if its templates give nothing.
func (b *Bundle) StartTask(start Start) (*Task, []TaskGrant, error) {
	t := b.tasks[start.Task]
	if t == nil {
		return nil, nil, writv1.InvalidRequest.Errorf("the policy does not define the task %.100q%s", start.Task, yamldoc.Suggest(start.Task, maps.Keys(b.tasks)))
	}
	params, err := t.readParams(start.Params)
	if err != nil {
		return nil, nil, t.refuse("params: ", err)
	}
	call := &Call{Bundle: b, Thread: start.Thread, Params: params, Now: start.Now, request: start.Request}
	for _, condition := range t.when {
		holds, err := call.holds(condition)
		if err != nil {
			return nil, nil, writv1.Forbidden.Errorf("the task %s may not be started: its condition at %s cannot be evaluated: %.200v", t.Name, condition.at, err)
		}
		if !holds {
			return nil, nil, writv1.Forbidden.Errorf("the task %s may not be started: its condition at %s does not hold", t.Name, condition.at)
		}
	}
	var grants []TaskGrant
	for _, g := range t.grants {
		if holds, _ := call.allHold(g.when); !holds {
			continue
		}
		resources, resourcesErr := call.fillPatterns(g.resources)
		ask, askErr := call.fillPatterns(g.ask)
		named, namedErr := call.fillPatterns(g.named)
		if err := cmp.Or(resourcesErr, askErr, namedErr); err != nil {
			return nil, nil, t.refuse("", err)
		}
		if len(resources)+len(ask)+len(named) > 0 || len(g.resources)+len(g.ask)+len(g.named) == 0 {
			grants = append(grants, TaskGrant{g.actions, resources, ask, named})
		}
	}
	return t, grants, nil
}

// readParams checks a task's parameters, with the schema's defaults for those that are left out.
func (t *Task) readParams(raw writv1.JSON) (jsonvalue.Object, error) {
	params, err := jsonvalue.ParseObject(raw)
	if err == nil && t.schema.hasDefaults {
		params, _, err = (&Tool{schema: t.schema, read: &readArguments{whole: true}}).withDefaults(params)
	}
	if err != nil {
		return nil, err
	}
	return params, t.schema.validate(params)
}

func (t *Task) refuse(about string, err error) error {
	code, message := writv1.InvalidRequest, err.Error()
	if failure, known := errors.AsType[*writv1.Failure](err); known {
		code, message = failure.Code, failure.Message
	}
	return code.Errorf("the task %s: %s%.500s", t.Name, about, message)
}

func (c *Call) fillPatterns(templates []*patternTemplate) (all []writv1.Pattern, err error) {
	for _, p := range templates {
		facts := jsonvalue.Object{}
		for _, slot := range p.slots {
			facts[slot.path[0]] = c.fact(slot.path[0])
		}
		patterns, err := p.patterns(c.Bundle.types, facts)
		if err != nil {
			return nil, err
		}
		all = append(all, patterns...)
	}
	return all, nil
}
