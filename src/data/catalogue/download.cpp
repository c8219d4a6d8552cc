#include <array>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <thread>

#include <curl/curl.h>
#include <fmt/format.h>

#include "base/sha256.hpp"
#include "data/catalogue/catalogue.hpp"

namespace dxrun {
namespace {

constexpr long kPatienceSeconds = 60;
// A host must not be able to fill the disk, even where the catalogue gives no size.
constexpr std::uint64_t kMostBytesWithoutSize = 100'000'000;

struct Sink {
  std::ofstream out;
  std::uint64_t limit = 0;
  std::uint64_t received = 0;
  Sha256 hash;
};

std::size_t receive(char* data, std::size_t /*one*/, std::size_t size, void* context) {
  auto& sink = *static_cast<Sink*>(context);
  sink.received += size;
  if (sink.received > sink.limit) return 0;
  sink.hash.add_bytes(std::as_bytes(std::span{data, size}));
  return sink.out.write(data, static_cast<std::streamsize>(size)) ? size : 0;
}

// As the curl program does. The library reads none of these itself.
void trust_site_certificates(CURL* curl) {
  auto bundle = environment_variable("CURL_CA_BUNDLE");
  if (!bundle) bundle = environment_variable("SSL_CERT_FILE");
  // The library's own default lies in the environment that it was built for.
  if (!bundle && is_wheel()) bundle = program_prefix() / "share/dxrun/wheel/cacert.pem";
  if (bundle) curl_easy_setopt(curl, CURLOPT_CAINFO, bundle->c_str());
  if (const auto folder = environment_variable("SSL_CERT_DIR"))
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder->c_str());
}

// Asks again where the host says that it is busy, after the time that it names.
CURLcode perform_patiently(CURL* curl, const std::string& url) {
  constexpr int kMostRetries = 3;
  constexpr curl_off_t kLongestWait = 300;  // seconds
  for (int retries = 0;; ++retries) {
    const auto status = curl_easy_perform(curl);
    long code = 0;
    curl_off_t wait = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &wait);
    if ((code != 429 && code != 503) || retries == kMostRetries) return status;
    if (wait > kLongestWait)
      throw std::runtime_error{fmt::format("{}: the host is busy; try again in {} s", url, wait)};
    wait = std::max<curl_off_t>(wait, 1 << retries);
    fmt::print(stderr, "{}: the host is busy; asking again in {} s\n", url, wait);
    std::this_thread::sleep_for(std::chrono::seconds{wait});
  }
}

}  // namespace

bool download(const PublicFile& file) {
  if (file.is_cached()) return false;

  PendingFile pending{file.cached()};
  Sink sink{std::ofstream{pending.temporary(), std::ios::binary},
            file.bytes.value_or(kMostBytesWithoutSize)};
  std::array<char, CURL_ERROR_SIZE> detail{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl{curl_easy_init(), curl_easy_cleanup};
  curl_easy_setopt(curl.get(), CURLOPT_URL, file.url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &sink);
  trust_site_certificates(curl.get());
  const auto status = perform_patiently(curl.get(), file.url);
  sink.out.close();

  const auto fail = [&](const std::string& cause) {
    return std::runtime_error{fmt::format("{}: {}; nothing of it was kept", file.url, cause)};
  };
  if (!sink.out) throw fail("cannot write " + file.cached().string() + ": " + last_system_error());
  if (sink.received > sink.limit) throw fail(fmt::format("longer than {} bytes", sink.limit));
  if (status != CURLE_OK && (sink.received == 0 || !file.bytes)) throw fail(detail.data());
  if (file.bytes && sink.received < *file.bytes) {
    throw fail(fmt::format("cut off after {} of {} bytes", sink.received, *file.bytes));
  }
  if (const auto got = sink.hash.hex(); got != file.sha256) {
    throw fail(fmt::format("its checksum is {}, not {}", got, file.sha256));
  }
  pending.commit();
  return true;
}

}  // namespace dxrun
