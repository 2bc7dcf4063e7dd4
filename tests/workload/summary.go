package workload

import (
	"slices"
	"time"
)

// Patience is how long an operation may take before its caller is taken to have suffered.
const Patience = time.Second

// SettleTime is how long a path is given to adapt to a fault.
const SettleTime = 3 * time.Second

// Summary is what the callers of some operations felt.
type Summary struct {
	Failed     int
	Suffered   int           // Failed, or slower than Patience.
	P99, Worst time.Duration // A failed operation counts with the time that it took.
	SettledP99 time.Duration // Of those that began SettleTime or more after the fault.
	ClearAfter time.Duration // When the last one that suffered began.
}

// Suffered reports whether the operation failed, or was slower than Patience.
func (op Operation) Suffered() bool { return op.Err != nil || op.Took > Patience }

// Summarise covers one client's operations of one kind that were open at the fault, or began after it.
func Summarise(operations []Operation, client string, kind Kind, faultAt time.Time) (s Summary) {
	var times, settled []time.Duration
	for _, op := range operations {
		if op.Client != client || op.Kind != kind || op.Began.Add(op.Took).Before(faultAt) {
			continue
		}
		times = append(times, op.Took)
		if op.Began.Sub(faultAt) >= SettleTime {
			settled = append(settled, op.Took)
		}
		if op.Err != nil {
			s.Failed++
		}
		if op.Suffered() {
			s.Suffered++
			s.ClearAfter = max(s.ClearAfter, op.Began.Sub(faultAt))
		}
	}
	s.P99, s.Worst, s.SettledP99 = percentile(times, 99), percentile(times, 100), percentile(settled, 99)
	return s
}

func percentile(times []time.Duration, rank int) time.Duration {
	if slices.Sort(times); len(times) == 0 {
		return 0
	}
	return times[(len(times)*rank+99)/100-1]
}
