package servicefile

import (
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/filetest"
)

var (
	postgresDialect = models.SQLDialect{NumberedParameters: true, DollarQuotes: true}
	mysqlDialect    = models.SQLDialect{BackslashEscapes: true, BacktickQuotes: true, HashComments: true}
)

var testProducts = Products{
	Databases: []Product{
		{Name: "postgres", Placeholders: []string{"db.url"}, Dialect: postgresDialect},
		{Name: "mysql", Placeholders: []string{"db.url"}, Dialect: mysqlDialect},
	},
	Brokers: []Product{{Name: "kafka", Placeholders: []string{"broker.address"}}, {Name: "rocketmq", Placeholders: []string{"broker.address"}}},
}

func TestProductsDetermineNamesPlaceholdersAndDialect(t *testing.T) {
	dir := filetest.WriteFiles(t, map[string]string{"app": ""})
	products := Products{
		Databases: []Product{{Name: "first", Dialect: postgresDialect}, {Name: "second", Placeholders: []string{"db.address"}, Dialect: mysqlDialect}},
		Brokers:   []Product{{Name: "memory", Placeholders: []string{"broker.url"}}},
	}
	parseWith := func(keys string) (*Service, error) {
		return parse("commitgap.yaml", dir, []byte(keys+"\n"+minimalService), products)
	}
	expectServers := func(keys string, database models.Database, dialect models.SQLDialect) {
		t.Helper()
		s, err := parseWith(keys)
		if err != nil || s.Database != database || s.Dialect != dialect || s.Broker != "memory" {
			t.Errorf("%q: got %+v, %v; expected database %s and broker memory", keys, s, err, database)
		}
	}
	expectServers("env: {A: '${broker.url}'}", "first", postgresDialect)
	expectServers("database: Second\nenv: {A: '${db.address}'}", "second", mysqlDialect)
	for keys, substring := range map[string]string{
		"database: postgres":            "write first or second",
		"env: {A: '${db.address}'}":     "unknown placeholder",
		"env: {A: '${broker.address}'}": `did you mean "broker.url"?`,
	} {
		_, err := parseWith(keys)
		filetest.ExpectInputError(t, err, 1, substring)
	}
	products.DatabaseOverride = "second"
	expectServers("database: first", "second", mysqlDialect)
}
