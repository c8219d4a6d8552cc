// The tables /encodings and /levels, which say what a table's stored floats stand for.
#pragma once

#include "input/feature.hpp"

namespace dxrun {

// It has a row only for a feature whose floats do not say it all.
Table encodings_table(std::span<const Feature> features);
Table levels_table(std::span<const Feature> features);

// The reverse of both. It throws an InputError where they are damaged.
void restore_encodings(const Table& encodings, const Table& levels, std::span<Feature> features);

}  // namespace dxrun
