package driver

import "errors"

// ErrStopAsked is the cause with which the guard cuts a start short to make way for a stop.
var ErrStopAsked = errors.New("a stop cut the start short")

// ErrWouldRunTwice marks a refusal of a new service that no --force overrides.
var ErrWouldRunTwice = errors.New("could run twice")
