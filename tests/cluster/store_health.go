package cluster

import (
	"time"

	"google.golang.org/grpc/health/grpc_health_v1"
)

// TiKV's rules for the slow score, counted in inspections.
const (
	bestSlowScore, worstSlowScore = 1, 100

	inspectionsPerRound = 30
	// A round with this many late inspections doubles the score.
	lateToDouble = 3
	// A round with none takes a point off, which makes five minutes from the worst to the best.
	recoveryPerRound             = 1
	inspectionsPerStoreHeartbeat = 100
)

func (p *storeProcess) startInspecting() {
	p.slowScore.Store(bestSlowScore)
	if interval := p.cluster.config.InspectInterval; interval > 0 {
		go p.inspect(interval)
	}
}

// inspect times the raftstore and its disk, never the read pools or the applying of the log.
func (p *storeProcess) inspect(interval time.Duration) {
	score, late, answered := float64(bestSlowScore), 0, false
	for count := 1; sleep(p.life, interval) == nil; count++ {
		if p.waitWhile(p.life, func(f Faults) bool { return f.Silent }) != nil {
			return
		}
		stalled := p.Faults().RaftStalled
		if stalled || p.disk.timeToDrain() >= interval {
			late++
		} else {
			p.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_SERVING)
		}
		answered = answered || !stalled
		if count%inspectionsPerRound == 0 {
			if !answered {
				p.health.SetServingStatus("", grpc_health_v1.HealthCheckResponse_SERVICE_UNKNOWN)
			}
			score, late, answered = nextSlowScore(score, late), 0, false
			p.slowScore.Store(int32(score))
		}
		// The raftstore sends the heartbeats. Without it, only the worst score is reported.
		if count%inspectionsPerStoreHeartbeat == 0 && !stalled || count%inspectionsPerRound == 0 && stalled && score == worstSlowScore {
			p.cluster.hearSlowScore(p.ID, uint64(score))
		}
	}
}

func nextSlowScore(score float64, late int) float64 {
	if late == 0 {
		return max(bestSlowScore, score-recoveryPerRound)
	}
	return min(worstSlowScore, score*(1+min(1, float64(late)/lateToDouble)))
}
