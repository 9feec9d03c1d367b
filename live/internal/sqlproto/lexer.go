package sqlproto

import "strings"

// A token is a word, a quoted identifier, or one other byte. A string is the byte ', and the end of the text is empty.
type token struct {
	text         string
	isIdentifier bool // a word or a quoted identifier
	isQuoted     bool
}

// is reports whether the token is one of these keywords or symbols.
func (t token) is(words ...string) bool {
	for _, word := range words {
		if !t.isQuoted && len(t.text) == len(word) && strings.EqualFold(t.text, word) {
			return true
		}
	}
	return false
}

// A lexer splits SQL into tokens, so that no string or comment is mistaken for a keyword.
type lexer struct {
	dialect *Dialect
	text    string
}

func (l *lexer) peek() token {
	lookahead := *l
	return lookahead.next()
}

// accept consumes the next token if it is one of these.
func (l *lexer) accept(words ...string) bool {
	lookahead := *l
	if !lookahead.next().is(words...) {
		return false
	}
	*l = lookahead
	return true
}

func (l *lexer) next() token {
	l.skipWhitespace()
	if l.text == "" {
		return token{}
	}
	switch first := l.text[0]; {
	case first == '\'' || first == '"' && l.dialect.BacktickQuotes:
		l.readQuoted(l.dialect.BackslashEscapes)
		return token{text: "'"}
	case first == '"' || first == '`' && l.dialect.BacktickQuotes:
		return token{text: l.readQuoted(false), isIdentifier: true, isQuoted: true}
	case first == '$' && l.dialect.DollarQuotes && l.skipDollarQuoted():
		return token{text: "'"}
	case isWordByte(first):
		end := 1
		for end < len(l.text) && (isWordByte(l.text[end]) || l.text[end] == '$') {
			end++
		}
		word := token{text: l.consume(end), isIdentifier: true}
		if l.dialect.EscapeStrings && word.is("E") && strings.HasPrefix(l.text, "'") {
			l.readQuoted(true)
			return token{text: "'"}
		}
		return word
	default:
		return token{text: l.consume(1)}
	}
}

func isWordByte(b byte) bool {
	return b == '_' || b >= 0x80 || '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z'
}

func (l *lexer) consume(n int) string {
	n = min(n, len(l.text))
	prefix := l.text[:n]
	l.text = l.text[n:]
	return prefix
}

func (l *lexer) skipWhitespace() {
	for l.text != "" {
		switch {
		case l.text[0] <= ' ':
			l.consume(1)
		case strings.HasPrefix(l.text, "/*"):
			l.skipComment()
		case strings.HasPrefix(l.text, "--") && (!l.dialect.DashCommentsNeedSpace || len(l.text) == 2 || l.text[2] <= ' '),
			l.text[0] == '#' && l.dialect.HashComments:
			_, l.text, _ = strings.Cut(l.text, "\n")
		default:
			return
		}
	}
}

func (l *lexer) skipComment() {
	l.consume(2)
	for depth := 1; depth > 0 && l.text != ""; l.consume(1) {
		if strings.HasPrefix(l.text, "*/") {
			depth--
			l.consume(1)
		} else if l.dialect.NestedComments && strings.HasPrefix(l.text, "/*") {
			depth++
			l.consume(1)
		}
	}
}

// readQuoted consumes a quoted string or identifier and returns what is between the quotes.
func (l *lexer) readQuoted(backslashEscapes bool) string {
	quote := l.consume(1)[0]
	for i := 0; i < len(l.text); i++ {
		switch b := l.text[i]; {
		case b == '\\' && backslashEscapes, b == quote && i+1 < len(l.text) && l.text[i+1] == quote:
			i++
		case b == quote:
			return l.consume(i + 1)[:i]
		}
	}
	return l.consume(len(l.text))
}

// skipDollarQuoted consumes a string of the form $tag$...$tag$, if one comes next.
func (l *lexer) skipDollarQuoted() bool {
	end := 1
	for end < len(l.text) && isWordByte(l.text[end]) {
		end++
	}
	if end == len(l.text) || l.text[end] != '$' {
		return false
	}
	tag := l.consume(end + 1)
	_, l.text, _ = strings.Cut(l.text, tag)
	return true
}
