#include "engine/trial.hpp"

#include "base/sha256.hpp"

namespace dxrun {

std::string Trial::seed_list() const {
  return Sha256{}.add(data->content_hash()).add(*seeds).hex().substr(0, 16);
}

}  // namespace dxrun
