package api

import (
	"errors"
	"fmt"
	"net/http"
)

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
	// Barred is a job that must wait its turn.
	Barred Code = "barred"
	// Unavailable is a request that reached no quorum, or came too fast. Nothing changed.
	Unavailable Code = "unavailable"
	// OutcomeUnknown is a change that may or may not have been stored.
	OutcomeUnknown Code = "outcome-unknown"
	// Internal is any other failure of the daemon.
	Internal Code = "internal"
	// Unreachable is the client's own code for a daemon that is not there. Nothing changed.
	Unreachable Code = "unreachable"
)

var httpStatus = map[Code]int{
	Invalid:        http.StatusBadRequest,
	NotFound:       http.StatusNotFound,
	Forbidden:      http.StatusForbidden,
	Refused:        http.StatusConflict,
	Barred:         http.StatusLocked,
	Unavailable:    http.StatusServiceUnavailable,
	OutcomeUnknown: http.StatusGatewayTimeout,
	Internal:       http.StatusInternalServerError,
}

// Error is the body of every answer that is not a success.
type Error struct {
	Code    Code   `json:"code" enum:"httpStatus"`
	Message string `json:"error"`
	// Name is set when /v1/why does not know a name. That tells its not-found from that of a daemon without the operation.
	Name string `json:"name,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf gives the code of an error, and "" for nil.
func CodeOf(err error) Code {
	if err == nil {
		return ""
	}
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Code
	}
	return Internal
}
