#include "store/journal.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstddef>

#include <fmt/format.h>
#include <unistd.h>

#include "base/deflate.hpp"
#include "base/error.hpp"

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
constexpr std::size_t kMostUnwritten = 1 << 20;

// With the place, so that a record which is repeated or moved shows as damaged.
std::uint64_t crc_of(const Header& header, std::uint64_t place) {
  return crc32_of({reinterpret_cast<const char*>(&header), offsetof(Header, header_crc)}) + place;
}

std::runtime_error write_failure(const fs::path& path) {
  return std::runtime_error{fmt::format("cannot write {}: {}; the same command resumes the run",
                                        path.string(), last_system_error())};
}

struct Record {
  Journal::Kind kind;
  Bytes payload;
};

struct RecordReader {
  int descriptor;
  const fs::path& path;

  bool read_exactly(std::uint64_t place, std::span<char> bytes) const {
    while (!bytes.empty()) {
      const auto got = pread(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(place));
      if (got == 0) return false;
      if (got < 0 && errno == EINTR) continue;
      if (got < 0) throw InputError{"cannot read {}: {}", path.string(), last_system_error()};
      bytes = bytes.subspan(got);
      place += got;
    }
    return true;
  }

  bool zeros_from(std::uint64_t place) const {
    std::array<char, 4096> block{};
    for (bool more = true; more; place += block.size()) {
      more = read_exactly(place, block);
      if (std::ranges::any_of(block, [](char byte) { return byte != 0; })) return false;
    }
    return true;
  }

  // Nothing where the file ends within the record, or goes on in zeros, as after a power cut.
  std::optional<Record> read_record(std::uint64_t place) const {
    const auto damaged = [&](std::uint64_t end) -> std::optional<Record> {
      if (zeros_from(end - 1)) return std::nullopt;
      throw InputError{"{} is damaged at byte {}; --force starts the run over", path.string(),
                       place};
    };
    Header header{};
    if (!read_exactly(place, {reinterpret_cast<char*>(&header), sizeof(header)}))
      return std::nullopt;
    if (header.header_crc != crc_of(header, place)) return damaged(place + sizeof(header));
    Record record{static_cast<Journal::Kind>(header.kind), Bytes(header.size, '\0')};
    if (!read_exactly(place + sizeof(header), record.payload)) return std::nullopt;
    if (header.payload_crc != crc32_of(record.payload))
      return damaged(place + sizeof(header) + header.size);
    return record;
  }
};

}  // namespace

Journal::Journal(fs::path path, const Identity& identity, bool force, const std::string& note)
    : path_{std::move(path)}, file_{path_} {
  try {
    scan(identity);
  } catch (const InputError&) {
    if (!force) throw;
    earlier_steps_.clear();
  }
  if (earlier_steps_.empty()) end_ = 0;
  if (ftruncate(file_.descriptor(), static_cast<off_t>(end_)) != 0)
    throw InputError{"cannot write {}: {}", path_.string(), last_system_error()};
  if (end_ > 0) return;
  append(Kind::kIdentity, identity.text);
  append(Kind::kNote, note);
  flush();
}

void Journal::scan(const Identity& identity) {
  const RecordReader reader{file_.descriptor(), path_};
  std::uint64_t place = 0;
  while (const auto record = reader.read_record(place)) {
    if (place == 0 && record->payload != identity.text) {
      throw InputError{
          "{} holds unfinished work of another run, which differs in: {}. Rerun that, "
          "give another --out, or discard it with --force",
          path_.string(), identity.differences({record->payload})};
    }
    if (record->kind >= Kind::kPlan) earlier_steps_[record->kind].push_back(place);
    place += sizeof(Header) + record->payload.size();
    if (record->kind != Kind::kAttachment) end_ = place;
  }
}

void Journal::read_all(const fs::path& path, const std::function<void(Kind, const Bytes&)>& visit) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file{std::fopen(path.c_str(), "rb"),
                                                             std::fclose};
  if (!file) throw InputError{"cannot read {}: {}", path.string(), last_system_error()};
  const RecordReader reader{fileno(file.get()), path};
  for (std::uint64_t place = 0; const auto record = reader.read_record(place);
       place += sizeof(Header) + record->payload.size()) {
    if (record->kind != Kind::kAttachment) visit(record->kind, record->payload);
  }
}

Bytes Journal::read(std::uint64_t place) const {
  auto record = RecordReader{file_.descriptor(), path_}.read_record(place);
  if (!record) throw std::runtime_error{path_.string() + " was cut short while the run used it"};
  return std::move(record->payload);
}

void Journal::copy_record(std::uint64_t place, Bytes& parcel) const {
  const RecordReader reader{file_.descriptor(), path_};
  Header header{};
  const auto start = parcel.size();
  const bool sound =
      reader.read_exactly(place, {reinterpret_cast<char*>(&header), sizeof(header)}) &&
      header.header_crc == crc_of(header, place);
  if (sound) parcel.resize(start + sizeof(header) + header.size);
  if (!sound || !reader.read_exactly(place, std::span{parcel}.subspan(start)))
    throw std::runtime_error{path_.string() + " was changed while the run used it"};
}

std::vector<std::string_view> Journal::records_in(std::string_view parcel) {
  std::vector<std::string_view> records;
  for (Header header{}; !parcel.empty(); parcel.remove_prefix(sizeof(header) + header.size)) {
    parcel.copy(reinterpret_cast<char*>(&header), sizeof(header));
    const auto payload = records.emplace_back(parcel.substr(sizeof(header), header.size));
    if (header.payload_crc != crc32_of(payload))
      throw std::runtime_error{"the journal was changed while the run used it"};
  }
  return records;
}

void Journal::replay(Kind kind, const std::function<bool(const Bytes&)>& take) {
  const auto steps = earlier_steps_.find(kind);
  if (steps == earlier_steps_.end()) return;
  for (auto& places = steps->second; !places.empty() && take(read(places.front()));)
    places.pop_front();
}

std::uint64_t Journal::append(Kind kind, const Bytes& payload) {
  const auto place = end_ + unwritten_.size();
  Header header{payload.size(), static_cast<std::uint32_t>(kind), crc32_of(payload), 0};
  header.header_crc = crc_of(header, place);
  unwritten_.append(reinterpret_cast<const char*>(&header), sizeof(header)).append(payload);
  return place;
}

void Journal::flush() {
  file_.require_lease();
  for (std::string_view rest = unwritten_; !rest.empty();) {
    const auto put = pwrite(file_.descriptor(), rest.data(), rest.size(), static_cast<off_t>(end_));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) throw write_failure(path_);
    rest.remove_prefix(put);
    end_ += put;
  }
  unwritten_.clear();
  if (since_sync_.seconds() > kSyncSeconds) sync();
}

// A network file system may report a full disk only now.
void Journal::sync() {
  if (fdatasync(file_.descriptor()) != 0 && errno != EINVAL) throw write_failure(path_);
  since_sync_ = {};
}

std::uint64_t Journal::attach(const Bytes& payload) {
  const auto place = append(Kind::kAttachment, payload);
  if (unwritten_.size() > kMostUnwritten) flush();
  return place;
}

void Journal::append_step(Kind kind, const Bytes& payload) {
  append(kind, payload);
  flush();
}

void Journal::remove() { file_.remove(); }

}  // namespace dxrun
