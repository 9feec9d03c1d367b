// Package servicefile loads and validates service files, and expands their templates.
package servicefile

import (
	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// A Service is a service file: how to start a user's service, invoke an operation, and check whether that was
// committed and published. [Load] applies defaults, makes paths absolute and lowercases names.
type Service struct {
	Name     string          `json:"name"` // by default, the directory's name
	Database models.Database `json:"database"`
	Broker   models.Broker   `json:"broker"`
	Deadline faults.Duration `json:"deadline"` // the recovery timeout
	Contract models.Contract `json:"contract"`
	Known    []Known         `json:"known"`

	SharedEnv     map[string]Template `json:"env"` // for every process, exec and decode
	EnvFile       string              `json:"env_file"`
	TopicSettings TopicMap            `json:"topics"`
	IgnoredTopics []string            `json:"ignore_topics"` // topics that the service publishes to and no Message describes

	Migrate    []Action    `json:"migrate"` // exec or sql, before any process starts
	Processes  []Process   `json:"-"`       // in file order, which is the start order
	Setup      []SetupStep `json:"setup"`   // once, after startup, without faults
	Operations []Operation `json:"-"`       // in file order, with like resolved

	Dialect models.SQLDialect `json:"-"` // of Database
	Dir     string            `json:"-"` // the file's directory; the working directory of exec and decode
	// Env holds the value of each ${env.NAME} that is used, by NAME. No report may show these values.
	Env map[string]string `json:"-"`
	// EnvFileValues holds the variables of EnvFile. No report may show these values.
	EnvFileValues map[string]string `json:"-"`
	// Source has the line of every path, such as "processes.app.run" or "operations.place-order.messages[0]".
	Source yamlfile.Source `json:"-"`
}

// A Known is a finding that a team accepts: it is reported, and does not fail the run. A zero field, other than Kind,
// matches anything. At most one of Before and After is set.
type Known struct {
	Kind    models.Kind `json:"kind"`
	Do      faults.Kind `json:"do"`
	Process string      `json:"process"`
	Before  faults.Step `json:"before"`
	After   faults.Step `json:"after"`
	// Operation is empty only in a file with one committing operation.
	Operation string `json:"operation"`
}

// A Process is one program of a service. It has either Run or Image.
type Process struct {
	Name      string              `json:"-"`
	Run       Command             `json:"run"`
	Image     string              `json:"image"`
	Dir       string              `json:"dir"` // the working directory of Run; by default, the file's directory
	Env       map[string]Template `json:"env"`
	Files     []File              `json:"files"` // expanded into one directory for each instance, which is ${files}
	Instances int                 `json:"instances"`
	Helper    bool                `json:"helper"` // it is not a fault target
	Port      int                 `json:"port"`   // a fixed port, for a program whose port is not configurable
	Listens   bool                `json:"-"`      // it has a Port, or uses ${port}
	Ready     Ready               `json:"ready"`
}

// Ready is a process's readiness check; every field that is set must succeed. With neither field, a process that
// listens is ready once its port accepts connections, and any other immediately.
type Ready struct {
	HTTP Template `json:"http"` // a path that responds to GET with a 2xx status
	Log  string   `json:"log"`  // text that appears in its output
}

// A File is a file with placeholders. Its expanded copy has the same base name.
type File struct {
	Path    string
	Content Template
}

// An Action is a request, record, command or SQL statement that commitgap executes. It has exactly one of HTTP, Produce, Exec and SQL.
type Action struct {
	HTTP    *Request            `json:"http"`
	Produce *Record             `json:"produce"`
	Exec    Command             `json:"exec"` // exit status 0 is success
	SQL     string              `json:"sql"`  // a file's path; in a migration, also a directory or a glob
	Env     map[string]Template `json:"env"`  // only with Exec
	// Scripts holds the absolute paths of the files that a migration's SQL names, in execution order.
	Scripts []string `json:"-"`
	// Statement is the content of SQL, outside migrations: one statement, for [Template.SQL].
	Statement Template `json:"-"`
}

// A Request is an HTTP request to a process.
type Request struct {
	To      string              `json:"to"`     // the name of a process that listens
	Method  string              `json:"method"` // in upper case
	Path    Template            `json:"path"`   // starts with a slash, and may have a query
	Headers map[string]Template `json:"headers"`
	Body    Body                `json:"body"`
}

// A Record is a message for a service that consumes.
type Record struct {
	Topic   string              `json:"topic"`
	Key     Template            `json:"key"`
	Headers map[string]Template `json:"headers"`
	Body    Body                `json:"body"`
}

// A SetupStep prepares what operations need, such as a login or a customer.
type SetupStep struct {
	Action
	Each string `json:"each"` // "key" to run once for each key and save values per key; else empty
	// Save defines placeholders: by name, a JSON pointer into the response or the standard output.
	Save map[string]string `json:"save"`
}

// An Operation is an action that the workload invokes, with its expected rows and messages.
type Operation struct {
	Name string `json:"-"`
	Action
	Success   []int     `json:"success"`   // HTTP statuses that indicate a commit
	Failure   []int     `json:"failure"`   // HTTP statuses that indicate no commit
	Commits   bool      `json:"commits"`   // false if it is meant to roll back
	Committed Template  `json:"committed"` // a query with a row for each effect; a column named version orders a key
	Messages  []Message `json:"messages"`  // each is expected once for a commit
}

// A Message is a record that an operation must publish.
type Message struct {
	Topic  string  `json:"topic"`
	Decode Command `json:"decode"` // turns one record's value, on standard input, into JSON
	Only   *Match  `json:"only"`   // the topic's other records are ignored; it has no per-operation placeholder
	Match  *Match  `json:"match"`  // nil means ${id} anywhere in the key, a header or the value
}

// A Match is a predicate on a record. It has exactly one of JSON, Header, Key and Contains.
type Match struct {
	JSON     string   `json:"json"`     // a JSON pointer into the value; its target equals Is
	Header   string   `json:"header"`   // a header's name; its value equals Is
	Is       Template `json:"is"`       // set only with JSON and Header
	Key      Template `json:"key"`      // the record's key equals this
	Contains Template `json:"contains"` // the record's value contains this
}
