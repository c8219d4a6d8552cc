#include <memory>

#include <webp/demux.h>

#include "base/error.hpp"
#include "data/formats/image_formats.hpp"

namespace dxrun {

ImageHeader read_webp(std::string_view bytes, const std::string& file, Image* image) {
  const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks{WebPDemux(&data),
                                                                    WebPDemuxDelete};
  WebPBitstreamFeatures features{};
  if (!chunks || WebPGetFeatures(data.bytes, data.size, &features) != VP8_STATUS_OK)
    throw InputError{file + " is cut off or damaged: its WebP chunks cannot be read"};
  const auto height = WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_HEIGHT);
  const auto width = WebPDemuxGetI(chunks.get(), WEBP_FF_CANVAS_WIDTH);
  require_sane_size(height, width, file);
  const auto chunk = [&](const char* name) {
    WebPChunkIterator found{};
    WebPDemuxGetChunk(chunks.get(), name, 1, &found);
    const std::string_view content{reinterpret_cast<const char*>(found.chunk.bytes),
                                   found.chunk.size};
    WebPDemuxReleaseChunkIterator(&found);
    return content;
  };
  const ImageHeader header{
      {features.has_alpha != 0 ? 4 : 3, static_cast<int>(height), static_cast<int>(width)},
      orientation_in(chunk("EXIF"), chunk("XMP "))};
  if (image == nullptr) return header;

  // This decoder takes still pictures too, and gives RGBA.
  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder{
      WebPAnimDecoderNew(&data, nullptr), WebPAnimDecoderDelete};
  std::uint8_t* pixels = nullptr;
  int time = 0;
  if (!decoder || WebPAnimDecoderGetNext(decoder.get(), &pixels, &time) == 0)
    throw InputError{file + " is damaged: its WebP data cannot be decoded"};
  const Shape shape{4, header.shape.height, header.shape.width};
  *image = with_channels({shape, Encoded(pixels, pixels + shape.size())}, header.shape.channels);
  return header;
}

}  // namespace dxrun
