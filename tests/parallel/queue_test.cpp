#include <numeric>

#include <catch2/catch_test_macros.hpp>

#include "engine/finding_stream.hpp"
#include "parallel/protocol.hpp"
#include "parallel/scheduling.hpp"
#include "parallel/work_queue.hpp"
#include "support.hpp"

namespace dxrun {
namespace {

using Dealt = std::vector<std::pair<int, std::uint64_t>>;  // ranks and jobs

Dealt deal_all(JobScheduler& scheduler) {
  Dealt dealt;
  while (const auto next = scheduler.next()) dealt.emplace_back(next->first, next->second.index);
  return dealt;
}

}  // namespace

TEST_CASE("shards hold every search, and shrink toward the end of a round") {
  const auto sizes = partition(5000, 5000, 1.0 / 16, 4);
  CHECK(std::reduce(sizes.begin(), sizes.end()) == 5000);
  CHECK(std::ranges::is_sorted(sizes, std::greater{}));
  CHECK(sizes.front() == 8 * 16);
  CHECK(sizes.back() <= 24);
  CHECK(partition(3, 3, 1.0 / 16, 64) == std::vector<std::size_t>{1, 1, 1});
  CHECK(partition(3, 3000, 1.0 / 16, 64) == std::vector<std::size_t>{3});
}

TEST_CASE("the costliest job goes to the rank with the most room, and the last ones wait for it") {
  JobScheduler scheduler{2};
  for (std::uint64_t index = 0; const double cost : {1, 5, 3, 3}) scheduler.add({index++, cost});
  CHECK(deal_all(scheduler) == Dealt{{1, 1}, {0, 2}});
  scheduler.finish(0);
  CHECK(deal_all(scheduler) == Dealt{{0, 3}});
}

TEST_CASE("a rank holds work in reserve while there is plenty, and small jobs side by side") {
  JobScheduler plenty{2};
  for (auto& job : equal_jobs(100)) plenty.add(job);
  CHECK(deal_all(plenty).size() == 4);
  JobScheduler small{2};
  for (std::uint64_t index = 0; index < 8; ++index)
    small.add({.index = index, .share = 0.5, .for_worker = true});
  CHECK(deal_all(small).size() == 4);
  small.release(0, 0.25);
  CHECK(deal_all(small) == Dealt{{0, 4}});
}

TEST_CASE("a call that stops gives out only the jobs that others wait for") {
  JobScheduler scheduler{2};
  scheduler.add({.index = 0});
  scheduler.add({.index = 1, .cost = kUrgent});
  CHECK(scheduler.next(/*only_urgent=*/true).has_value());
  CHECK(!scheduler.next(/*only_urgent=*/true));
  CHECK(deal_all(scheduler) == Dealt{{0, 0}});
}

TEST_CASE("a job that takes a whole rank holds up no shared one") {
  JobScheduler scheduler{2};
  for (auto& job : equal_jobs(100)) scheduler.add(job);
  scheduler.add({.index = 100, .cost = 9, .share = 0.25, .for_worker = true});
  CHECK(deal_all(scheduler) == Dealt{{1, 100}, {0, 0}, {0, 1}});
  scheduler.finish(1);
  CHECK(deal_all(scheduler) == Dealt{{1, 2}, {1, 3}});
}

TEST_CASE("from 32 ranks on, rank 0 gets no job") {
  for (const int ranks : {31, 32}) {
    JobScheduler scheduler{ranks};
    for (auto& job : equal_jobs(40)) scheduler.add(job);
    CHECK(deal_all(scheduler).back().first == (ranks == 32 ? 1 : 0));
  }
}

TEST_CASE(
    "a job reads findings of many parcels in order, and one that stops early harms no other") {
  const test::TemporaryFolder folder;
  Journal journal{folder / "journal", {"identity"}, false};
  std::vector<Finding> findings;
  for (std::uint32_t seed = 0; seed < 100; ++seed)
    findings.push_back({.seed = seed, .input = Encoded(kParcelBytes / 20, seed)});
  auto jobs = equal_jobs(3);
  for (const auto& record : to_records(findings, /*compress=*/false)) {
    CHECK(record.bytes.size() < kParcelBytes);
    const auto place = journal.attach(record.bytes);
    for (auto& job : jobs) job.records.push_back(place);
  }
  journal.flush();
  WorkQueue queue{test::world(), {}, &journal};
  const auto read = queue.map<std::vector<Finding>>("", jobs, [](const Job& job, JobInput& input) {
    FindingStream stream{input};
    return job.index == 1 ? std::vector{stream.take()} : stream.take_all();
  });
  CHECK(read == std::vector<std::vector<Finding>>{findings, {findings.front()}, findings});
}

TEST_CASE("a later attempt takes each call's results from the journal") {
  const test::TemporaryFolder folder;
  std::size_t jobs_run = 0;
  const auto attempt = [&](std::size_t calls) {
    Journal journal{folder / "journal", {"identity"}, false};
    WorkQueue queue{test::world(), {}, &journal};
    for (std::size_t call = 1; call <= calls; ++call) {
      const auto results =
          queue.map<std::size_t>("", equal_jobs(2), [&](const Job& job, JobInput&) {
            ++jobs_run;
            return (10 * call) + job.index;
          });
      CHECK(results == std::vector<std::size_t>{10 * call, (10 * call) + 1});
    }
  };
  attempt(2);
  attempt(3);
  CHECK(jobs_run == 6);
}

}  // namespace dxrun
