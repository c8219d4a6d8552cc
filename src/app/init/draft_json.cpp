#include <boost/json.hpp>

#include "app/init/draft.hpp"
#include "config/toml.hpp"

namespace dxrun {
namespace {

boost::json::value json_of_toml(const Value& value) {
  return std::visit(
      []<class Data>(const Data& data) -> boost::json::value {
        if constexpr (std::same_as<Data, Value::Entries>) {
          boost::json::object table;
          for (const auto& [key, part] : data) table[key] = json_of_toml(part);
          return table;
        } else if constexpr (std::same_as<Data, Value::Array>) {
          boost::json::array list;
          for (const auto& part : data) list.push_back(json_of_toml(part));
          return list;
        } else {
          return boost::json::value_from(data);
        }
      },
      value.data);
}

}  // namespace

std::string draft_as_json(const Draft& draft) {
  require_pixel_scale(draft, "unit=255");
  const boost::json::object document{
      {"experiment", json_of_toml(parse_toml(draft.text(), draft.out))},
      {"comments", boost::json::value_from(draft.comments())},
      {"doubts", boost::json::value_from(draft.doubts)},
      {"questions", boost::json::value_from(draft.questions)}};
  return boost::json::serialize(document) + "\n";
}

}  // namespace dxrun
