#pragma once

#include <coroutine>
#include <utility>

namespace dxrun {

// The coroutine of one search. It starts suspended, and the batcher drives it.
class Routine {
 public:
  // NOLINTBEGIN(readability-identifier-naming,*-to-static): the language fixes this interface.
  struct promise_type {
    Routine get_return_object() { return Routine{Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    [[noreturn]] void unhandled_exception() { throw; }
  };
  // NOLINTEND(readability-identifier-naming,*-to-static)

  Routine(Routine&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}
  Routine& operator=(Routine&&) = delete;
  ~Routine() {
    if (handle_) handle_.destroy();
  }

  void resume() const { handle_.resume(); }
  bool done() const { return handle_.done(); }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Routine(Handle handle) : handle_{handle} {}
  Handle handle_;
};

}  // namespace dxrun
