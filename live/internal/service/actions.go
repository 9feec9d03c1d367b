package service

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/process"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// httpClient opens a new connection for each request, so that it never retries one. It follows no redirect or HTTP proxy.
var httpClient = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An actionResult is the outcome of an action.
type actionResult struct {
	request string // the action, with its values
	status  int    // of an HTTP request
	output  []byte
	failure error // there was no response, the command or statement failed, or the broker refused the record
}

// isSuccess reports whether an action other than an operation succeeded.
func (r *actionResult) isSuccess() bool {
	return r.failure == nil && (r.status == 0 || r.status/100 == 2)
}

// describeResult describes a result. The body of a successful response is omitted, since it may contain a token that is not yet saved.
func (d *serviceDeployment) describeResult(r *actionResult) string {
	switch {
	case r.failure != nil:
		return r.failure.Error()
	case r.status == 0:
		return "done"
	case r.isSuccess() || len(r.output) == 0:
		return fmt.Sprint("HTTP ", r.status)
	}
	return fmt.Sprintf("HTTP %d %s", r.status, d.formatOneLine(r.output))
}

// An actionFunc completes an action. An error means that the action could not be attempted.
type actionFunc func(context.Context) (*actionResult, error)

// beginAction does not block. It queues an input at once, so that inputs keep the order of the calls.
func (d *serviceDeployment) beginAction(a *servicefile.Action, handlerIndex int, values servicefile.Values) actionFunc {
	if a.Produce == nil {
		return func(ctx context.Context) (*actionResult, error) {
			return d.performRequest(ctx, a, handlerIndex, values)
		}
	}
	record, err := buildRecord(a.Produce, values)
	if err != nil {
		return func(context.Context) (*actionResult, error) { return nil, err }
	}
	done := make(chan error, 1)
	d.Publish(record, func(err error) { done <- err })
	return func(ctx context.Context) (*actionResult, error) {
		result := &actionResult{request: fmt.Sprintf("a record on %s, key %q: %s", record.Topic, record.Key, record.Value)}
		select {
		case result.failure = <-done:
		case <-ctx.Done():
			result.failure = context.Cause(ctx)
		}
		return result, nil
	}
}

// performRequest performs an http, exec or sql action. An HTTP request goes to the instance at handlerIndex if that
// belongs to the request's process, and otherwise to the process's first instance.
func (d *serviceDeployment) performRequest(ctx context.Context, a *servicefile.Action, handlerIndex int, values servicefile.Values) (*actionResult, error) {
	switch {
	case a.HTTP != nil:
		to := d.instances[handlerIndex]
		if to.Name != a.HTTP.To {
			to = d.listInstances(a.HTTP.To)[0]
		}
		return sendRequest(ctx, a.HTTP, to, values)
	case a.Exec != nil:
		return d.runCommand(ctx, a.Exec, a.Env, nil, values)
	}
	query, args, err := a.Statement.SQL(d.File.Dialect, values)
	if err != nil {
		return nil, err
	}
	db, err := d.Database.Open(d.Endpoints(d.ownProcessIndex()).Database)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	_, failure := db.ExecContext(ctx, query, args...)
	return &actionResult{request: fmt.Sprint(strings.TrimSpace(query), " ", args), failure: failure}, nil
}

func sendRequest(ctx context.Context, spec *servicefile.Request, to *instance, values servicefile.Values) (*actionResult, error) {
	path, err := spec.Path.URLPath(values)
	if err != nil {
		return nil, err
	}
	body, err := spec.Body.Bytes(values)
	if err != nil {
		return nil, err
	}
	r, err := http.NewRequestWithContext(ctx, spec.Method, "http://"+to.address()+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if spec.Body.IsJSON() {
		r.Header.Set("Content-Type", "application/json")
	}
	for name, template := range spec.Headers {
		value, err := template.Header(values)
		if err != nil {
			return nil, err
		}
		r.Header.Set(name, value)
	}
	r.Host = r.Header.Get("Host")
	result := &actionResult{request: strings.TrimSpace(fmt.Sprintf("%s %s to %s %s", spec.Method, path, to.name, body))}
	response, err := httpClient.Do(r)
	result.failure = err
	if err == nil {
		defer response.Body.Close()
		result.status = response.StatusCode
		result.output, _ = io.ReadAll(io.LimitReader(response.Body, limits.ReplyBytes)) // only the status decides the outcome
	}
	return result, nil
}

func buildRecord(spec *servicefile.Record, values servicefile.Values) (adapter.Record, error) {
	record := adapter.Record{Topic: spec.Topic, Partition: adapter.PartitionByKey, Headers: map[string]string{}}
	key, err := spec.Key.Text(values)
	if err != nil {
		return record, err
	}
	if key != "" {
		record.Key = []byte(key)
	}
	for name, template := range spec.Headers {
		if record.Headers[name], err = template.Text(values); err != nil {
			return record, err
		}
	}
	record.Value, err = spec.Body.Bytes(values)
	return record, err
}

// runCommand runs a program in the service file's directory, until it or ctx ends.
func (d *serviceDeployment) runCommand(
	ctx context.Context, c servicefile.Command, ownEnv map[string]servicefile.Template, input []byte, values servicefile.Values,
) (*actionResult, error) {
	argv, err := c.Argv(values)
	if err != nil {
		return nil, err
	}
	env, err := buildEnv(d.File, ownEnv, values)
	if err != nil {
		return nil, err
	}
	child, err := process.Start(process.Options{Command: argv, Dir: d.File.Dir, Env: env, Stdin: true, Stdout: true})
	if err != nil {
		return nil, err
	}
	defer child.Stdout.Close()
	defer context.AfterFunc(ctx, child.Kill)()
	go func() {
		_, _ = child.Stdin.Write(input) // the command need not read its input
		child.Stdin.Close()
	}()
	result := &actionResult{request: strings.Join(argv, " ")}
	result.output, _ = io.ReadAll(io.LimitReader(child.Stdout, limits.ReplyBytes))
	_, _ = io.Copy(io.Discard, child.Stdout)
	result.failure = process.Wait(ctx, child)
	if result.failure != nil && child.Log().String() == "" && len(result.output) > 0 {
		result.failure = fmt.Errorf("%w: %s", result.failure, d.formatOneLine(result.output[max(len(result.output)-limits.ReplyBytes/1024, 0):]))
	}
	return result, nil
}
