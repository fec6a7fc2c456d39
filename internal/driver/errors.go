package driver

import "errors"

// ErrStopAsked is the cause with which the guard cuts a start short to make way for a stop.
var ErrStopAsked = errors.New("a stop cut the start short")
