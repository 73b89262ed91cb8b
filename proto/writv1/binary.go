package writv1

import "google.golang.org/protobuf/proto"

// codec is a message with generated encoders.
type codec interface {
	MarshalVT() ([]byte, error)
	UnmarshalVTUnsafe([]byte) error
}

// EncodeBinary gives a message's binary form, tokens included.
func EncodeBinary(m proto.Message) ([]byte, error) {
	if fast, ok := m.(codec); ok {
		return fast.MarshalVT()
	}
	return proto.Marshal(m)
}

// DecodeBinary reads the binary form into a message that holds no value yet. The message may share memory with data, which must
// not change afterwards, and its text may not be UTF-8.
func DecodeBinary(data []byte, m proto.Message) error {
	if fast, ok := m.(codec); ok {
		return fast.UnmarshalVTUnsafe(data)
	}
	return proto.Unmarshal(data, m)
}

// The generated decoders reach fields of named types through these.

func setText[T ~string](field *T, text string)   { *field = T(text) }
func addText[T ~string](field *[]T, text string) { *field = append(*field, T(text)) }
func addBits[T ~int64](field *T, bits int64)     { *field |= T(bits) }

func makeMap[M ~map[K]V, K, V ~string](field *M)                   { *field = M{} }
func putText[M ~map[K]V, K, V ~string](field M, key, value string) { field[K(key)] = V(value) }
