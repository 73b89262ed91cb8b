package writv1

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Time is microseconds since the Unix epoch. Its text is RFC 3339. Zero means left out.
type Time int64

// At converts a time.
func At(t time.Time) Time { return Time(t.UnixMicro()) }

// Now is the present.
func Now() Time { return At(time.Now()) }

// Std converts to the standard library's type, in UTC.
func (t Time) Std() time.Time { return time.UnixMicro(int64(t)).UTC() }

// Add gives the time d later.
func (t Time) Add(d Duration) Time { return t + Time(d) }

func (t Time) String() string { return t.Std().Format(time.RFC3339) }

// AppendText writes RFC 3339.
func (t Time) AppendText(b []byte) ([]byte, error) { return t.Std().AppendText(b) }

// MarshalText writes RFC 3339.
func (t Time) MarshalText() ([]byte, error) { return t.AppendText(nil) }

// UnmarshalText reads RFC 3339.
func (t *Time) UnmarshalText(text []byte) error {
	parsed, err := time.Parse(time.RFC3339, strings.Replace(string(text), " ", "T", 1)) // RFC 3339 and YAML allow a space.
	if err != nil {
		return fmt.Errorf("%.40q is not an RFC 3339 time such as 2027-01-02T15:04:05Z", text)
	}
	*t = At(parsed)
	return nil
}

// Duration is a positive number of microseconds. Its text is like "90s", "5m" or "7d". Zero means left out.
type Duration int64

// Common durations.
const (
	Millisecond Duration = 1000
	Second               = 1000 * Millisecond
	Minute               = 60 * Second
	Hour                 = 60 * Minute
	Day                  = 24 * Hour
)

// For converts a duration.
func For(d time.Duration) Duration { return Duration(d.Microseconds()) }

// Std converts to the standard library's type.
func (d Duration) Std() time.Duration { return time.Duration(d) * time.Microsecond }

func (d Duration) String() string {
	text := d.Std().String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText writes a text such as "5m".
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText reads what time.ParseDuration does, or a whole number of days. Zero is refused, since it
// would otherwise mean the default.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = For(parsed)
	if number, ok := strings.CutSuffix(string(text), "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(number, 10, 16)
		*d = Duration(days) * Day
	}
	if err != nil || *d <= 0 {
		return fmt.Errorf(`%.40q is not a positive duration such as "90s" or "5m"`, text)
	}
	return nil
}
