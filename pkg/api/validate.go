package api

import (
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/writ/writ/proto/writv1"
)

// Limits on the fields of any request.
const (
	// MaxIDBytes limits ids, names and keys.
	MaxIDBytes = 1024
	// MaxResourceBytes limits a resource or a pattern.
	MaxResourceBytes = 4096
	// MaxTextBytes limits free text.
	MaxTextBytes = 1 << 20
	// MaxListItems limits lists and budgets.
	MaxListItems = 1024
)

// Limits that the issuer keeps to.
const (
	// MaxAttributeBytes limits a user, an actor, an approver and a context, which every check of the thread loads.
	MaxAttributeBytes  = 256 << 10
	MaxMarks           = 1024
	MaxPendingInThread = 32
	MaxCredentialTTL   = 3650 * writv1.Day
)

// Validate applies the rules that hold for every request: required fields are present, no field is unknown,
// no list is empty, no number is negative, closed sets are kept to, and nothing is past its limit.
func Validate(m proto.Message) error {
	if len(m.ProtoReflect().GetUnknown()) > 0 {
		return writv1.InvalidRequest.Errorf("unknown field in %s", m.ProtoReflect().Descriptor().Name())
	}
	message := reflect.ValueOf(m).Elem()
	for _, field := range Fields(message.Type()) {
		value := message.Field(field.Index)
		switch {
		case value.IsZero() && field.Required:
			return writv1.InvalidRequest.Errorf("%s is required", field.Name)
		case value.IsZero():
			continue
		case field.Values != nil && !slices.Contains(field.Values, value.String()):
			return writv1.InvalidRequest.Errorf("%s must be one of %s", field.Name, strings.Join(field.Values, ", "))
		}
		if err := validateValue(field.Name, value); err != nil {
			return err
		}
	}
	return nil
}

func validateValue(name string, v reflect.Value) error {
	switch v.Kind() {
	case reflect.String:
		return validateText(name, v)
	case reflect.Int64:
		if v.Int() <= 0 && v.Type() != reflect.TypeFor[writv1.Time]() {
			return writv1.InvalidRequest.Errorf("%s must be more than zero", name)
		}
	case reflect.Pointer:
		if v.IsNil() {
			return writv1.InvalidRequest.Errorf("%s holds a null", name)
		}
		if m, ok := reflect.TypeAssert[proto.Message](v); ok {
			return Validate(m)
		}
		return validateValue(name, v.Elem())
	case reflect.Slice:
		if v.Type().Elem().Kind() != reflect.Uint8 {
			return validateItems(name, v)
		}
	case reflect.Map:
		if v.Type() == reflect.TypeFor[writv1.Budgets]() {
			return validateItems(name, v)
		}
		if labels, ok := reflect.TypeAssert[writv1.Labels](v); ok {
			return validateLabels(name, labels)
		}
	default:
	}
	return nil
}

func validateItems(name string, v reflect.Value) error {
	if v.Len() == 0 {
		return writv1.InvalidRequest.Errorf("%s is empty: leave it out or fill it", name)
	}
	if v.Len() > MaxListItems {
		return writv1.TooLarge.Errorf("%s has %d items and the limit is %d", name, v.Len(), MaxListItems)
	}
	for key, item := range v.Seq2() {
		if key.Kind() == reflect.String {
			if err := validateText(name, key); err != nil {
				return err
			}
		}
		if err := validateValue(name, item); err != nil {
			return err
		}
	}
	return nil
}

func validateLabels(name string, labels writv1.Labels) error {
	for _, label := range labels {
		if len(label) > MaxIDBytes {
			return writv1.TooLarge.Errorf("%s has a name of %d bytes and the limit is %d", name, len(label), MaxIDBytes)
		}
	}
	return validateItems(name, reflect.ValueOf(labels))
}

func validateText(name string, v reflect.Value) error {
	text, limit := v.String(), MaxIDBytes
	switch v.Type() {
	case reflect.TypeFor[writv1.Amount]():
		if err := writv1.Amount(text).Validate(); err != nil {
			return writv1.InvalidRequest.Errorf("%s: %v", name, err)
		}
	case reflect.TypeFor[writv1.Resource](), reflect.TypeFor[writv1.Pattern]():
		limit = MaxResourceBytes
	case reflect.TypeFor[writv1.Token]():
		if name == "user_token" || name == "approver_token" {
			limit = MaxJWTBytes
		}
	case reflect.TypeFor[string]():
		limit = MaxTextBytes
	}
	switch {
	case text == "":
		return writv1.InvalidRequest.Errorf("%s holds an empty text", name)
	case len(text) > limit:
		return writv1.TooLarge.Errorf("%s has %d bytes and the limit is %d", name, len(text), limit)
	case strings.ContainsRune(text, 0) || !utf8.ValidString(text):
		return writv1.InvalidRequest.Errorf("%s holds a NUL character or is not UTF-8", name)
	}
	return nil
}
