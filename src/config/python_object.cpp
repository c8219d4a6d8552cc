// A message is the number of its parts, their sizes, and the parts. Those of a call are some
// objects' numbers, the method's name and its arguments. The numbers are those of the target, of
// the result if that is to be kept, and of all that are no longer needed. Those of an answer are an
// error's text, which is usually empty, and the results.
#include "config/python_object.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <utility>

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/build.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/ranges.hpp"

namespace dxrun {
namespace {

constexpr int kWorkersSocket = 3;

// In the order of packaging/dxreport.in.
std::string chosen_python() {
  if (const auto given = environment_variable("DXRUN_PYTHON"); given && !given->empty())
    return *given;
  if (const auto beside = program_prefix() / "bin/python3"; is_present(beside)) return beside;
  return !is_wheel() && is_present(build().python) ? std::string{build().python} : "python3";
}

fs::path worker_script() {
  const fs::path script{"python/dxrun/worker/start.py"};
  const auto installed = program_prefix() / "share/dxrun" / script;
  return is_present(installed) ? installed : build().source_folder / script;
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

pid_t spawn_worker(const std::string& python, int socket) {
  // A rank has one core, and sets must have the same order on all ranks.
  std::vector<std::string> variables{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1",
                                     "OPENBLAS_NUM_THREADS=1", "PYTHONHASHSEED=0"};
  const auto own = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text{*entry};
    const auto replaces = [&](const std::string& one) {
      return text.starts_with(one.substr(0, one.size() - 1));
    };
    if (std::ranges::none_of(own, replaces)) variables.emplace_back(text);
  }
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);  // that is for tables
  posix_spawn_file_actions_adddup2(&files, socket, kWorkersSocket);
  // These reach a whole group of processes, and are the rank's to act on.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  sigaddset(&blocked, SIGUSR1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  std::vector<std::string> words{python, "-B", "-P", "-u", worker_script()};
  pid_t process = 0;
  errno = posix_spawnp(&process, python.c_str(), &files, &attributes, pointers_to(words).data(),
                       pointers_to(variables).data());
  const auto failure = errno != 0 ? last_system_error() : "";
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (failure.empty()) return process;
  throw InputError{"cannot start {}: {}; set DXRUN_PYTHON to your Python", python, failure};
}

// It is never destroyed, since objects may outlive other statics.
std::vector<std::uint64_t>& released_objects() {
  static auto* const kNumbers = new std::vector<std::uint64_t>;  // NOLINT(*-owning-memory)
  return *kNumbers;
}

class WorkerProcess {
 public:
  WorkerProcess() {
    constexpr std::size_t kBufferBytes = 1 << 16;
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      throw std::runtime_error{"cannot make a socket for Python: " + last_system_error()};
    socket_.reset(fdopen(ends[0], "r"));
    buffer_.resize(kBufferBytes);
    std::setvbuf(socket_.get(), buffer_.data(), _IOFBF, buffer_.size());
    const Stream theirs{fdopen(ends[1], "r"), std::fclose};
    process_ = spawn_worker(python_, ends[1]);
    clock_getcpuclockid(process_, &Stopwatch::worker_clock.emplace());
  }

  WorkerProcess(const WorkerProcess&) = delete;
  WorkerProcess& operator=(const WorkerProcess&) = delete;
  ~WorkerProcess() { end(); }

  std::vector<Bytes> call(std::uint64_t target, std::uint64_t made, std::string_view method,
                          std::span<const std::string_view> arguments) {
    if (!socket_) throw InputError{last_words_};
    std::vector numbers{target, made};
    std::ranges::copy(std::exchange(released_objects(), {}), std::back_inserter(numbers));
    std::vector parts{view_of<std::uint64_t>(numbers), method};
    parts.insert(parts.end(), arguments.begin(), arguments.end());
    std::vector<std::uint64_t> sizes{parts.size()};
    for (const auto part : parts) sizes.push_back(part.size());
    auto message = to_bytes(sizes);
    for (const auto part : parts) message += part;
    write(message);

    const auto count = from_bytes<std::uint64_t>(read(sizeof(std::uint64_t))).front();
    std::vector<Bytes> answer;
    for (const auto size : from_bytes<std::uint64_t>(read(count * sizeof(std::uint64_t))))
      answer.push_back(read(size));
    if (!answer.at(0).empty()) throw InputError{answer.front()};
    answer.erase(answer.begin());
    return answer;
  }

  std::uint64_t next_number() { return ++objects_; }
  // Returns its status.
  int end() {
    int status = 0;
    if (!socket_) return status;
    socket_.reset();
    waitpid(process_, &status, 0);
    return status;
  }

 private:
  using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  void write(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto sent = send(fileno(socket_.get()), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) fail();
      bytes.remove_prefix(std::max<ssize_t>(sent, 0));
    }
  }

  Bytes read(std::size_t size) {
    Bytes bytes(size, '\0');
    if (std::fread(bytes.data(), 1, size, socket_.get()) != size) fail();
    return bytes;
  }

  [[noreturn]] void fail() {
    const int status = end();
    last_words_ = WIFSIGNALED(status)
                      ? fmt::format("{} was killed by signal {}", python_, WTERMSIG(status))
                      : fmt::format(
                            "{} ended with status {}. DXRUN_PYTHON must name a Python 3.11 or "
                            "later that has NumPy",
                            python_, WEXITSTATUS(status));
    throw InputError{last_words_};
  }

  std::string python_ = chosen_python();
  std::vector<char> buffer_;
  Stream socket_{nullptr, std::fclose};
  pid_t process_ = 0;
  std::uint64_t objects_ = 0;
  std::string last_words_;
};

WorkerProcess& worker_process() {
  static WorkerProcess process;
  return process;
}

}  // namespace

const PythonObject& PythonObject::worker() {
  static const PythonObject kWorker{0};
  return kWorker;
}

PythonObject::~PythonObject() { released_objects().push_back(number_); }

std::vector<Bytes> PythonObject::call_for_parts(
    const char* method, const std::vector<std::string_view>& arguments) const {
  return worker_process().call(number_, 0, method, arguments);
}

std::shared_ptr<const PythonObject> PythonObject::make(const char* method,
                                                       Arguments arguments) const {
  const auto number = worker_process().next_number();
  worker_process().call(number_, number, method, arguments);
  return std::make_shared<const PythonObject>(number);
}

}  // namespace dxrun
