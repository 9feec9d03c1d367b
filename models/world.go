package models

import (
	"github.com/commitgap/commitgap/internal/base/enum"
)

// A World is the environment of a run: the simulator or real servers.
type World uint8

// The worlds. The zero World is unspecified.
const (
	Sim World = iota + 1
	Live
)

var worlds = enum.Enum[World]{What: "world", Names: []string{"", "sim", "live"}}

func (w World) String() string { return worlds.Name(w) }

// MarshalText implements [encoding.TextMarshaler].
func (w World) MarshalText() ([]byte, error) { return []byte(w.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (w *World) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*w = 0
		return nil
	}
	return worlds.Parse(w, text)
}
