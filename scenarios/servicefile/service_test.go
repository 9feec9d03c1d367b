package servicefile

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/filetest"
)

const fullService = `database: mysql
broker: rocketmq
deadline: 10s
known:
  - {kind: lost, after: db.commit, operation: Place-Order}
migrate:
  - sql: schema.sql
  - exec: [./app, migrate, "${db.url}"]
processes:
  registry:
    image: stub:dev
    helper: true
    port: 8081
  App:
    run: [./app, "${registry.address}"]
    instances: 2
    env: {PORT: "${port}", port: 007, SECRET: "${env.SHOP_SECRET}"}
    ready: {http: /health}
  relay:
    run: [../app, "${files}/worker.properties"]
    dir: conf
    files: [conf/worker.properties]
setup:
  - http: {to: app, path: /login}
    save: {Token: /access_token}
  - http: {to: app, method: put, path: "/customers/${key}"}
    each: key
    save: {customer: /id}
operations:
  rejected-order:
    like: place-order
    http: {body: {note: "${id}", quantity: -1}}
    commits: false
  place-order:
    http:
      to: app
      path: /orders
      headers: {Authorization: "Bearer ${token}"}
      body:
        note: ${id}
        customer: ${customer}
    failure: [400]
    committed: SELECT id FROM orders WHERE note = ${id}
    messages:
      - topic: orders
        only: {header: type, is: Created}
      - topic: invoices
        decode: [./app, decode]
        match: {json: /orderId, is: "${row.id}"}
  consume:
    like: place-order
    produce: {topic: input, key: "${key}", body: "${id}"}
  insert:
    like: place-order
    sql: insert.sql
`

func createServiceDir(t testing.TB) string {
	t.Setenv("SHOP_SECRET", "s3")
	return filetest.WriteFiles(t, map[string]string{
		"app": "", "docker": "", "schema.sql": "-- ${not.expanded}", "insert.sql": "INSERT INTO orders VALUES (${id})",
		"conf/worker.properties": "\ufeffservers=${broker.address}\r\nroute=$${topic}\r\n", "conf/bad.properties": "a=1\nroute=${topic}\n",
	})
}

func loadServiceText(t *testing.T, dir, text string) (*Service, error) {
	path := filepath.Join(dir, "commitgap.yaml")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return Load(path, testProducts)
}

func TestLoadResolvesTheWholeFile(t *testing.T) {
	dir := createServiceDir(t)
	s, err := loadServiceText(t, dir, fullService)
	if err != nil {
		t.Fatal(err)
	}
	app, relay := s.Processes[1], s.Processes[2]
	rejected, consume, insert := s.Operations[0], s.Operations[2], s.Operations[3]
	body, _ := rejected.HTTP.Body.Bytes(sampleValues)
	for name, pair := range map[string][2]any{
		"head":      {[]any{s.Name, s.Database, s.Broker, s.Dir}, []any{"shop", models.MySQL, models.RocketMQ, dir}},
		"known":     {s.Known, []Known{{Kind: models.Lost, After: faults.DBCommit, Operation: "place-order"}}},
		"env":       {s.Env, map[string]string{"SHOP_SECRET": "s3"}},
		"topics":    {s.Topics(), []string{"input", "invoices", "orders"}},
		"migration": {s.Migrate[0].SQL, filepath.Join(dir, "schema.sql")},
		"app":       {[]any{app.Name, app.Instances, app.Listens, app.Dir, app.Env["port"]}, []any{"app", 2, true, dir, Template("007")}},
		"relay":     {[]any{relay.Instances, relay.Listens, relay.Dir}, []any{1, false, filepath.Join(dir, "conf")}},
		"files":     {relay.Files, []File{{filepath.Join(dir, "conf/worker.properties"), "servers=${broker.address}\nroute=$${topic}\n"}}},
		"setup":     {[]any{s.Setup[0].Save, s.Setup[0].HTTP.Method, s.Setup[1].HTTP.Method}, []any{map[string]string{"token": "/access_token"}, "POST", "PUT"}},
		"like":      {[]any{rejected.Name, rejected.Commits, rejected.HTTP.Path, len(rejected.Messages)}, []any{"rejected-order", false, Template("/orders"), 2}},
		"own body":  {string(body), `{"note":"7f","quantity":-1}`},
		"statuses":  {[][]int{rejected.Success, rejected.Failure, consume.Failure}, [][]int{{200, 201, 204}, {400}, nil}},
		"replaced":  {[]any{consume.HTTP == nil, consume.Commits, insert.Statement}, []any{true, true, Template("INSERT INTO orders VALUES (${id})")}},
	} {
		if !reflect.DeepEqual(pair[0], pair[1]) {
			t.Errorf("%s: got %v, expected %v", name, pair[0], pair[1])
		}
	}
}

