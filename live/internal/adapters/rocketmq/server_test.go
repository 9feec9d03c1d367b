package rocketmq

import (
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

func TestDefaultImageIsAPublishedTag(t *testing.T) {
	for override, expected := range map[string]string{"": "apache/rocketmq:5.5.0", "5.3.2": "apache/rocketmq:5.3.2"} {
		options := launcher.Options{Overrides: map[string]string{definition.Name: override}}
		if image, _ := options.ResolveImage(definition); image != expected {
			t.Errorf("override %q: got %s, expected %s", override, image, expected)
		}
	}
}
