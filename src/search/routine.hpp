#pragma once

#include <coroutine>
#include <utility>

namespace dxrun {

// The coroutine of one search. It starts suspended, and the batcher drives it. It may
// co_await another routine, which then runs to its end.
class Routine {
 public:
  // NOLINTBEGIN(readability-identifier-naming,*-to-static): the language fixes this interface.
  struct promise_type {
    Routine get_return_object() { return Routine{Handle::from_promise(*this)}; }
    std::suspend_always initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    [[noreturn]] void unhandled_exception() { throw; }

    const Routine* awaited = nullptr;
  };
  static bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<promise_type> caller) const {
    caller.promise().awaited = this;
  }
  void await_resume() const {}
  // NOLINTEND(readability-identifier-naming,*-to-static)

  Routine(Routine&& other) noexcept : handle_{std::exchange(other.handle_, {})} {}
  Routine& operator=(Routine&&) = delete;
  ~Routine() {
    if (handle_) handle_.destroy();
  }

  // Runs to the next request for a pass, or to the end.
  void resume() const {
    auto& awaited = handle_.promise().awaited;
    do {
      if (awaited != nullptr) {
        awaited->resume();
        if (!awaited->done()) return;
        awaited = nullptr;
      }
      handle_.resume();
    } while (awaited != nullptr);
  }
  bool done() const { return handle_.done(); }

 private:
  using Handle = std::coroutine_handle<promise_type>;
  explicit Routine(Handle handle) : handle_{handle} {}
  Handle handle_;
};

}  // namespace dxrun
