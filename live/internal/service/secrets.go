package service

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	redactedText = "[hidden]"
	// minSecretLength keeps a saved 1 or "on" from redacting unrelated text.
	minSecretLength = 4
	// minPrefixLength is the shortest prefix of a secret that is recognized at the end of a truncated line.
	minPrefixLength = 8
)

// secrets are the values of ${env.*}, of env_file and of what setup saved. They are safe for concurrent use.
type secrets struct {
	mu        sync.Mutex
	encodings []string // the longest first
}

// add registers a value in each encoding that a request or a log may use.
func (s *secrets) add(value string) {
	unquote := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	encoded, _ := json.Marshal(value) // a string always encodes
	encodings := []string{value, url.QueryEscape(value), url.PathEscape(value), unquote(string(encoded)), unquote(strconv.Quote(value))}
	for line := range strings.Lines(value) {
		encodings = append(encodings, strings.TrimSpace(line))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, encoding := range encodings {
		if len(encoding) >= minSecretLength && !slices.Contains(s.encodings, encoding) {
			s.encodings = append(s.encodings, encoding)
		}
	}
	slices.SortFunc(s.encodings, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

func (s *secrets) redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, encoding := range s.encodings {
		text = strings.ReplaceAll(text, encoding, redactedText)
	}
	for _, encoding := range s.encodings {
		if len(encoding) > minPrefixLength && strings.Contains(text, encoding[:minPrefixLength]) {
			text = redactPrefixes(text, encoding)
		}
	}
	return text
}

func redactPrefixes(text, secret string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if start := strings.LastIndex(line, secret[:minPrefixLength]); start >= 0 && strings.HasPrefix(secret, line[start:]) {
			lines[i] = line[:start] + redactedText
		}
	}
	return strings.Join(lines, "\n")
}
