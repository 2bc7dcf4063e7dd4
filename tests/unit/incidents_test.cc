#include "health/incidents.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "proxy/commands/fleet.h"
#include "proxy/control/state_dir.h"
#include "proxy/incident_text.h"

namespace sidecar {
namespace {

class IncidentsTest : public testing::Test, public Incidents::Observer {
 protected:
  static constexpr uint64_t kStartMs = 1'700'000'000'000;

  void OnIncidentChanged(const Incident& /*incident*/, bool /*begun*/) override {}
  void OnIncidentEnded(const Incident& incident) override { ended_.push_back(incident); }

  Incidents::Moment Now() const {
    return {Instant() + elapsed_, kStartMs + static_cast<uint64_t>(elapsed_ / 1ms)};
  }

  // Once a second.
  void See(const Sighting& sighting, Duration length) {
    for (const Duration end = elapsed_ + length; elapsed_ < end; elapsed_ += 1s) {
      incidents_.Note(sighting, Now());
      incidents_.EndCalmOnes(Now().steady);
    }
  }

  static Sighting Ill(Cause cause) { return {.store = 1, .ailment = Ailment{cause, "evidence"}}; }
  static Sighting With(Outcome outcome, Sighting sighting = {.store = 1}) {
    ++sighting.requests[outcome];
    return sighting;
  }

