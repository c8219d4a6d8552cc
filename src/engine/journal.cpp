#include "engine/journal.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>
#include <zlib.h>

namespace dxrun {
namespace {

// The header has a checksum of its own, so that a damaged length cannot pass for a torn tail.
struct Header {
  std::uint64_t size;
  std::uint32_t kind;
  std::uint32_t payload_crc;
  std::uint64_t header_crc;
};

// A killed process loses nothing that it wrote; this bounds what a power cut loses.
constexpr double kSyncSeconds = 30;

std::uint32_t crc_of(const void* data, std::size_t size) {
  return crc32_z(0, static_cast<const Bytef*>(data), size);
}

std::uint32_t crc_of(const Header& header) { return crc_of(&header, offsetof(Header, header_crc)); }

}  // namespace

Journal::Descriptor::~Descriptor() {
  if (number >= 0) close(number);
}

Journal::Journal(fs::path path, const std::string& identity, bool force)
    : path_{std::move(path)}, file_{open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)} {
  const auto unwritable = [&] {
    return InputError{fmt::format("cannot write {}: {}", path_.string(), last_system_error())};
  };
  if (file_.number < 0) throw unwritable();
  // Any other failure means a file system without locks.
  if (flock(file_.number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError{fmt::format("another job is writing {}; wait for it, or give another --out",
                                 path_.string())};
  }
  try {
    scan(identity);
  } catch (const InputError&) {
    if (!force) throw;
    end_ = 0;
    earlier_steps_.clear();
  }
  if (ftruncate(file_.number, static_cast<off_t>(end_)) != 0) throw unwritable();
  if (end_ == 0) {
    append(Kind::kIdentity, identity);
    flush();
  }
}

void Journal::scan(const std::string& identity) {
  std::uint64_t place = 0;
  while (const auto record = read_record(place)) {
    if (place == 0 && record->payload != identity) {
      throw InputError{fmt::format(
          "{} holds unfinished work of another configuration, data or build; rerun that, give "
          "another --out, or discard it with --force",
          path_.string())};
    }
    if (record->kind == Kind::kStep) earlier_steps_.push_back(place);
    place += sizeof(Header) + record->payload.size();
    if (record->kind != Kind::kAttachment) end_ = place;
  }
}

bool Journal::read_exactly(std::uint64_t place, std::span<char> bytes) const {
  while (!bytes.empty()) {
    const auto got = pread(file_.number, bytes.data(), bytes.size(), static_cast<off_t>(place));
    if (got == 0) return false;
    if (got < 0 && errno == EINTR) continue;
    if (got < 0)
      throw InputError{fmt::format("cannot read {}: {}", path_.string(), last_system_error())};
    bytes = bytes.subspan(got);
    place += got;
  }
  return true;
}

bool Journal::zeros_from(std::uint64_t place) const {
  std::array<char, 4096> block{};
  for (bool more = true; more; place += block.size()) {
    more = read_exactly(place, block);
    if (std::ranges::any_of(block, [](char byte) { return byte != 0; })) return false;
  }
  return true;
}

std::optional<Journal::Record> Journal::read_record(std::uint64_t place) const {
  const auto damaged = [&](std::uint64_t end) -> std::optional<Record> {
    if (zeros_from(end - 1)) return std::nullopt;
    throw InputError{fmt::format("{} is damaged at byte {}; --force starts the run over",
                                 path_.string(), place)};
  };
  Header header{};
  if (!read_exactly(place, {reinterpret_cast<char*>(&header), sizeof(header)})) return std::nullopt;
  if (header.header_crc != crc_of(header)) return damaged(place + sizeof(header));
  Record record{static_cast<Kind>(header.kind), Bytes(header.size, '\0')};
  if (!read_exactly(place + sizeof(header), record.payload)) return std::nullopt;
  if (header.payload_crc != crc_of(record.payload.data(), header.size))
    return damaged(place + sizeof(header) + header.size);
  return record;
}

Bytes Journal::read(std::uint64_t place) const {
  auto record = read_record(place);
  if (!record) throw std::runtime_error{path_.string() + " was cut short while the run used it"};
  return std::move(record->payload);
}

std::optional<Bytes> Journal::replay() {
  if (earlier_steps_.empty()) return std::nullopt;
  const auto place = earlier_steps_.front();
  earlier_steps_.pop_front();
  return read(place);
}

std::uint64_t Journal::append(Kind kind, const Bytes& payload) {
  const auto place = end_ + unwritten_.size();
  Header header{payload.size(), static_cast<std::uint32_t>(kind),
                crc_of(payload.data(), payload.size()), 0};
  header.header_crc = crc_of(header);
  unwritten_.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(payload);
  return place;
}

void Journal::flush() {
  for (std::string_view rest = unwritten_; !rest.empty();) {
    const auto put = pwrite(file_.number, rest.data(), rest.size(), static_cast<off_t>(end_));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) {
      throw std::runtime_error{fmt::format("cannot write {}: {}; the same command resumes the run",
                                           path_.string(), last_system_error())};
    }
    rest.remove_prefix(put);
    end_ += put;
  }
  unwritten_.clear();
  if (since_sync_.seconds() > kSyncSeconds) {
    fdatasync(file_.number);
    since_sync_ = {};
  }
}

std::uint64_t Journal::attach(const Bytes& payload) { return append(Kind::kAttachment, payload); }

void Journal::append_step(const Bytes& payload) {
  append(Kind::kStep, payload);
  flush();
}

void Journal::remove() { fs::remove(path_); }

}  // namespace dxrun
