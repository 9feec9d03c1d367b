//go:build thorough

package catalog_test

import "testing"

func TestThoroughEveryWitnessOfTwoFaultsIsSmall(t *testing.T) { exploreEveryFlaw(t, 2) }
