// Memory that the ranks of a node hold once. It is a file without a name, so it needs no folder and
// goes when the last of them ends, however that happens.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace dxrun {

// A block that starts on a cache line, since matrix libraries order their sums by an array's
// alignment. A large one is a mapping of its own.
void* allocate_pages(std::size_t bytes);
void free_pages(void* first, std::size_t bytes);

template <class Element>
struct PageAllocator {
  using value_type = Element;

  Element* allocate(std::size_t count) {
    return static_cast<Element*>(allocate_pages(count * sizeof(Element)));
  }
  void deallocate(Element* first, std::size_t count) { free_pages(first, count * sizeof(Element)); }
  bool operator==(const PageAllocator&) const = default;
};

template <class Element>
using PagedVector = std::vector<Element, PageAllocator<Element>>;

// Exchanges the pages of a large array for the node's copy of the same bytes. A later write gives
// this rank its own page again. The node keeps its copy to the end, so this is for arrays that
// last. The array must lie in a block from allocate_pages().
void share_on_node(std::span<const std::byte> array);
template <class Element>
void share_on_node(const PagedVector<Element>& array) {
  share_on_node(std::as_bytes(std::span{array}));
}
// Of all arrays so far that the node holds, or would hold if it had several ranks.
std::size_t sharable_bytes();

// The first rank of a node makes the file, and the others open it by the text that this returns.
// Where the system allows neither, each rank keeps its own arrays.
std::string create_node_memory();
void open_node_memory(const std::string& address, int local_rank);
bool has_node_memory();

// Reading a model takes three times its size, so only a few ranks of a node do that at once.
class LoadingTurn {
 public:
  LoadingTurn();
  LoadingTurn(const LoadingTurn&) = delete;
  LoadingTurn& operator=(const LoadingTurn&) = delete;
  ~LoadingTurn();
};

}  // namespace dxrun
