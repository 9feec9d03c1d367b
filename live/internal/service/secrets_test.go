package service

import "testing"

func TestSecretsAreRedactedInEveryEncoding(t *testing.T) {
	var s secrets
	for _, value := range []string{`p@ss "word"/1`, "first line\nsecond line", "a-long-bearer-token", "on"} {
		s.add(value)
	}
	for text, expected := range map[string]string{
		`login p@ss "word"/1 failed`:       "login [hidden] failed",
		`{"password":"p@ss \"word\"/1"}`:   `{"password":"[hidden]"}`,
		"GET /?p=p%40ss+%22word%22%2F1":    "GET /?p=[hidden]",
		"GET /p@ss%20%22word%22%2F1":       "GET /[hidden]",
		"the tail begins at second line":   "the tail begins at [hidden]",
		"cut short: a-long-bear\nand more": "cut short: [hidden]\nand more",
		"a-long-bearing is on":             "a-long-bearing is on",
	} {
		if got := s.redact(text); got != expected {
			t.Errorf("%q became %q, expected %q", text, got, expected)
		}
	}
}
