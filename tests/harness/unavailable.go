package harness

import "errors"

// ErrUnavailable is wrapped by the error for what these binaries, or this user, cannot do. A drill
// reports such a case as skipped.
var ErrUnavailable = errors.New("unavailable")
