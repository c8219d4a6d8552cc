#include "config/arms.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

struct Overlay {
  std::vector<std::string> name;
  std::vector<Entry> changes;  // by path
  std::optional<Value> vary;   // a named arm's own
};

bool within_any(const std::string& path, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes, [&](const auto& p) { return path_within(path, p); });
}

// Makes `a.b = 1` and `"a.b" = 1` the same thing. `keep_whole` stops the descent.
template <class KeepWhole>
void flatten(const Value& table, const std::string& prefix, KeepWhole keep_whole,
             std::vector<Entry>& out) {
  for (const auto& [key, value] : table.entries()) {
    const auto path = prefix + key;
    if (value.entries().empty() || keep_whole(path, value)) {
      out.push_back({path, value});
    } else {
      flatten(value, path + ".", keep_whole, out);
    }
  }
}

std::string brief(const Value& value) {
  if (const auto* text = value.as<std::string>()) return *text;
  const auto* name = value.find("name");
  if (name == nullptr) return to_inline_toml(value);
  std::vector<std::string> options;
  for (const auto& [key, option] : value.entries()) {
    if (key != "name") options.push_back(key + "=" + brief(option));
  }
  return brief(*name) + (options.empty() ? "" : "(" + join(options, ",") + ")");
}

std::vector<Overlay> named_arms(const Value& document, Problems& problems) {
  const auto* given = document.find("arms");
  if (given == nullptr) return {{}};
  const auto* list = given->as<Value::Array>();
  if (list == nullptr || !std::ranges::all_of(*list, &Value::is_table)) {
    problems.add(given->where.text() +
                 ": arms: must be a list of tables; write [[arms]] above each");
    return {{}};
  }
  if (list->size() > kMostArms) {
    problems.add("{}: arms: lists more than {} arms", given->where.text(), kMostArms);
    return {{}};
  }
  // A table that names another plug-in replaces the shared one, whose options would not fit it.
  const auto names_another = [&](const std::string& path, const Value& table) {
    const auto* ours = table.find("name");
    const auto* shared = document.find_path(path + ".name");
    return ours != nullptr && (shared == nullptr || !same_value(*ours, *shared));
  };
  std::vector<Overlay> arms;
  std::set<std::string> taken;
  for (auto entry : *list) {
    const auto* name = entry.find("name");
    auto& arm = arms.emplace_back(Overlay{{fmt::format("arm{}", arms.size())}});
    if (name != nullptr && name->as<std::string>() != nullptr) {
      arm.name = {*name->as<std::string>()};
    } else if (name != nullptr) {
      problems.add(name->where.text() + ": arms.name: must be text in quotes");
    }
    if (!taken.insert(arm.name.front()).second) {
      problems.add("{}: arms.name = \"{}\": another arm has that name", entry.where.text(),
                   arm.name.front());
    }
    if (const auto* vary = entry.find("vary")) arm.vary = *vary;
    entry.erase("vary");
    entry.erase("name");
    flatten(entry, "", names_another, arm.changes);
  }
  if (arms.empty()) arms.emplace_back();
  return arms;
}

std::vector<Entry> vary_axes(const Value* vary_table, const std::vector<Entry>& settings,
                             Problems& problems) {
  std::vector<Entry> axes;
  const auto never = [](const auto&...) { return false; };
  const auto replace = [&](const Value& vary) {
    axes.clear();
    flatten(vary, "", never, axes);
    if (!vary.is_table()) problems.add(vary.where.text() + ": vary: must be a table");
  };
  if (vary_table != nullptr) replace(*vary_table);
  for (const auto& [key, value] : settings) {
    const bool adds_axis = key.starts_with("vary.");
    const auto path = adds_axis ? key.substr(5) : key;
    if (key == "vary") replace(value);
    std::erase_if(axes, [&](const Entry& axis) { return path_within(axis.key, path); });
    if (adds_axis) axes.push_back({path, value});
  }
  std::erase_if(axes, [&](const Entry& axis) {
    const auto* values = axis.value.as<Value::Array>();
    const auto refuse = [&](const std::string& reason) {
      problems.add("{}: vary.\"{}\": {}", axis.value.where.text(), axis.key, reason);
      return true;
    };
    const auto repeats = [&](const Value& a) {
      return std::ranges::count_if(*values, [&](const Value& b) { return same_value(a, b); }) > 1;
    };
    if (values != nullptr && values->size() > kMostVaried)
      return refuse(fmt::format("lists more than {} values", kMostVaried));
    if (values == nullptr || values->empty() || std::ranges::any_of(*values, repeats))
      return refuse("must be a list of one or more different values");
    return false;
  });
  return axes;
}

std::vector<Overlay> cross(std::vector<Overlay> arms, const std::vector<Entry>& axes,
                           Problems& problems) {
  const auto last_key = [](const Entry& axis) { return split(axis.key, '.').back(); };
  for (auto count = arms.size(); const auto& axis : axes) {
    count *= axis.value.as<Value::Array>()->size();
    if (count > kMostArms) {
      problems.add("{}: vary: makes more than {} arms", axis.value.where.text(), kMostArms);
      return {{}};
    }
  }
  for (const auto& axis : axes) {
    const auto& values = *axis.value.as<Value::Array>();
    const bool unique = std::ranges::count(axes, last_key(axis), last_key) == 1;
    const auto label = unique && last_key(axis) != "name" ? last_key(axis) : axis.key;
    std::vector<Overlay> crossed;
    for (const auto& arm : arms) {
      for (const auto& change : arm.changes) {
        if (!path_within(change.key, axis.key)) continue;
        problems.add("{}: {}: is set by an arm and by [vary]; keep one of them",
                     change.value.where.text(), change.key);
      }
      for (const auto& value : values) {
        auto& next = crossed.emplace_back(arm);
        next.name.push_back(label + "=" + brief(value));
        next.changes.push_back({axis.key, value});
      }
    }
    arms = std::move(crossed);
  }
  return arms;
}

