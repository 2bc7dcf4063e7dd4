package testbed

import (
	"context"
	"errors"

	"tikv-sidecar/tests/testbed/network"
)

func startSimulated(context.Context, Options, *network.Link) (Servers, error) {
	return nil, errors.ErrUnsupported
}
