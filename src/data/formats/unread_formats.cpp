#include "data/formats/unread_formats.hpp"

#include "base/error.hpp"

namespace dxrun {
namespace {

using namespace std::string_view_literals;

struct UnreadFormat {
  std::string_view start;
  std::string_view end;  // needed where a table's first column could be named like the start
  std::string_view name;
  std::string_view conversion;  // in Python
};

constexpr auto kFromFeather = R"(pandas.read_feather(FILE).to_csv("data.csv", index=False))"sv;
constexpr auto kFromHdf5 =
    R"(numpy.save("data.npy", h5py.File(FILE)[NAME]), or pandas.read_hdf(FILE).to_csv("data.csv", index=False))"sv;
constexpr auto kFromPickle =
    R"(pandas.read_pickle(FILE), if you trust it, and then .to_csv("data.csv", index=False) or numpy.save)"sv;

constexpr UnreadFormat kUnreadFormats[] = {
    {"PAR1", "PAR1", "a Parquet file",
     R"(pandas.read_parquet(FILE).to_csv("data.csv", index=False))"},
    {"ARROW1\0\0"sv, "", "a Feather or Arrow file", kFromFeather},
    {"FEA1", "FEA1", "a Feather file", kFromFeather},
    {"\xff\xff\xff\xff", "", "an Arrow stream",
     R"(pyarrow.ipc.open_stream(FILE).read_pandas().to_csv("data.csv", index=False))"},
    {"\x89HDF\r\n", "", "an HDF5 file", kFromHdf5},
    {"MATLAB 7.3 MAT-file", "", "an HDF5 file from MATLAB", kFromHdf5},
    {"MATLAB 5.0 MAT-file", "", "a MATLAB file",
     R"(numpy.save("data.npy", scipy.io.loadmat(FILE)[NAME]))"},
    {"SQLite format 3\0"sv, "", "an SQLite database",
     R"(pandas.read_sql(QUERY, sqlite3.connect(FILE)).to_csv("data.csv", index=False))"},
    {"\x80\2", "", "a pickle", kFromPickle},
    {"\x80\3", "", "a pickle", kFromPickle},
    {"\x80\4", "", "a pickle", kFromPickle},
    {"\x80\5", "", "a pickle", kFromPickle}};

}  // namespace

void refuse_unread_format(std::string_view bytes, const std::string& file) {
  const auto refuse = [&](std::string_view name, std::string_view conversion) {
    throw InputError{"{} is {}; save it as CSV or .npy, in Python by {}", file, name, conversion};
  };
  for (const auto& [start, end, name, conversion] : kUnreadFormats) {
    if (bytes.starts_with(start) && bytes.ends_with(end)) refuse(name, conversion);
  }
  // A zip archive's first header holds the name of its first member.
  if (bytes.starts_with("PK\3\4") &&
      bytes.substr(0, 300).find("/data.pkl") != std::string_view::npos)
    refuse("a PyTorch file", R"(numpy.save("data.npy", torch.load(FILE)))");
}

}  // namespace dxrun
