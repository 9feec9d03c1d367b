package servicefile

import (
	"strings"

	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// Products lists the databases and brokers that a service file may name. The first of each list is the default.
type Products struct {
	Databases, Brokers []Product
	// DatabaseOverride, if it is the name of one of Databases, replaces the file's database.
	DatabaseOverride string
}

// A Product is a database or a broker.
type Product struct {
	Name         string
	Placeholders []string          // such as "db.url"
	Dialect      models.SQLDialect // only for a database
}

// ListNames returns the name of each product.
func ListNames(products []Product) (names []string) {
	for _, p := range products {
		names = append(names, p.Name)
	}
	return names
}

// findProduct returns the product that key names. Its error lists all products, since the closest name would mislead.
func findProduct(file string, root *yamlfile.Node, key string, products []Product) (Product, error) {
	n := root.Get(key)
	if n == nil || !n.IsScalar() {
		return products[0], nil
	}
	names := ListNames(products)
	i, err := enum.Find(key, n.Text, names)
	if err != nil {
		return Product{}, yamlfile.Source{File: file}.ErrorAt(n.Line,
			"the %s %.40q is not supported; write %s, and run the service on that one for the test", key, n.Text, strings.Join(names, " or "))
	}
	return products[i], nil
}
