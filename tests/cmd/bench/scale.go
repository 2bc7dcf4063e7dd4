package main

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"tikv-sidecar/tests/harness/wait"
)

const (
	scaleFactor = 10
	// Both sides of a pair have this many callers, each with a connection of its own.
	scaleCallers = 20
	scaleStores  = 5
	// One operation in so many first asks PD for its region, as after a miss in a client's cache.
	operationsPerLookup = 32
)

var (
	scaleSides = []string{"small", "large"}
	scaleRow   = versus("large", "small")
)

// scalePair is a case that runs two sidecars, whose workloads differ only in one size. Both
// are left to settle for a time before the first round.
func scalePair(name, summary string, small int, settle time.Duration, workloadOf func(size int) workload) benchCase {
	measure := func(ctx context.Context, options options, figures recorder) error {
		var sessions []*session
		for _, size := range []int{small, scaleFactor * small} {
			w := workloadOf(size)
			stage, err := newStage(ctx, w, sidecarAlone, options.workers)
			if err != nil {
				return err
			}
			defer stage.close()
			session, err := openSession(ctx, w, stage.entrances[0], options.connections)
			if err != nil {
				return stage.entrances[0].explain(err)
			}
			defer session.close()
			sessions = append(sessions, session)
		}
		if err := wait.Sleep(ctx, settle); err != nil {
			return err
		}
		all, err := interleave(name, options.rounds, len(sessions), func(i int) (sample, error) {
			result, err := sessions[i].measure(options.duration)
			return result, sessions[i].explain(err)
		})
		if err == nil {
			addScale(figures, all, (scaleFactor-1)*small)
		}
		return err
	}
	return benchCase{
		name: name, summary: "the sidecar with " + summary, measure: measure, sidecarOnly: true,
		targets: []target{atMost(scaleRow, cpuRatioMetric, 1.2), atMost(scaleRow, "rss_ratio", scaleFactor)},
	}
}

func addScale(figures recorder, sides []series, addedItems int) {
	var peakMB []float64
	for i, rounds := range sides {
		peakMB = append(peakMB, slices.Max(rounds.rss()))
		figures.addSpread(scaleSides[i], cpuMetric, rounds.cpu())
		figures.add(scaleSides[i], "ops_per_s", median(rounds.rate()))
		figures.add(scaleSides[i], "loaded_rss_mb", peakMB[i])
	}
	figures.addSpread(scaleRow, cpuRatioMetric, ratios(sides[1].cpu(), sides[0].cpu()))
	figures.add(scaleRow, "rss_ratio", peakMB[1]/peakMB[0])
	figures.add(scaleRow, "bytes_per_added_item", 1e6*(peakMB[1]-peakMB[0])/float64(addedItems))
}

func withStores(count int) workload {
	return workload{layout: layout{Stores: count, Regions: count}, callers: scaleCallers, newCaller: spreadGets{streams: 1}.newCaller}
}

func withRegions(count int) workload {
	return workload{
		layout: layout{Stores: scaleStores, Regions: count}, prepare: scanAllRegions,
		callers: scaleCallers, newCaller: spreadGets{streams: 1, asksPD: true}.newCaller,
	}
}

func withStreams(count int) workload {
	return workload{
		layout:  layout{Stores: scaleStores, Regions: scaleStores},
		callers: scaleCallers, newCaller: spreadGets{streams: count / scaleCallers}.newCaller,
	}
}

// spreadGets is a caller that sends a batch of one Get to a random region of its store, on each of
// its streams in turn.
type spreadGets struct {
	streams int
	asksPD  bool
}

func (g spreadGets) newCaller(s *session, caller int) (operation, error) {
	store := caller * s.layout.Stores / scaleCallers
	conn, err := s.dial(s.stores[store], caller)
	if err != nil {
		return nil, err
	}
	pd, err := s.pd()
	if err != nil {
		return nil, err
	}
	request := get(rowBytes)
	s.layout.aim(request.GetGet().Context, s.layout.ledBy(store, 0))
	streams := make([]operation, g.streams)
	for i := range streams {
		if streams[i], err = openBatchStream(s.ctx, conn, rowBytes, request); err == nil {
			err = streams[i]() // So that it is open on both hops before anything is measured.
		}
		if err != nil {
			return nil, err
		}
	}
	turn := caller
	return func() error {
		turn++
		region := s.layout.ledBy(store, rand.Int())
		if g.asksPD && turn%operationsPerLookup == 0 {
			if err := s.lookUpRegion(pd, regionID(region)); err != nil {
				return err
			}
		}
		s.layout.aim(request.GetGet().Context, region)
		return streams[turn%len(streams)]()
	}, nil
}
