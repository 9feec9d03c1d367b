package servicefile

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

const specialChars = `a/b?c=&d '"${n}`

func sampleValues(name string) (any, bool) {
	value, ok := map[string]any{
		"id": "7f", "n": 123456789, "odd": specialChars, "big": json.Number("12345678901234567890"),
		"raw": json.RawMessage(`"x"`), "lines": "secret\r\nX: y", "env.Home": "/h",
	}[name]
	return value, ok
}

func TestTextPathAndHeader(t *testing.T) {
	for _, c := range []struct {
		expand   func(Template, Values) (string, error)
		template Template
		expected string
	}{
		{Template.Text, "${id}-${ N }${big} ${raw} ${ENV.Home}", "7f-12345678912345678901234567890 x /h"},
		{Template.Text, "$5 $${id} $$ {} ${odd}", "$5 ${id} $$ {} " + specialChars},
		{Template.URLPath, "/o/${odd}/x?q=${odd}", "/o/a%2Fb%3Fc=&d%20%27%22$%7Bn%7D/x?q=a%2Fb%3Fc%3D%26d+%27%22%24%7Bn%7D"},
		{Template.Header, "Bearer ${id}", "Bearer 7f"},
	} {
		if got, err := c.expand(c.template, sampleValues); err != nil || got != c.expected {
			t.Errorf("%s: got %q, %v; expected %q", c.template, got, err, c.expected)
		}
	}
	for _, bad := range []Template{"${lines}", "${absent}", "${id", "${}"} {
		if _, err := bad.Header(sampleValues); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, expected an error that shows no value", bad, err)
		}
	}
}

func TestArgvDoesNotSplitArguments(t *testing.T) {
	got, err := Command{"./x", "--to=${odd}", ""}.Argv(sampleValues)
	if expected := []string{"./x", "--to=" + specialChars, ""}; err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %q, %v; expected %q", got, err, expected)
	}
}

func TestBodyBytes(t *testing.T) {
	for text, expected := range map[string]string{
		`{z: "${n}", Z: "n${n}", a: ["${big}", "${odd}"], "${id}": "<$${"}`: `{"z":123456789,"Z":"n123456789","a":[12345678901234567890,"a/b?c=&d '\"${n}"],"7f":"<${"}`,
		`[1.10, "1", 007, -1, 1e3, True, "true", null, "", {}]`:             `[1.10,"1","007",-1,1e3,true,"true",null,"",{}]`,
		`'id=${id}&x="'`: `id=7f&x="`,
		`null`:           ``,
	} {
		documents, err := yamlfile.ParseDocuments("b.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		var body Body
		if _, err := yamlfile.Decode("b.yaml", documents[0], &body); err != nil {
			t.Fatal(err)
		}
		if got, err := body.Bytes(sampleValues); err != nil || string(got) != expected || body.IsJSON() != json.Valid(got) {
			t.Errorf("%s:\ngot  %s, %v\nexpected %s", text, got, err, expected)
		}
	}
}

func TestSQLBindsEveryValue(t *testing.T) {
	for _, c := range []struct {
		dialect  models.SQLDialect
		template Template
		query    string
		args     []any
	}{
		{postgresDialect, `a = ${odd} AND b = '${n}'::int`, `a = $1 AND b = $2::int`, []any{specialChars, "123456789"}},
		{postgresDialect, `a LIKE'%it''s\n ${id}/${n}%' OR b = 'x'`, `a LIKE $1 OR b = 'x'`, []any{`%it's\n 7f/123456789%`}},
		{postgresDialect, `j @> '{"id":"${id}"}'`, `j @> $1`, []any{`{"id":"7f"}`}},
		{postgresDialect, "\"it's\", a$b$, $q$'$q$, E'\\'', '\\' -- it's ${n}\n/* ' */ ${id}", "\"it's\", a$b$, $q$'$q$, E'\\'', '\\'  \n/* ' */ $1", []any{"7f"}},
		{mysqlDialect, "`it's` = ${id} AND b = \"${n}\" # it's", "`it's` = ? AND b = ? # it's", []any{"7f", "123456789"}},
		{mysqlDialect, `a LIKE 'it\'s''\n\%\\${id}' AND b = 1--${n}`, `a LIKE ? AND b = 1--?`, []any{"it's'\n\\%\\7f", "123456789"}},
	} {
		query, args, err := c.template.SQL(c.dialect, sampleValues)
		if err != nil || query != c.query || !reflect.DeepEqual(args, c.args) {
			t.Errorf("%s:\ngot  %q %q, %v\nexpected %q %q", c.template, query, args, err, c.query, c.args)
		}
	}
	for _, bad := range []Template{`"${id}"`, `E'${id}'`, `x'${id}'`, `$q$ ${id} $q$`, `a = '${id}`, `$q$`, `${absent}`, "\x00"} {
		if query, _, err := bad.SQL(postgresDialect, sampleValues); err == nil {
			t.Errorf("%s: got %q, expected an error", bad, query)
		}
	}
}

func FuzzSQL(f *testing.F) {
	f.Add(`SELECT "a", $q$'$q$ FROM t WHERE a = ${id} AND b LIKE '%''${n}\%' -- ${id}`, true)
	f.Fuzz(func(t *testing.T, text string, mysql bool) {
		dialect := map[bool]models.SQLDialect{false: postgresDialect, true: mysqlDialect}[mysql]
		plain, _, _ := Template(text).SQL(dialect, lookUpEmptyValue)
		query, _, _ := Template(text).SQL(dialect, func(string) (any, bool) { return specialChars, true })
		if query != plain || strings.Contains(query, placeholderMarker) {
			t.Errorf("values changed the statement: %q and %q", plain, query)
		}
	})
}
