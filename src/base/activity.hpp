#pragma once

#include <array>
#include <new>
#include <string>

namespace dxrun {

// Says what this thread is doing for as long as it lives, as in "reading rows.csv".
class Activity {
 public:
  explicit Activity(std::string name);
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  ~Activity();

 private:
  friend class OutOfMemory;
  std::string name_;
  const Activity* outer_;
};

// Names the size that was refused, and the innermost Activity. It allocates nothing itself.
class OutOfMemory : public std::bad_alloc {
 public:
  explicit OutOfMemory(std::size_t bytes);
  const char* what() const noexcept override { return text_.data(); }

 private:
  std::array<char, 512> text_{};
};

}  // namespace dxrun
