// The conditions for Options::mark_idle().
#pragma once

#include <string_view>
#include <vector>

namespace dxrun {

using Conditions = std::vector<std::string_view>;

// experiment/idle_options.cpp says when these hold.
inline constexpr std::string_view kWithoutGuide = "without a guide";
inline constexpr std::string_view kWithGuide = "with a guide";
inline constexpr std::string_view kWithUnitGoals = "where the guide's goals have length 1 anyway";
inline constexpr std::string_view kWithOneModel = "where the domain has one model";
inline constexpr std::string_view kWithoutGradients = "where the generator follows no gradient";
inline constexpr std::string_view kWithoutChanges = "where the generator is \"none\"";
inline constexpr std::string_view kWithStudyWeights = "where study.weights sets the weight";

// A generator or a constraint says when these hold.
inline constexpr std::string_view kWithOwnSteps = "where the generator makes its own steps";
inline constexpr std::string_view kWithEdits = "where each step edits a word";
inline constexpr std::string_view kWithSignSteps = "where the generator steps by signs anyway";
inline constexpr std::string_view kWithSignsOnly = "where the constraint heeds only signs";

}  // namespace dxrun
