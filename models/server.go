package models

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// A Broker is the name of a message broker. The set is open: the adapter registry decides which names can run.
type Broker string

// The brokers that the simulator models. Kafka is the zero value, so use String for a broker's name.
const (
	Kafka    Broker = ""
	RocketMQ Broker = "rocketmq"
)

func (b Broker) String() string { return cmp.Or(string(b), "kafka") }

// HasCheckBacks reports whether the broker resolves a pending transaction by querying its producer.
func (b Broker) HasCheckBacks() bool { return b == RocketMQ }

// MarshalText implements [encoding.TextMarshaler].
func (b Broker) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It accepts any well-formed name in any letter case.
func (b *Broker) UnmarshalText(text []byte) error { return parseServerName(b, "broker", text) }

// A Database is the name of a database. The set is open: the adapter registry decides which names can run.
type Database string

// The databases that the built-in strategies support. Postgres is the zero value, so use String for a database's name.
const (
	Postgres Database = ""
	MySQL    Database = "mysql"
)

func (d Database) String() string { return cmp.Or(string(d), "postgres") }

// MarshalText implements [encoding.TextMarshaler].
func (d Database) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler]. It accepts any well-formed name in any letter case.
func (d *Database) UnmarshalText(text []byte) error { return parseServerName(d, "database", text) }

// ServerNamePattern matches a well-formed name of a broker or a database.
const ServerNamePattern = `^[A-Za-z][A-Za-z0-9-]{0,31}$`

var serverNameRegexp = regexp.MustCompile(ServerNamePattern)

// parseServerName stores text in lower case, and the default server's name as the zero value so that == works.
func parseServerName[T interface {
	~string
	fmt.Stringer
}](name *T, category string, text []byte) error {
	if !serverNameRegexp.Match(text) {
		return fmt.Errorf("invalid %s name %.40q: expected a letter followed by at most 31 letters, digits or hyphens", category, text)
	}
	var zero T
	*name = T(strings.ToLower(string(text)))
	if string(*name) == zero.String() {
		*name = zero
	}
	return nil
}

// A SQLDialect has the lexical rules in which databases differ.
type SQLDialect struct {
	NumberedParameters bool // $1, $2; otherwise ?
	BackslashEscapes   bool // in every quoted string
	BacktickQuotes     bool // around identifiers, so that double quotes enclose a string
	DollarQuotes       bool // $tag$ ... $tag$
	HashComments       bool // from # to the end of the line
}
