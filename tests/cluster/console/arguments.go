package console

import (
	"fmt"
	"strconv"
	"time"

	"tikv-sidecar/tests/cluster"
)

// arguments holds a command's arguments, each in the field that its placeholder names.
type arguments struct {
	store    *cluster.Store    // STORE
	member   *cluster.PDMember // PD
	duration time.Duration     // DURATION
	number   int               // NUMBER
	word     string            // Any other placeholder.
}

func parseArguments(c *cluster.Cluster, placeholders, words []string) (args arguments, err error) {
	for i, word := range words {
		number, _ := strconv.Atoi(word)
		switch placeholders[i] {
		case "STORE":
			if args.store = c.Store(uint64(number)); args.store == nil {
				return args, fmt.Errorf("no store %q", word)
			}
		case "PD":
			members := c.PDMembers()
			if number < 1 || number > len(members) {
				return args, fmt.Errorf("no PD member %q: they are 1 to %d", word, len(members))
			}
			args.member = members[number-1]
		case "DURATION":
			if args.duration, err = time.ParseDuration(word); err != nil || args.duration < 0 {
				return args, fmt.Errorf("%q is not a duration such as 250ms", word)
			}
		case "NUMBER":
			if args.number = number; number < 1 {
				return args, fmt.Errorf("%q is not a positive number", word)
			}
		default:
			args.word = word
		}
	}
	return args, nil
}
