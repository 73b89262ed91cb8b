package memory_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/writ/writ/internal/domain/jsonvalue"
	"github.com/writ/writ/internal/platform/memory"
	"github.com/writ/writ/proto/writv1"
)

func TestTheEstimateCoversWhatParsedArgumentsKeep(t *testing.T) {
	for _, item := range []string{`{}`, `{"a":1}`, `{"":{"":{"":{}}}}`, `[[[[]]]]`, `1`, `"a"`, `"a long string of ordinary text"`} {
		body := []byte(`{"a":[` + strings.Repeat(item+",", 20_000) + `0]}`)
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		parsed, err := jsonvalue.ParseObject(body)
		runtime.GC()
		runtime.ReadMemStats(&after)
		if kept := int(after.HeapAlloc) - int(before.HeapAlloc); err != nil || kept > memory.Decoded(body) {
			t.Errorf("%s keeps %d bytes and the estimate is %d: %v", item, kept, memory.Decoded(body), err)
		}
		runtime.KeepAlive(parsed)
	}
}

func TestOneCallerTakesOnlyItsShare(t *testing.T) {
	budget := memory.NewBudget(100, 50)
	reserve := func(name string, size int) (func(), error) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		return budget.Reserve(ctx, writv1.Caller{Name: name}, size)
	}
	var held []func()
	for _, step := range []struct {
		name string
		size int
		want error
	}{{"a", 40, nil}, {"a", 20, writv1.Overloaded}, {"b", 50, nil}, {"c", 20, writv1.Overloaded}, {"c", 10, nil}} {
		release, err := reserve(step.name, step.size)
		if !errors.Is(err, step.want) {
			t.Fatalf("%v: got %v", step, err)
		}
		if err == nil {
			held = append(held, release)
		}
	}
	for _, release := range held {
		release()
	}
	_, first := reserve("a", 1000)
	_, second := reserve("b", 1000)
	_, modest := reserve("c", 25)
	if first != nil || !errors.Is(second, writv1.Overloaded) || modest != nil {
		t.Errorf("two requests larger than the budget got %v and %v, and a modest one %v", first, second, modest)
	}
}
