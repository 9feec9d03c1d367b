//go:build servers && thorough

package tests

import (
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func TestThoroughEveryDeterministicWitnessFailsOnRealServers(t *testing.T) {
	var found []models.Case
	for _, variant := range catalog.Flawed() {
		for _, c := range exploreVariant(t, variant.Name, 2).Cases {
			if !c.Group.Racy {
				found = append(found, c)
			}
		}
	}
	replayLive(t, found)
}
