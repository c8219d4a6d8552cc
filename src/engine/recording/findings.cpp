// Writes /findings and /seeds. All ranks compress their inputs, and rank 0 puts the pieces in
// order.

#include <map>

#include "base/bytes.hpp"
#include "engine/engine.hpp"
#include "engine/jobs.hpp"

namespace dxrun {
namespace {

constexpr std::size_t kChunksPerJob = 4;
constexpr std::size_t kBlocksPerWave = 4;

// A finding's, in the data of that trial.
struct SeedPlace {
  std::uint64_t trial;
  std::uint64_t row;
};

// Collective. Rank 0 takes the blocks in order, and alone needs to know their number.
void in_blocks(const Communicator& world, std::size_t count, const JobQueue::Input& input,
               const std::function<FindingBlock(std::size_t, const Bytes&)>& work,
               const std::function<void(std::size_t, FindingBlock)>& take) {
  JobQueue{world, "compressing", JobQueue::alike(count), kBlocksPerWave}.run_in_order(
      input,
      [&](std::size_t job, const Bytes& bytes) { return pack(std::vector{work(job, bytes)}); },
      [&](std::size_t job, const Bytes& bytes) {
        take(job, std::move(unpack<FindingBlock>(bytes).front()));
      });
}

}  // namespace

void Engine::record_findings(ResultWriter* writer, const InputSpace& space, bool with_inputs) {
  world_.timings().end_phase("writing tables");
  std::vector<std::size_t> ends;  // of each trial's rows
  std::size_t rows = 0;
  std::size_t outputs = 1;
  std::map<std::size_t, std::uint64_t> records;  // the journal's, by their first row
  for (const auto& result : results_) {
    for (auto first = rows; const auto& record : trial_log_[result.index].findings)
      records[std::exchange(first, first + record.rows)] = record.place;
    ends.push_back(rows += result.tally.findings());
    outputs = std::max(outputs, result.trial.models.size());
  }
  const auto chunk = rows_per_chunk(space, rows);
  const auto each = chunk * kChunksPerJob;

  std::vector<SeedPlace> seeds;
  std::map<const Dataset*, std::vector<std::int64_t>> seed_rows;
  const auto seed_row = [&](std::size_t trial, std::size_t row) {
    const auto& data = *results_[trial].trial.data;
    auto& known = seed_rows.try_emplace(&data, data.size(), -1).first->second.at(row);
    if (known < 0) known = std::ssize(seeds), seeds.push_back({trial, row});
    return known;
  };

  if (writer != nullptr) writer->begin_findings(rows, outputs, space, with_inputs);
  in_blocks(
      world_, (rows + each - 1) / each,
      [&](std::size_t job) {
        auto record = std::prev(records.upper_bound(job * each));
        auto parcel = to_bytes(std::vector{(job * each) - record->first});
        for (; record != records.end() && record->first < (job + 1) * each; ++record)
          trial_log_.add_record(record->second, parcel);
        return parcel;
      },
      [&](std::size_t job, std::string_view parcel) {
        const auto skipped = from_bytes<std::size_t>(Bytes{parcel.substr(0, sizeof(std::size_t))});
        const auto all = unpack_parcel<Finding>(parcel.substr(sizeof(std::size_t)));
        const auto own = std::span{all}.subspan(skipped.at(0), std::min(each, rows - (job * each)));
        auto block = FindingBlock::of(own, outputs);
        if (with_inputs)
          block.inputs =
              make_chunks(space, chunk, own.size(), [&](std::size_t i) { return own[i].input; });
        return block;
      },
      [&](std::size_t job, FindingBlock block) {
        for (auto row = job * each; const auto seed : block.seed) {
          block.trial.push_back(std::ranges::upper_bound(ends, row++) - ends.begin());
          block.seed_row.push_back(seed_row(block.trial.back(), seed));
        }
        writer->add_findings(block);
      });

  seeds = from_bytes<SeedPlace>(world_.broadcast(with_inputs ? to_bytes(seeds) : ""));
  const auto data_of = [&](std::size_t i) { return results_[seeds[i].trial].trial.data.get(); };
  if (writer != nullptr) {
    std::vector<Dataset::Truth> truths;
    std::vector<std::string> names;
    for (std::size_t i = 0; i < seeds.size(); ++i) {
      truths.push_back(data_of(i)->value(seeds[i].row));
      names.push_back(data_of(i)->name(seeds[i].row));
    }
    writer->begin_seeds(truths, names, space);
  }
  const auto seed_chunk = rows_per_chunk(space, seeds.size());
  in_blocks(
      world_, (seeds.size() + seed_chunk - 1) / seed_chunk, {},
      [&](std::size_t job, const Bytes& /*nothing*/) {
        const auto first = job * seed_chunk;
        return FindingBlock{
            .inputs = make_chunks(
                space, seed_chunk, std::min(seed_chunk, seeds.size() - first),
                [&](std::size_t i) { return data_of(first + i)->encoded(seeds[first + i].row); })};
      },
      [&](std::size_t /*job*/, const FindingBlock& block) { writer->add_seeds(block.inputs); });
  world_.timings().end_phase("writing findings");
}

}  // namespace dxrun
