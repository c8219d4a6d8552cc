#pragma once

#include "study/replication/claims.hpp"
#include "study/training/retraining.hpp"

namespace dxrun {

// Collective. Does training on one arm's findings repair those of the others? It searches the fresh
// seeds by every arm, before and after training, and adds Yan et al.'s claims.
Table transfer_table(StudyContext& context, std::span<const RetrainStart> starts, Claims& claims);

}  // namespace dxrun
