package api

import "fmt"

// Code is the kind of an Error.
type Code string

// The codes.
const (
	// Invalid is a request that makes no sense.
	Invalid Code = "invalid"
	// NotFound is a name that the cluster does not know.
	NotFound Code = "not-found"
	// Forbidden is a change by a caller who may only read.
	Forbidden Code = "forbidden"
	// Refused is a request that the cluster's state does not allow.
	Refused Code = "refused"
	// Unavailable is a request that reached no quorum, or came too fast. Nothing changed.
	Unavailable Code = "unavailable"
	// OutcomeUnknown is a change that may or may not have been stored.
	OutcomeUnknown Code = "outcome-unknown"
)

// Error is the body of every answer that is not a success.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}
