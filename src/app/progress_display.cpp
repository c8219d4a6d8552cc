#include "app/progress_display.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "base/files.hpp"
#include "base/text.hpp"

namespace dxrun {

bool stderr_is_terminal() {
  if (environment_variable("TERM").value_or("dumb") == "dumb") return false;
  if (isatty(STDERR_FILENO) != 0) return true;
  // A rank's standard error is a pipe to mpirun, its parent, whose own tells where it leads.
  std::error_code ignored;
  const fs::path parent = fmt::format("/proc/{}", getppid());
  const auto program = fs::read_symlink(parent / "exe", ignored).filename().string();
  const auto target = fs::read_symlink(parent / "fd/2", ignored).string();
  const bool launcher = program == "prte" || program == "prterun" || program == "orterun";
  return launcher && (target.starts_with("/dev/pts/") || target.starts_with("/dev/tty"));
}

std::string ProgressDisplay::describe(const Progress& progress) const {
  const double seconds = running_.seconds();
  const auto done = static_cast<double>(progress.done - start_.done);
  auto text = fmt::format("{}/{} {}", progress.done, progress.total, progress.unit);
  if (progress.steps > 0) text += fmt::format(", {} found", progress.found);
  if (done == 0) return text;
  if (progress.steps > 0)
    text += fmt::format(", {:.0f} steps/s",
                        static_cast<double>(progress.steps - start_.steps) / seconds);
  if (progress.done == progress.total) return text + ", took " + format_duration(seconds);
  const double left = static_cast<double>(progress.total - progress.done) * seconds / done;
  return text + ", " + format_duration(left) + " left";
}

void ProgressDisplay::operator()(const Progress& progress) {
  constexpr std::size_t kWidth = 12;
  const bool last = progress.done == progress.total;
  if (progress.done == 0 || progress.replayed) {
    start_ = progress;
    running_ = {};
  }
  if (progress.done > 0 && !last && since_shown_.seconds() < (terminal_ ? 0.1 : 10)) return;
  since_shown_ = {};
  if (!terminal_) {
    fmt::print(stderr, "{}: {}\n", progress.activity, describe(progress));
    return;
  }
  const auto filled = last ? kWidth : kWidth * progress.done / progress.total;
  // Wrapping is off while the line is drawn, or a narrow terminal would scroll at each redraw.
  fmt::print(stderr, "\r\x1b[?7l{} [{:<{}}] {}\x1b[K\x1b[?7h{}", progress.activity,
             std::string(filled, '#'), kWidth, describe(progress), last ? "\n" : "");
}

}  // namespace dxrun
