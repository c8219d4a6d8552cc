#include "app/provenance.hpp"

#include <fmt/chrono.h>

#include "backend/lanes/lanes.hpp"
#include "base/build.hpp"
#include "base/machine.hpp"
#include "store/result_reader.hpp"

namespace dxrun {

Row provenance(const Communicator& world, const Arguments& arguments, const Setup& setup) {
  const auto& note = setup.experiment.domain->stand_ins.note;
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return {{"name", setup.experiment.name},
          {"identity", setup.identity.hex()},
          {"stand_in", note.empty() ? 0 : 1},
          {"stand_in_note", note},
          {"backend", setup.backend->name()},
          {"backend_identity", setup.backend->identity()},
          {"device", setup.backend->device()},
          {"simd", setup.backend->instruction_set()},
          {"ranks", world.size()},
          {"version", std::string{build().version}},
          {"commit", std::string{build().commit}},
          {"build", std::string{build().source_hash}},
          {"libraries", fmt::format("{}; {}; LibTorch {}; {}; compiler {}",
                                    Communicator::library_version(), hdf5_version(),
                                    build().torch_version, lanes::library_version(), __VERSION__)},
          {"cpu", cpu_name()},
          {"finished", fmt::format("{:%FT%TZ}", now)},
          {"command_line", arguments.command_line}};
}

}  // namespace dxrun
