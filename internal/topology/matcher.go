package topology

import (
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

// A backtracking pattern is given up once it has used this much time, plus a little for each name.
const (
	backtrackingTime        = 500 * time.Millisecond
	backtrackingTimePerName = 200 * time.Microsecond
)

// matcher stands in for the broker's PCRE, which searches the bytes of a name without anchors.
type matcher struct {
	linear *regexp.Regexp
	// backtracking is for what package regexp lacks, such as the look-ahead of the common ^(?!amq\.).
	backtracking *regexp2.Regexp
	timeLeft     time.Duration
}

func newMatcher(pattern string) *matcher {
	pattern = runePerByte(pattern)
	if linear, err := regexp.Compile(pattern); err == nil {
		return &matcher{linear: linear}
	}
	if hasForeignEscape(pattern) {
		return &matcher{}
	}
	backtracking, err := regexp2.Compile(pattern, regexp2.RE2)
	if err != nil {
		return &matcher{}
	}
	backtracking.MatchTimeout = backtrackingTime
	return &matcher{backtracking: backtracking, timeLeft: backtrackingTime}
}

func (m *matcher) modelled() bool { return m.linear != nil || m.backtracking != nil }

// start returns text that each match starts with, as far as that is ASCII.
func (m *matcher) start() string {
	if m.linear == nil {
		return ""
	}
	text, _ := m.linear.LiteralPrefix()
	if end := strings.IndexFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }); end >= 0 {
		return text[:end]
	}
	return text
}

func (m *matcher) matches(name string) bool {
	if m.linear != nil {
		return m.linear.MatchString(runePerByte(name))
	}
	if m.backtracking == nil {
		return false
	}
	start := time.Now()
	matched, err := m.backtracking.MatchString(runePerByte(name))
	m.timeLeft += backtrackingTimePerName - time.Since(start)
	if err != nil || m.timeLeft < 0 {
		m.backtracking = nil
	}
	return matched
}

// hasForeignEscape finds escapes such as \h and \K, which regexp2 would take for plain letters.
func hasForeignEscape(pattern string) bool {
	for i := 0; i+1 < len(pattern); i++ {
		if pattern[i] == '\\' {
			if i++; strings.IndexByte("CEHKNQRVXghov", pattern[i]) >= 0 {
				return true
			}
		}
	}
	return false
}

func runePerByte(s string) string {
	if utf8.RuneCountInString(s) == len(s) && utf8.ValidString(s) {
		return s
	}
	runes := make([]rune, len(s))
	for i := range runes {
		runes[i] = rune(s[i])
	}
	return string(runes)
}