// An axis from the command line is among `shared`, and takes the place of an arm's own.
std::vector<Overlay> cross_own_axes(const std::vector<Overlay>& named,
                                    const std::vector<Entry>& shared,
                                    const std::vector<Entry>& settings, Problems& problems) {
  std::vector<Overlay> arms;
  for (const auto& arm : named) {
    auto axes = arm.vary ? vary_axes(&*arm.vary, settings, problems) : std::vector<Entry>{};
    std::erase_if(axes, [&](const Entry& own) {
      return std::ranges::any_of(shared, [&](const Entry& axis) {
        return axis.key == own.key && same_value(axis.value, own.value);
      });
    });
    std::ranges::move(cross({arm}, axes, problems), std::back_inserter(arms));
    if (arm.vary && arms.size() > kMostArms) {
      problems.add("{}: vary: makes more than {} arms", arm.vary->where.text(), kMostArms);
      return {{}};
    }
  }
  return arms;
}

// Takes out of `shared` what differs between the arms, and records its path.
void remove_differences(Value& shared, const std::string& within, Grid& grid) {
  std::vector<std::string> keys;
  for (const auto& arm : grid.arms) {
    const auto* table = within.empty() ? &arm.document : arm.document.find_path(within);
    for (const auto& entry : table->entries()) {
      if (!contains(keys, entry.key)) keys.push_back(entry.key);
    }
  }
  for (const auto& key : keys) {
    const auto path = within.empty() ? key : within + "." + key;
    auto* ours = shared.find(key);
    const auto all_arms = [&](auto test) {
      return ours != nullptr && std::ranges::all_of(grid.arms, [&](const ArmDocument& arm) {
               const auto* theirs = arm.document.find_path(path);
               return theirs != nullptr && test(*theirs);
             });
    };
    if (within_any(path, grid.varied)) {
      shared.erase(key);
    } else if (all_arms([](const Value& theirs) { return theirs.is_table(); })) {
      remove_differences(*ours, path, grid);
    } else if (!all_arms([&](const Value& theirs) { return same_value(theirs, *ours); })) {
      shared.erase(key);
      grid.varied.push_back(path);
    }
  }
}

}  // namespace

Grid expand_arms(Value document, const std::vector<Entry>& settings,
                 const std::vector<std::string>& shared, Problems& problems) {
  std::vector<Entry> pins;
  for (const auto& setting : settings) {
    if (path_within(setting.key, "vary")) continue;
    if (path_within(setting.key, "arms") || within_any(setting.key, shared)) {
      problems.attempt([&] { document.put_path(setting.key, setting.value); });
    } else {
      pins.push_back(setting);
    }
  }
  const auto pinned = to_vector(pins, &Entry::key);
  auto axes = vary_axes(document.find("vary"), settings, problems);
  const auto overlays = cross(
      cross_own_axes(named_arms(document, problems), axes, settings, problems), axes, problems);
  document.erase("vary");
  document.erase("arms");

  const auto is_axis = [&](const std::string& path) { return contains(axes, path, &Entry::key); };
  Grid grid;
  for (const auto& overlay : overlays) {
    auto& arm = grid.arms.emplace_back(
        ArmDocument{overlay.name.empty() ? "default" : join(overlay.name, " "), document});
    for (const auto& [path, value] : overlay.changes) {
      if (within_any(path, shared)) {
        problems.add("{}: {}: is shared by all arms and cannot vary", value.where.text(), path);
        continue;
      }
      problems.attempt([&] { arm.document.put_path(path, value); });
      const bool fixed = within_any(path, pinned) && !is_axis(path);
      if (!fixed && !contains(grid.varied, path)) grid.varied.push_back(path);
    }
    for (const auto& pin : pins) {
      problems.attempt([&] {
        arm.document.put_path(pin.key, pin.value);
        // A pin removes the axes within it, so those that are left were given after it.
        for (const auto& [path, value] : overlay.changes) {
          if (is_axis(path) && path_within(path, pin.key)) arm.document.put_path(path, value);
        }
      });
    }
  }
  return grid;
}

Value fold_arms(Grid& grid) {
  Value folded = grid.arms.front().document;
  remove_differences(folded, "", grid);
  std::ranges::sort(grid.varied);
  if (grid.arms.size() == 1 && grid.varied.empty() && grid.arms.front().name == "default") {
    return folded;
  }
  Value::Array arms;
  for (const auto& arm : grid.arms) {
    auto& entry = arms.emplace_back();
    entry.put("name", Value{arm.name});
    for (const auto& path : grid.varied) {
      if (const auto* value = arm.document.find_path(path)) entry.put(path, *value);
    }
  }
  folded.put("arms", Value{arms});
  return folded;
}

}  // namespace dxrun