func TestLoadErrorsHaveLineAndFix(t *testing.T) {
	dir := createServiceDir(t)
	var many strings.Builder
	for i := range limits.Requests {
		fmt.Fprintf(&many, "  op%d: {like: place-order}\n", i)
	}
	for _, c := range []struct {
		old, new string
		line     int
		part     string
	}{
		{"database: mysql", "database: oracle\nformat: 2", 2, "newer commitgap"},
		{"database: mysql", "database: oracle", 1, "write postgres or mysql"},
		{"broker: rocketmq", "broker: rabbitmq", 2, "write kafka or rocketmq"},
		{"deadline: 10s", "", 1, "deadline is required"},
		{"deadline: 10s", "deadline: 10", 3, "a number and a unit"},
		{"deadline: 10s", "deadline: 25h", 3, "to 24h"},
		{"known:", "---\nknown:", 5, "one YAML document"},
		{"kind: lost, ", "", 5, "needs kind"},
		{"kind: lost", "kind: duplicate", 5, "exactly-once"},
		{"kind: lost", "kind: lost, process: rely", 5, `did you mean "relay"?`},
		{", operation: Place-Order", "", 5, "needs operation"},
		{"Place-Order", "place-ordr", 5, `did you mean "place-order"?`},
		{"known:", "env: {A: '${port}'}\nknown:", 4, "only in a process"},
		{"known:", "env: {A=B: c}\nknown:", 4, "not a valid variable name"},
		{"known:", "env_file: absent.env\nknown:", 4, "there is no file"},
		{"known:", "topics:\n  a.b:\n    partitions: 0\nknown:", 6, "partitions must be from 1 to 256"},
		{"known:", "topics: {a: {partitions: 257}}\nknown:", 4, "not 257"},
		{"known:", "topics: {a b: {}}\nknown:", 4, "not a valid topic name"},
		{"known:", "ignore_topics:\n  - audit\n  - orders\nknown:", 6, "a message names it"},
		{"sql: schema.sql", "{sql: schema.sql, env: {A: b}}", 7, "requires exec"},
		{"sql: schema.sql", "sql: conf", 7, "has no .sql file"},
		{"sql: schema.sql", "sql: V*.sql", 7, "there is no file"},
		{"sql: schema.sql", "sql: a[", 7, "not a valid glob"},
		{"sql: schema.sql", "sql: absent.sql", 7, "there is no file"},
		{"sql: schema.sql", "http: {to: app, path: /}", 7, "use setup"},
		{"${db.url}", "${app.address}", 8, "once processes have started"},
		{"  registry:", "  broker:", 10, "reserved for placeholders"},
		{"  registry:", "  my registry:", 10, "must start with a letter"},
		{"  relay:", "  app-2:", 19, "also the name of an instance"},
		{"image: stub:dev", "", 10, "exactly one of run and image"},
		{"image: stub:dev", "run: [docker, run, stub]", 11, "use image"},
		{"image: stub:dev", "run: ./app --flag", 11, "no shell"},
		{"image: stub:dev", "run: [./app --flag]", 11, "a comma between"},
		{"image: stub:dev", "run: [./absent]", 11, "build or install it first"},
		{"port: 8081", "", 15, "registry has no address"},
		{"port: 8081", "port: 8081\n    instances: 2", 13, "cannot share a port"},
		{"instances: 2", "instanses: 2", 16, `did you mean "instances"?`},
		{"instances: 2", "instances: 0", 16, "instances must be from 1"},
		{`"${port}"`, `"${prot}"`, 17, `did you mean "port"?`},
		{`"${port}"`, `${port}`, 17, "needs quotes"},
		{`"${registry.address}"`, `${registry.address}`, 15, "needs quotes"},
		{`"${port}"`, `"${port"`, 17, "closing }"},
		{`"${port}"`, `"${id}"`, 17, "only in an operation"},
		{`"${port}"`, `"${files}"`, 17, "a process that has files"},
		{`"${port}"`, `"${db.url}?sslmode=require"`, 17, "TLS"},
		{`"${port}"`, `80`, 18, "app has no address"},
		{"SHOP_SECRET", "SHOP_UNSET", 17, "is not set"},
		{"dir: conf", "dir: absent", 21, "there is no directory"},
		{"[conf/worker.properties]", "[conf/bad.properties]", 2, "write $${"},
		{"to: app, path", "to: ap, path", 24, `did you mean "app"?`},
		{"to: app, path", "to: relay, path", 24, "relay has no address"},
		{"path: /login", "path: http://localhost/login", 24, "starts with /"},
		{"path: /login", `path: "/${token}"`, 24, "after the setup step that saves it"},
		{"/access_token", "$.access_token", 25, "not a JSON pointer"},
		{"Token:", "id:", 25, "is already defined"},
		{"method: put", "method: putt", 26, `did you mean "PUT"?`},
		{"each: key", "", 26, "each: key"},
		{"operations:\n", "operations:\n" + many.String(), 29, "limit of 100 operations"},
		{"like: place-order", "like: place", 31, `did you mean "place-order"?`},
		{"failure: [400]", "like: rejected-order", 42, `cyclic "like" reference`},
		{`{note: "${id}", quantity`, "{quantity", 30, "must send ${id} or ${n}"},
		{"commits: false", "exec: [./app]", 30, "exactly one action"},
		{"Bearer ", `a\n`, 38, "line break"},
		{"${customer}", "${custmer}", 41, `did you mean "customer"?`},
		{"${customer}", "${row.id}", 41, "a message's match"},
		{"[400]", "[500]", 42, "indeterminate outcome"},
		{"[400]", "[201]", 42, "listed twice"},
		{"committed: SELECT", "# SELECT", 30, "committed is required"},
		{"note = ${id}", "note = ${n}", 43, "that the operation sends"},
		{"note = ${id}", "note = '${id}", 43, "never closed"},
		{"topic: orders", `topic: "${id}"`, 45, "no placeholder"},
		{", is: Created", "", 46, "need is"},
		{"json: /orderId", "json: orderId", 49, "not a JSON pointer"},
		{"json: /orderId", "key: a, json: /orderId", 49, "exactly one of json"},
		{"${row.id}", "${key}", 49, "records of other operations"},
	} {
		t.Run(c.part, func(t *testing.T) {
			_, err := loadServiceText(t, dir, strings.Replace(fullService, c.old, c.new, 1))
			filetest.ExpectInputError(t, err, c.line, c.part)
		})
	}
}

func TestInitTemplateLoadsWithAndWithoutCommentedKeys(t *testing.T) {
	t.Setenv("CI_PASSWORD", "x")
	dir := filetest.WriteFiles(t, map[string]string{"app": "", "migrate.sh": "", ".env.test": "", "schema.sql": ""})
	suggestion := regexp.MustCompile(`(?m)^( *)# ( *(- \{?)?[a-z_]+:( |$))`)
	for text, steps := range map[string]int{InitTemplate: 0, suggestion.ReplaceAllString(InitTemplate, "$1$2"): 4} {
		s, err := loadServiceText(t, dir, text)
		if err != nil || len(s.Migrate)+len(s.Setup)+len(s.Known) != steps {
			t.Errorf("got %+v, %v from\n%s", s, err, text)
		}
	}
}

func FuzzService(f *testing.F) {
	dir := createServiceDir(f)
	f.Add(fullService)
	f.Add(InitTemplate)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse("commitgap.yaml", dir, []byte(text), testProducts); err != nil {
			filetest.ExpectInputError(t, err, -1, "")
		}
	})
}
