// Writes /findings and /seeds. All ranks compress their inputs, and rank 0 puts the pieces in
// order.
#include <map>
#include <set>

#include "base/ranges.hpp"
#include "engine/recording/recording.hpp"

namespace dxrun {
namespace {

// A finding's, in the data of that trial.
struct SeedPlace {
  std::uint64_t trial;
  std::uint64_t row;
};

// A job for each `each` of the findings. Its argument is how many of its first record's come
// before.
std::vector<Job> block_jobs(const Engine& engine, std::size_t each) {
  std::vector<Job> jobs;
  std::size_t first = 0;  // of the record
  for (const auto& result : engine.results()) {
    for (const auto& [place, rows] : engine.log()[result.index].findings) {
      for (auto job = first / each; job * each < first + rows; ++job) {
        if (job == jobs.size())
          jobs.push_back({.index = job, .argument = pack((job * each) - first)});
        jobs[job].records.push_back(place);
      }
      first += rows;
    }
  }
  return jobs;
}

// Returns the seeds that gave findings, on rank 0.
std::vector<SeedPlace> write_findings(ResultWriter* writer, WorkQueue& queue, const Engine& engine,
                                      const InputSpace& space, bool with_inputs) {
  constexpr std::size_t kChunksPerJob = 4;
  const auto results = engine.results();
  std::vector<std::size_t> ends;  // of each trial's rows
  std::size_t rows = 0;
  std::size_t models = 1;
  OutputSpec output{OutputKind::kUnknown, 1};
  for (const auto& result : results) {
    ends.push_back(rows += result.tally.findings());
    models = std::max(models, result.trial.models.size());
    output = result.trial.models.front()->graph.output();
  }
  const auto chunk = rows_per_chunk(space, rows);
  const auto each = chunk * kChunksPerJob;

  const auto compress = [&](const Job& job, JobInput& input) {
    FindingStream findings{input};
    for (auto before = unpack<std::size_t>(job.argument); before > 0; --before) findings.next();
    std::vector<Finding> own(std::min(each, rows - (job.index * each)));
    for (auto& finding : own) finding = findings.take();
    auto block = FindingBlock::of(own, models * output.answer_size());
    if (with_inputs)
      block.inputs =
          make_chunks(space, chunk, own.size(), [&](std::size_t i) { return own[i].input; });
    return block;
  };
  std::vector<SeedPlace> seeds;
  std::map<const Dataset*, std::vector<std::int64_t>> seed_rows;
  const auto write = [&](std::size_t job, FindingBlock block) {
    for (auto row = job * each; const std::size_t seed : block.seed) {
      const std::size_t trial = std::ranges::upper_bound(ends, row++) - ends.begin();
      const auto& data = *results[trial].trial.data;
      auto& known = seed_rows.try_emplace(&data, data.size(), -1).first->second.at(seed);
      if (known < 0) known = std::ssize(seeds), seeds.push_back({trial, seed});
      block.trial.push_back(trial);
      block.seed_row.push_back(known);
    }
    writer->add_findings(block);
  };
  if (writer != nullptr) writer->begin_findings(rows, models, output, space, with_inputs);
  queue.for_each<FindingBlock>("compressing", block_jobs(engine, each), compress, write);
  return seeds;
}

void write_seeds(ResultWriter* writer, WorkQueue& queue, std::span<const TrialResult> results,
                 const InputSpace& space, std::span<const SeedPlace> seeds) {
  const auto data_of = [&](SeedPlace seed) { return results[seed.trial].trial.data.get(); };
  const auto truth_of = [&](SeedPlace seed) { return data_of(seed)->value(seed.row); };
  const auto name_of = [&](SeedPlace seed) { return data_of(seed)->name(seed.row); };
  if (writer != nullptr)
    writer->begin_seeds(to_vector(seeds, truth_of), to_vector(seeds, name_of), space);
  const auto chunk = rows_per_chunk(space, seeds.size());
  queue.for_each<std::vector<InputChunk>>(
      "compressing", equal_jobs((seeds.size() + chunk - 1) / chunk),
      [&](const Job& job, JobInput& /*input*/) {
        const auto first = job.index * chunk;
        return make_chunks(space, chunk, std::min(chunk, seeds.size() - first), [&](std::size_t i) {
          return data_of(seeds[first + i])->encoded(seeds[first + i].row);
        });
      },
      [&](std::size_t /*job*/, const std::vector<InputChunk>& chunks) {
        writer->add_seeds(chunks);
      });
}

// The levels of a plain number are cells of the data, such as times or identifiers. So a result
// gets only those that its findings, twins and seeds hold. It is valid on rank 0.
InputSpace with_stored_levels(InputSpace space, WorkQueue& queue, const Engine& engine,
                              std::span<const SeedPlace> seeds, bool with_inputs) {
  constexpr std::size_t kFindingsPerJob = 4096;
  const auto lists_cells = [](const Feature& one) { return one.level_list && !one.is_category(); };
  if (!space.features || std::ranges::none_of(*space.features, lists_cells)) return space;
  auto features = *space.features;
  const auto columns = [&] {
    auto all = indices_below<std::uint32_t>(features.size());
    std::erase_if(all, [&](std::uint32_t i) { return !lists_cells(features[i]); });
    return all;
  }();
  using Cells = std::vector<Twin::Change>;
  const auto cells_of = [&](const Encoded& input) {
    const auto row = space.decode(input);
    return to_vector(columns, [&](std::uint32_t i) { return Twin::Change{i, row[i]}; });
  };
  std::set<std::pair<std::uint32_t, float>> stored;
  const auto keep = [&](std::size_t /*job*/, const Cells& cells) {
    for (const auto& [feature, held] : cells) stored.emplace(feature, held);
  };
  for (const auto [trial, row] : seeds)
    keep(0, cells_of(engine.results()[trial].trial.data->encoded(row)));
  queue.for_each<Cells>(
      "compressing", with_inputs ? block_jobs(engine, kFindingsPerJob) : std::vector<Job>{},
      [&](const Job& /*job*/, JobInput& input) {
        Cells cells;
        FindingStream findings{input};
        while (const auto* finding = findings.next()) {
          std::ranges::copy(cells_of(finding->input), std::back_inserter(cells));
          std::ranges::copy(finding->twin.changes, std::back_inserter(cells));
        }
        return cells;
      },
      keep);
  for (const auto i : columns) {
    auto levels = *features[i].level_list;
    std::erase_if(levels, [&](const Level& one) { return !stored.contains({i, one.held}); });
    features[i].level_list = std::make_shared<const std::vector<Level>>(std::move(levels));
  }
  space.features = std::make_shared<const std::vector<Feature>>(std::move(features));
  return space;
}

}  // namespace

void record_findings(ResultWriter* writer, WorkQueue& queue, const Engine& engine,
                     const InputSpace& space, bool with_inputs) {
  queue.world().timings().end_phase("writing tables");
  auto seeds = write_findings(writer, queue, engine, space, with_inputs);
  if (!with_inputs) seeds.clear();
  write_seeds(writer, queue, engine.results(), space, queue.from_root([&] { return seeds; }));
  const auto stored = with_stored_levels(space, queue, engine, seeds, with_inputs);
  if (writer != nullptr) writer->space(stored);
  queue.world().timings().end_phase("writing findings");
}

}  // namespace dxrun