  Duration elapsed_{};
  Incidents incidents_{*this};
  std::vector<Incident> ended_;
};

TEST_F(IncidentsTest, OneRecordSpansTheDoubtTheIllnessAndARelapse) {
  See({.store = 1, .doubt = "a read was busy"}, 1s);
  See(With(Outcome::kFollower, Ill(Cause::kHalfDead)), 3s);
  See({.store = 1}, 2s);
  Sighting moved = With(Outcome::kRedirected, Ill(Cause::kHalfDead));
  moved.leaders_moved = true;
  moved.longest_wait = 70ms;
  See(moved, 2s);
  See({.store = 1}, 10s);

  ASSERT_EQ(ended_.size(), 1U);
  EXPECT_EQ(ended_[0].cause, Cause::kHalfDead);
  EXPECT_EQ(ended_[0].start_ms, kStartMs);
  EXPECT_EQ(ended_[0].leaders_moved_ms, kStartMs + 6000);
  EXPECT_EQ(ended_[0].last_ms, kStartMs + 8000);
  EXPECT_EQ(ended_[0].requests[Outcome::kFollower], 3U);
  EXPECT_EQ(ended_[0].requests[Outcome::kRedirected], 2U);
  EXPECT_EQ(ended_[0].longest_wait_ms, 70U);
  EXPECT_EQ(incidents_.all(), ended_);
}

TEST_F(IncidentsTest, EveryOutcomeButAHedgeHasAnIncident) {
  for (size_t i = 0; i < kOutcomeNames.size(); ++i) {
    const auto outcome = static_cast<Outcome>(i);
    ended_.clear();
    See(With(outcome), 1s);
    See({.store = 1}, 10s);
    ASSERT_EQ(ended_.size(), outcome == Outcome::kHedged ? 0U : 1U) << kOutcomeNames.at(i);
    for (const Incident& incident : ended_) EXPECT_EQ(incident.requests[outcome], 1U);
  }
}

TEST_F(IncidentsTest, TheCauseIsTheDiagnosisThatLastedLongest) {
  See({.store = 1, .overdue = 5, .longest_wait = 1s}, 20s);
  EXPECT_EQ(incidents_.all().at(0).cause, Cause::kUnanswered);
  EXPECT_EQ(incidents_.all().at(0).start_ms, kStartMs - 1000);
  See(Ill(Cause::kDown), 1s);
  See(Ill(Cause::kCutLink), 4s);
  See(Ill(Cause::kSlowReads), 2s);
  EXPECT_EQ(incidents_.all().at(0).cause, Cause::kCutLink);
  See({.store = 1, .overdue = 5}, 90s);
  EXPECT_EQ(incidents_.all().at(0).cause, Cause::kUnanswered);
}

TEST_F(IncidentsTest, EndlessThrottlingHidesNeitherAnIllnessesStartNorItsEnd) {
  See(With(Outcome::kBusy), 60s);
  See(With(Outcome::kBusy, Ill(Cause::kHalfDead)), 3s);
  See(With(Outcome::kBusy), 60s);

  const std::vector<Incident>& all = incidents_.all();
  ASSERT_EQ(all.size(), 3U);
  EXPECT_EQ(all[1].start_ms, kStartMs + 60'000);
  EXPECT_EQ(all[1].last_ms, kStartMs + 63'000);
  uint64_t busy = 0;
  for (const Incident& incident : all) busy += incident.requests[Outcome::kBusy];
  EXPECT_EQ(busy, 123U);
}

TEST_F(IncidentsTest, AFloodOfMinorOnesDoesNotPushOutAnOutage) {
  See(Ill(Cause::kDown), 1s);
  for (size_t i = 0; i < 2 * kMaxIncidents; ++i) {
    See({.store = 1}, 7s);
    See(With(Outcome::kBusy), 1s);
  }
  EXPECT_EQ(incidents_.all().size(), kMaxIncidents);
  EXPECT_EQ(incidents_.all().front().cause, Cause::kDown);
  EXPECT_EQ(incidents_.all().back().id, 2 * kMaxIncidents + 1);
}

TEST_F(IncidentsTest, ANewProcessGoesOnWithARecentOneAndEndsAnOldOne) {
  See(With(Outcome::kFailed, Ill(Cause::kDown)), 3s);
  const auto saved = DecodeIncidents(EncodeIncidents(incidents_.all()));
  ASSERT_EQ(saved.value(), incidents_.all());

  for (const Duration pause : {Duration(2s), Duration(1h)}) {
    elapsed_ += pause;
    Incidents next(*this);
    next.Restore(*saved, Now());
    next.Note(With(Outcome::kFailed, Ill(Cause::kDown)), Now());
    EXPECT_EQ(next.all().size(), pause == 2s ? 1U : 2U);
    EXPECT_EQ(next.all().front().requests[Outcome::kFailed], pause == 2s ? 4U : 3U);
  }
  ASSERT_EQ(ended_.size(), 1U);
  EXPECT_EQ(ended_[0].last_ms, kStartMs + 2000);
}

// Each on a host of its own, and all from the same moment.
std::string CauseOfMerged(const std::vector<Lasting>& seen) {
  std::vector<HostAnswer> hosts;
  hosts.reserve(seen.size());
  for (const auto& [cause, lasted] : seen) {
    const Incident incident{.id = 1,
                            .store = 1,
                            .start_ms = 1000,
                            .last_ms = 1000 + static_cast<uint64_t>(lasted / 1ms),
                            .open = false,
                            .cause = cause};
    hosts.push_back({"host-" + std::to_string(hosts.size()),
                     Json{{"cluster_id", "1"}, {"incidents", Json::array({JsonOf(incident)})}}});
  }
  return TextAt(FleetIncidents(hosts).json.at("incidents").at(0), "cause");
}

TEST(FleetIncidents, TheCauseIsWeighedAsOnOneHost) {
  using enum Cause;
  EXPECT_EQ(CauseOfMerged({{kUnanswered, 10min}, {kBadLink, 2s}}), "unanswered");
  EXPECT_EQ(CauseOfMerged({{kBadLink, 2s}, {kUnanswered, 10min}}), "unanswered");
  EXPECT_EQ(CauseOfMerged({{kUnanswered, 40s}, {kDown, 5s}, {kHalfDead, 30s}}), "half_dead");
  EXPECT_EQ(CauseOfMerged({{kHalfDead, 5s}, {kHalfDead, 30s}, {kDown, 10s}}), "half_dead");
  EXPECT_EQ(CauseOfMerged({{kThrottled, 10min}, {kFailing, 1s}}), "failing");
}

TEST(IncidentsFile, Format1IsReadWhole) {
  const std::string entry =
      R"({"id":7,"store":4,"address":"tikv-4:20160","start_unix_ms":1000,"end_unix_ms":3000,)"
      R"("duration_ms":2000,"cause":"half_dead","evidence":"why","mode":"observe",)"
      R"("leaders_moved_unix_ms":1500,"requests":{"redirected":1,"follower":2,"hedged":3,)"
      R"("detoured":4,"delayed":5,"busy":6,"failed":7,"abandoned":8},"would":{"redirected":9,)"
      R"("follower":0,"hedged":0,"detoured":0,"delayed":0,"busy":0,"failed":0,"abandoned":0},)"
      R"("longest_wait_ms":1200})";
  const std::string file = R"({"format":1,"incidents":[)" + entry + "]}\n";
  EXPECT_EQ(EncodeIncidents(DecodeIncidents(file).value()), file);

  const std::string twice = R"({"format":1,"incidents":[)" + entry + "," + entry + "]}";
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {file.substr(0, 100), "not a whole JSON object"},
           {R"({"format":2})", "format 2"},
           {twice, "entry 2"}}) {
    EXPECT_THAT(std::string(DecodeIncidents(text).status().message()), testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace sidecar
