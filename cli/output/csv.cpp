#include "cli/output/csv.h"

#include "common/doc/json.h"
#include "common/text/text.h"

namespace muster {
namespace {

std::string cell(const Value& value) {
  if (value.is(Value::Kind::Null)) return {};
  if (!value.is(Value::Kind::Text) && value.is_scalar()) return write_json(value);
  std::string text = value.is_scalar() ? value.text : write_json(value);
  if (text.find_first_of("\t\r") == 0 || trim(text).find_first_of("=+-@") == 0) text.insert(0, "'");
  return "\"" + replace_all(text, "\"", "\"\"") + "\"";
}

}  // namespace

std::string csv_record(const std::vector<Value>& cells) {
  Strings texts;
  for (const Value& value : cells) texts.push_back(cell(value));
  return join(texts, ",") + "\r\n";
}

}  // namespace muster
