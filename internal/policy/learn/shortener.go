package learn

import (
	"bufio"
	"bytes"
)

const (
	// maxText is how much is read of one body.
	maxText = 8 << 20
	// cutMark ends a text that was longer.
	cutMark = "\uffff"
)

// A shortener passes JSON on with its long strings cut, since a decoder holds each string whole and a HAR may have a film in one.
type shortener struct {
	from *bufio.Reader
	out  bytes.Buffer

	inString, dropping bool
	length             int
	// escape counts the characters that are left of one, or is -1 just after its backslash.
	escape int
}

func (s *shortener) Read(into []byte) (int, error) {
	for s.out.Len() == 0 {
		if _, err := s.from.Peek(1); err != nil {
			return 0, err
		}
		data, _ := s.from.Peek(s.from.Buffered()) // These cannot fail for what is buffered.
		s.pass(data)
		_, _ = s.from.Discard(len(data))
	}
	return s.out.Read(into)
}

func (s *shortener) pass(data []byte) {
	start := 0
	for i, c := range data {
		if s.length++; s.inString && s.escape == 0 && s.length > maxText && !s.dropping && c != '"' {
			s.out.Write(data[start:i])
			s.out.WriteString(cutMark)
			s.dropping = true
		}
		switch {
		case s.escape < 0 && c == 'u':
			s.escape = 4
		case s.escape < 0:
			s.escape = 0
		case s.escape > 0:
			s.escape--
		case c == '\\' && s.inString:
			s.escape = -1
		case c == '"':
			if s.dropping {
				start = i
			}
			s.inString, s.dropping, s.length = !s.inString, false, 0
		}
	}
	if !s.dropping {
		s.out.Write(data[start:])
	}
}
