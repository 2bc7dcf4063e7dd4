package prometheus

import (
	"fmt"
	"regexp"
	"time"
)

var durationPattern = regexp.MustCompile(`(\[|for: )(\d+[smh])\b`)

// Hasten divides every range and every wait in the text of a rule file.
func Hasten(rules string, factor int) string {
	return durationPattern.ReplaceAllStringFunc(rules, func(match string) string {
		parts := durationPattern.FindStringSubmatch(match)
		duration, _ := time.ParseDuration(parts[2]) // The pattern admits nothing else.
		return fmt.Sprintf("%s%dms", parts[1], duration.Milliseconds()/int64(factor))
	})
}
