#include "app/latex.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "base/ranges.hpp"
#include "base/text.hpp"
#include "config/encoding.hpp"

namespace dxrun {
namespace {

// Widths are in letters of \footnotesize, of which a column of 3.3 inches holds about 60.
constexpr std::size_t kColumnWidth = 60;
constexpr std::size_t kPageWidth = 128;
constexpr std::size_t kWidestText = 30;  // longer ones are wrapped
constexpr std::size_t kGapWidth = 2;
constexpr std::size_t kLinesPerFloat = 45;

using Columns = std::vector<std::size_t>;

std::string latex_escaped(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    if (std::string_view{"&%$#_{}"}.find(letter) != std::string_view::npos) {
      out += {'\\', letter};
    } else if (std::string_view{"\\^~<>|\"`"}.find(letter) != std::string_view::npos) {
      out += fmt::format("\\texttt{{\\symbol{{{}}}}}", static_cast<int>(letter));
    } else if (letter == '[' || letter == '*') {  // the \\ before them would take them as options
      out += {'{', letter, '}'};
    } else {
      out += letter == '\n' ? ' ' : letter;
    }
  }
  return out;
}

// A hyphen that starts a number is a minus sign, and one behind a digit marks a range.
std::string with_dashes(std::string text) {
  for (auto i = text.size(); i-- > 0;) {
    if (text[i] != '-') continue;
    if (i == 0 || text[i - 1] == ' ' || text[i - 1] == '(') {
      text.replace(i, 1, "$-$");
    } else if (std::isdigit(static_cast<unsigned char>(text[i - 1])) != 0) {
      text.insert(i, "-");
    }
  }
  return text;
}

class LatexGrid {
 public:
  explicit LatexGrid(const CellGrid& grid) : grid_{grid}, longest_(grid.numeric.size()) {
    for (const auto& line : grid.lines) {
      for (std::size_t i = 0; i < line.size(); ++i)
        longest_[i] = std::max(longest_[i], line[i].size());
    }
  }

  std::size_t width(const Columns& columns) const {
    std::size_t sum = 0;
    for (const auto i : columns) sum += (wraps(i) ? kWidestText : longest_[i]) + kGapWidth;
    return sum;
  }

  // Those that tell the rows apart start each group.
  std::vector<Columns> groups() const {
    Columns keys;
    const auto are_enough = [&] {
      std::set<std::vector<std::string>> seen;
      for (const auto& line : grid_.lines)
        seen.insert(to_vector(keys, [&](std::size_t i) { return line[i]; }));
      return seen.size() == grid_.lines.size();
    };
    while (keys.size() < longest_.size() && !are_enough() && width(keys) < kPageWidth / 2)
      keys.push_back(keys.size());
    std::vector<Columns> groups(1, keys);
    for (auto i = keys.size(); i < longest_.size(); ++i) {
      if (groups.back().size() > keys.size() && width(groups.back()) + width({i}) > kPageWidth)
        groups.push_back(keys);
      groups.back().push_back(i);
    }
    return groups;
  }

  // The lines of print that one of its lines takes, or a few more.
  std::size_t height(std::size_t line, const Columns& columns) const {
    std::size_t most = 1;
    for (const auto i : columns)
      most = std::max(most, wraps(i) ? 1 + (grid_.lines[line][i].size() / kWidestText) : 1);
    return most;
  }

  std::string tabular(const Columns& columns, std::size_t first, std::size_t end) const {
    std::string out =
        "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n\\begin{tabular}"
        "{";
    for (const auto i : columns)
      out += wraps(i) ? fmt::format("p{{{}em}}", kWidestText / 2) : (grid_.numeric[i] ? "r" : "l");
    out += "}\n\\toprule\n" + text_of(0, columns) + "\\midrule\n";
    for (auto line = first; line < end; ++line) out += text_of(line, columns);
    return out + "\\bottomrule\n\\end{tabular}}\n";
  }

 private:
  bool wraps(std::size_t column) const {
    return !grid_.numeric[column] && longest_[column] > kWidestText;
  }

  std::string text_of(std::size_t line, const Columns& columns) const {
    const auto cell = [&](std::size_t i) {
      auto text = latex_escaped(grid_.lines[line][i]);
      if (line > 0 && grid_.numeric[i]) text = with_dashes(text);
      if (grid_.bold.contains({line, i})) text = "\\textbf{\\boldmath " + text + "}";
      return wraps(i) ? R"(\rightskip=0pt plus 1fil\relax )" + text : text;
    };
    return join(to_vector(columns, cell), " & ") + " \\\\\n";
  }

  const CellGrid& grid_;
  std::vector<std::size_t> longest_;
};

// Each holds as many rows as fit, with all groups of their columns one below the other.
std::vector<std::string> float_bodies(const LatexGrid& grid, std::size_t lines) {
  constexpr std::size_t kHeadLines = 3;
  const auto groups = grid.groups();
  std::vector<std::string> bodies;
  for (std::size_t first = 1, end = 1; bodies.empty() || end < lines; first = end) {
    for (auto used = kHeadLines * groups.size();
         end < lines && (used < kLinesPerFloat || end == first); ++end) {
      for (const auto& group : groups) used += grid.height(end, group);
    }
    const auto part = [&](const Columns& group) { return grid.tabular(group, first, end); };
    bodies.push_back(join(to_vector(groups, part), "\\par\\medskip\n"));
  }
  return bodies;
}

}  // namespace

std::string as_latex(std::span<const CellGrid> grids, const std::string& name,
                     const std::vector<std::string>& notes) {
  auto label = "tab:" + name;
  std::replace_if(
      label.begin() + 4, label.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  std::string out = "% Needs the packages booktabs and graphicx.\n";
  std::size_t count = 0;
  for (const auto& grid : grids) {
    const LatexGrid layout{grid};
    const std::string kind =
        layout.width(indices_below(grid.numeric.size())) > kColumnWidth ? "table*" : "table";
    const auto bodies = float_bodies(layout, grid.lines.size());
    for (const auto& body : bodies) {
      ++count;
      out += fmt::format("\\begin{{{}}}\n\\centering\n\\caption{{{}{}}}\n\\label{{{}{}}}\n", kind,
                         latex_escaped(grid.title), &body == bodies.data() ? "" : ", continued",
                         label, count == 1 ? "" : fmt::format("-{}", count));
      out += "\\footnotesize\\setlength{\\tabcolsep}{4pt}\n" + body;
      if (!notes.empty() && &body == &bodies.back())
        out += R"(\par\smallskip{\raggedright )" + latex_escaped(join(notes, " ")) + "\\par}\n";
      out += "\\end{" + kind + "}\n";
    }
  }
  if (std::ranges::all_of(out, is_ascii)) return out;
  return "% Letters beyond Latin need lualatex or xelatex, and a font that has them.\n" + out;
}

}  // namespace dxrun
