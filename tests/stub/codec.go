package stub

import "fmt"

// Codec is a gRPC codec for kvproto messages and for plain bytes. A []byte is sent as it is and a
// *[]byte is filled with a message as it came, so a test sees exactly what crossed the wire.
type Codec struct{}

// Name keeps the content type that of ordinary protobuf calls.
func (Codec) Name() string { return "proto" }

// Marshal implements encoding.Codec.
func (Codec) Marshal(message any) ([]byte, error) {
	switch message := message.(type) {
	case []byte:
		return message, nil
	case interface{ Marshal() ([]byte, error) }:
		return message.Marshal()
	}
	return nil, fmt.Errorf("cannot marshal a %T", message)
}

// Unmarshal implements encoding.Codec.
func (Codec) Unmarshal(data []byte, message any) error {
	switch message := message.(type) {
	case *[]byte:
		*message = data
		return nil
	case interface{ Unmarshal([]byte) error }:
		return message.Unmarshal(data)
	}
	return fmt.Errorf("cannot unmarshal into a %T", message)
}
