#pragma once

#include "app/render.hpp"

namespace dxrun {

// A booktabs float for each grid, or several where one would not fit a page of a two-column paper.
// They are labelled tab:NAME, tab:NAME-2 and so on.
std::string as_latex(std::span<const CellGrid> grids, const std::string& name,
                     const std::vector<std::string>& notes);

}  // namespace dxrun
