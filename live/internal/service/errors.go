package service

import (
	"errors"

	"github.com/commitgap/commitgap/scenarios"
)

// The causes for which a service cannot be judged. Each is wrapped in an error that gives the details.
var (
	ErrNotReady      = errors.New("was not ready")
	ErrCrashLoop     = errors.New("crashes in a loop")
	ErrProxyBypassed = errors.New("the service bypassed its proxy")
	ErrNoRow         = errors.New("the committed query found no row")
	ErrCanaryDeleted = errors.New("the row of the first operation is gone")
)

// A redactedError matches its cause for [errors.Is]. It has no Unwrap, which would expose the cause's text.
type redactedError struct {
	message string
	cause   error
}

func (e *redactedError) Error() string        { return e.message }
func (e *redactedError) Is(target error) bool { return errors.Is(e.cause, target) }

func (s *secrets) redactError(err error) error {
	if input, ok := errors.AsType[*scenarios.InputError](err); ok {
		return &scenarios.InputError{File: input.File, Line: input.Line, Err: &redactedError{s.redact(input.Err.Error()), input.Err}}
	}
	return &redactedError{s.redact(err.Error()), err}
}
