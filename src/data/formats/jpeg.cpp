#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <memory>
#include <span>

#include "data/formats/image_formats.hpp"

// clang-format off: jerror.h depends on the configuration that jpeglib.h includes
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/error.hpp"

namespace dxrun {
namespace {

constexpr int kMostScans = 500;  // each costs a pass over the image; encoders write about 10
constexpr std::size_t kFewSpareBytes = 16;  // as some cameras leave before a marker
constexpr int kExifOrXmp = JPEG_APP0 + 1;

// libjpeg reports errors by a jump, which must not pass any destructor.
class JpegDecoder {
 public:
  explicit JpegDecoder(const std::string& file) : file_{file} {
    info.err = jpeg_std_error(&errors_);
    info.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
    guarded([&] { jpeg_create_decompress(&info); });
    info.progress = &progress_;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info); }

  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(back_) != 0) {  // NOLINT(*-setjmp-longjmp)
      const bool cut = errors_.msg_code == JWRN_JPEG_EOF;
      throw InputError{file_ + (cut ? " is cut off: " : " is damaged: ") + message_.data()};
    }
    calls();
  }

  jpeg_decompress_struct info{};
  std::size_t unexplained_bytes = 0;

 private:
  static void give_up(j_common_ptr common) {
    auto& self = *static_cast<JpegDecoder*>(common->client_data);
    if (self.message_[0] == 0) common->err->format_message(common, self.message_.data());
    std::longjmp(self.back_, 1);  // NOLINT(*-setjmp-longjmp)
  }

  // After most warnings libjpeg would go on, and fill what it lacks with grey.
  static void on_message(j_common_ptr common, int level) {
    auto& self = *static_cast<JpegDecoder*>(common->client_data);
    const int code = common->err->msg_code;
    if (code == JWRN_EXTRANEOUS_DATA) {
      self.meet_spare_bytes(common->err->msg_parm.i[0]);
    } else if (level < 0 && code != JWRN_JFIF_MAJOR && code != JWRN_ADOBE_XFORM &&
               code != JWRN_NOT_SEQUENTIAL) {
      give_up(common);
    }
  }

  // Padding repeats one byte. Anything else may be the rest of a scan that damage ended early.
  void meet_spare_bytes(std::size_t count) {
    if (info.input_scan_number == 0 || count <= kFewSpareBytes) return;
    // libjpeg stands at the marker, or within it.
    const auto spare = std::span{info.src->next_input_byte - count, count}.subspan(2, count - 4);
    if (std::ranges::count(spare, spare.front()) < std::ssize(spare)) unexplained_bytes += count;
  }

  static void on_progress(j_common_ptr common) {
    auto& self = *static_cast<JpegDecoder*>(common->client_data);
    if (self.info.input_scan_number <= kMostScans) return;
    std::snprintf(self.message_.data(), self.message_.size(), "more than %d scans", kMostScans);
    give_up(common);
  }

  const std::string& file_;
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf back_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
};

}  // namespace

ImageHeader read_jpeg(std::string_view bytes, const std::string& file, Image* image) {
  JpegDecoder decoder{file};
  auto& info = decoder.info;
  decoder.guarded([&] {
    jpeg_mem_src(&info, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
    jpeg_save_markers(&info, kExifOrXmp, 0xffff);
    jpeg_read_header(&info, TRUE);
  });
  require_sane_size(info.image_height, info.image_width, file);
  const int stored = info.num_components;
  if (info.data_precision != 8 || stored == 2 || stored > 4) {
    throw InputError{file +
                     " is not an 8-bit grey, colour or CMYK JPEG; save it as one, or as PNG"};
  }
  // The search starts behind the header, where a thumbnail has an end marker of its own.
  if (bytes.find("\xff\xd9", bytes.size() - info.src->bytes_in_buffer) == std::string_view::npos) {
    throw InputError{file + " is cut off: its JPEG data has no end"};
  }
  std::string_view exif;
  std::string_view xmp;
  for (const auto* marker = info.marker_list; marker != nullptr; marker = marker->next) {
    const std::string_view content{reinterpret_cast<const char*>(marker->data),
                                   marker->data_length};
    if (exif.empty() && content.starts_with("Exif")) exif = content;
    if (content.starts_with("http://ns.adobe.com/xap/1.0/")) xmp = content;
  }
  const ImageHeader header{{std::min(stored, 3), static_cast<int>(info.image_height),
                            static_cast<int>(info.image_width)},
                           orientation_in(exif, xmp)};
  if (image == nullptr) return header;

  image->shape = {stored, header.shape.height, header.shape.width};
  image->pixels.resize(image->shape.size());
  decoder.guarded([&] {
    jpeg_start_decompress(&info);
    while (info.output_scanline < info.output_height) {
      auto* row = &image->pixels[std::size_t{info.output_scanline} * info.output_width * stored];
      jpeg_read_scanlines(&info, &row, 1);
    }
    jpeg_finish_decompress(&info);
  });
  if (decoder.unexplained_bytes > 0) {
    throw InputError{
        "{} is damaged: {} bytes of its JPEG data belong to no pixel. If the picture looks right, "
        "save it anew",
        file, decoder.unexplained_bytes};
  }
  // Adobe stores each ink inverted.
  if (stored == 4) *image = cmyk_to_rgb(std::move(*image));
  return header;
}

// libjpeg's own handler ends the program, which for a sound image takes running out of memory.
std::string encode_jpeg(const Image& image, int quality) {
  jpeg_error_mgr errors{};
  jpeg_compress_struct info{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&info);
  unsigned char* buffer = nullptr;
  std::size_t size = 0;
  jpeg_mem_dest(&info, &buffer, &size);
  info.image_height = image.shape.height;
  info.image_width = image.shape.width;
  info.input_components = image.shape.channels;
  info.in_color_space = image.shape.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, quality, TRUE);
  jpeg_start_compress(&info, TRUE);
  const auto line = image.pixels.size() / info.image_height;
  while (info.next_scanline < info.image_height) {
    auto* row = const_cast<std::uint8_t*>(&image.pixels[info.next_scanline * line]);
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  const std::unique_ptr<unsigned char, void (*)(void*)> owner{buffer, std::free};
  return {reinterpret_cast<const char*>(buffer), size};
}

}  // namespace dxrun
