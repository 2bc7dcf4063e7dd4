package regions

import (
	"time"

	"github.com/pingcap/kvproto/pkg/metapb"
)

// vacancy is a region whose followers no longer hear from a leader.
type vacancy struct {
	lastHeard time.Time
	voters    map[uint64]*voter // By store. A replica that dozes is missing.
	forgotten bool              // The leader has restarted, and is a follower like any other.
	winner    *metapb.Peer
	winsAt    time.Time
}

// voter is a replica whose election clock runs.
type voter struct {
	loyalUntil time.Time // It refuses its vote while it may still have a leader.
	campaignAt time.Time
	leaderless bool // It has campaigned or restarted, and names no leader.
}

// openVacancies notes every region that has just lost its leader.
func (t *Table) openVacancies() {
	now := time.Now()
	for _, region := range t.selectLocked(func(r Region) bool { return !t.hasLivingLeader(r) && t.vacancies[r.Meta.Id] == nil }) {
		v := &vacancy{voters: map[uint64]*voter{}}
		t.vacancies[region.Meta.Id] = v
		lastHeartbeat := later(t.activityOf(region).renewed, now.Add(-t.timing.randomTicks(heartbeatTicks)))
		asleep := t.isAsleep(region, now)
		if !asleep {
			v.lastHeard = lastHeartbeat
		}
		// A follower that a request has woken stays so until it next hears from its leader.
		for _, peer := range t.candidates(region) {
			if !asleep && !t.timing.FullRaft || t.stirred[peer.Id].After(lastHeartbeat) {
				t.wake(v, peer.StoreId, dozeTicks)
			}
		}
	}
}

// rejoin brings a store back. It goes on leading what nobody has taken, unless it has restarted.
func (t *Table) rejoin(storeID uint64, restarted bool) {
	for id, v := range t.vacancies {
		region := t.index.byID[id]
		if region.Leader.GetStoreId() == storeID {
			if v.forgotten = v.forgotten || restarted; !v.forgotten {
				delete(t.vacancies, id)
				continue
			}
		}
		if region.PeerOn(storeID) != nil {
			delete(v.voters, storeID)
			t.wake(v, storeID, 0)
			v.voters[storeID].leaderless = restarted || region.Leader == nil || region.Leader.StoreId == storeID
		}
	}
}

// reviewBy has the vacancies looked at by a time. Times that lie close together share one look.
func (t *Table) reviewBy(due time.Time) {
	due = later(due, time.Now().Add(t.timing.CampaignTime/10))
	if !t.nextReview.IsZero() && !due.Before(t.nextReview) {
		return
	}
	t.nextReview = due
	t.after(time.Until(due), func() {
		if t.nextReview == due {
			t.nextReview = time.Time{}
			t.review()
		}
	})
}

func (t *Table) review() {
	now := time.Now()
	var elected []Region
	for id, v := range t.vacancies {
		region := t.index.byID[id]
		if v.winner != nil && !now.Before(v.winsAt) {
			if t.isAlive(v.winner.StoreId) && region.PeerOn(v.winner.StoreId) == v.winner && t.hasQuorum(region) {
				elected = append(elected, t.install(region, v.winner))
				continue
			}
			v.winner = nil
		}
		if v.winner == nil {
			t.holdCampaigns(region, v, now)
		}
		if v.winner != nil {
			t.reviewBy(v.winsAt)
		}
	}
	t.publish(elected)
}

// holdCampaigns lets the replicas campaign whose time has come. A campaign that fails deposes nobody
// (pre-vote), until no replica is left that names the old leader.
func (t *Table) holdCampaigns(region Region, v *vacancy, now time.Time) {
	stillNamed := false
	for _, peer := range t.candidates(region) {
		candidate := v.voters[peer.StoreId]
		if candidate != nil && v.winner == nil && !now.Before(candidate.campaignAt) {
			candidate.leaderless, candidate.campaignAt = true, now.Add(t.timing.randomTimeout())
			if t.winsVote(region, v, now) {
				v.winner, v.winsAt = peer, now.Add(t.timing.CampaignTime)
			}
		}
		if candidate != nil {
			t.reviewBy(candidate.campaignAt)
		}
		stillNamed = stillNamed || candidate == nil || !candidate.leaderless
	}
	if region.Leader != nil && (v.winner != nil || !stillNamed) {
		t.depose(region)
	}
}

// winsVote asks every replica. One that dozes is woken by the question, and refuses.
func (t *Table) winsVote(region Region, v *vacancy, now time.Time) bool {
	votes := 0
	for _, peer := range t.candidates(region) {
		if asked := v.voters[peer.StoreId]; asked == nil {
			t.wake(v, peer.StoreId, dozeTicks)
		} else if asked.leaderless || !now.Before(asked.loyalUntil) {
			votes++
		}
	}
	return 2*votes > len(region.Meta.Peers)
}
