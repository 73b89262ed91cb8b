package policy

import (
	"fmt"
	"regexp"
	"sync"
	"sync/atomic"
	"time"
	_ "time/tzdata" // A host without zone files must decide as the others do.

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// zones caches time zones, which CEL would load from disk on every evaluation.
type zones struct {
	byName sync.Map
	count  atomic.Int32
}

// maxZones is above the number of named zones. It bounds the cache where arguments choose the zone.
const maxZones = 1024

var zoneName = regexp.MustCompile(`^[A-Z][A-Za-z0-9_+-]{0,30}(/[A-Za-z0-9_+-]{1,30}){0,2}$`)

func (z *zones) find(name string) (*time.Location, error) {
	if cached, ok := z.byName.Load(name); ok {
		return cached.(*time.Location), nil
	}
	zone := loadZone(name)
	if zone == nil {
		return nil, fmt.Errorf(`unknown time zone %.60q; write one such as "Europe/Berlin", "UTC" or "+08:00"`, name)
	}
	if z.count.Load() < maxZones {
		z.count.Add(1)
		z.byName.Store(name, zone)
	}
	return zone, nil
}

func loadZone(name string) *time.Location {
	// Local would differ between verifiers.
	if zoneName.MatchString(name) && name != "Local" {
		zone, _ := time.LoadLocation(name)
		return zone
	}
	for _, offset := range []string{name, "+" + name} {
		if t, err := time.Parse("-07:00", offset); err == nil {
			_, seconds := t.Zone()
			return time.FixedZone(name, seconds)
		}
	}
	return nil
}

// clockReading is the CEL function of that name that takes a time zone, or nil.
func clockReading(function string) func(time.Time) int {
	switch function {
	case "getFullYear":
		return time.Time.Year
	case "getMonth":
		return func(t time.Time) int { return int(t.Month()) - 1 }
	case "getDayOfYear":
		return func(t time.Time) int { return t.YearDay() - 1 }
	case "getDate":
		return time.Time.Day
	case "getDayOfMonth":
		return func(t time.Time) int { return t.Day() - 1 }
	case "getDayOfWeek":
		return func(t time.Time) int { return int(t.Weekday()) }
	case "getHours":
		return time.Time.Hour
	case "getMinutes":
		return time.Time.Minute
	case "getSeconds":
		return time.Time.Second
	case "getMilliseconds":
		return func(t time.Time) int { return t.Nanosecond() / 1e6 }
	}
	return nil
}

func (z *zones) decorate(i interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, ok := i.(interpreter.InterpretableCall)
	if !ok || len(call.Args()) != 2 || clockReading(call.Function()) == nil {
		return i, nil
	}
	reading := clockReading(call.Function())
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		t, isTime := args[0].(types.Timestamp)
		name, isText := args[1].(types.String)
		if !isTime || !isText {
			return types.NoSuchOverloadErr()
		}
		zone, err := z.find(string(name))
		if err != nil {
			return types.WrapErr(err)
		}
		return types.Int(reading(t.In(zone)))
	}), nil
}
