#include "common/doc/schema.h"

#include <algorithm>

#include "common/doc/codec.h"

namespace muster {
namespace {

using Shape = Type::Shape;

std::optional<Value> default_of(const Type& record, const Field& field) {
  if (field.is_required || field.type->shape != Shape::Leaf) return std::nullopt;
  Value value = encode(*field.type, field.in(record.defaults.get()));
  if (value.text.empty()) return std::nullopt;
  return value;
}

Value record_schema(const Type& type, const std::string& prefix, Value& definitions) {
  Value schema = Value::map({{"type", "object"}, {"description", type.doc}});
  Strings required;
  for (const auto& field : type.fields) {
    Value property = schema_of(*field.type, prefix, definitions);
    if (!field.doc.empty()) property["description"] = field.doc;
    if (const auto fallback = default_of(type, field)) property["default"] = *fallback;
    if (field.bounds) {
      property["minimum"] = field.bounds->first;
      property["maximum"] = field.bounds->second;
    }
    if (field.is_required) required.push_back(field.name);
    schema["properties"][field.name] = std::move(property);
  }
  if (!required.empty()) schema["required"] = Value::list_of(required);
  schema["additionalProperties"] = false;
  return schema;
}

// Adds the records that it mentions to `records`.
std::string type_in_words(const Type& type, std::vector<const Type*>& records) {
  if (type.shape == Shape::Optional) return type_in_words(*type.element, records);
  if (type.shape == Shape::List) return "list of " + type_in_words(*type.element, records);
  if (type.shape == Shape::Map) return "map of " + type_in_words(*type.element, records);
  if (type.shape == Shape::Record) {
    if (std::find(records.begin(), records.end(), &type) == records.end()) records.push_back(&type);
    return formatted("[{}](#{})", type.name, lowercase(type.name));
  }
  if (&type == &type_of<Duration>()) return "duration";
  if (&type == &type_of<Timestamp>()) return "time";
  const Value schema = type.schema();
  if (const Value* title = schema.find("title")) return title->text;
  if (const Value* choices = schema.find("enum")) {
    Strings names;
    for (const auto& choice : choices->items) names.push_back("`" + choice.text + "`");
    return join(names, ", ");
  }
  const Value* name = schema.find("type");
  return name != nullptr ? name->text : "anything";
}

}  // namespace

Value schema_of(const Type& type, const std::string& reference_prefix, Value& definitions) {
  if (type.shape == Shape::Leaf) return type.schema();
  if (type.shape == Shape::Record) {
    if (definitions.find(type.name) == nullptr) {
      Value definition = record_schema(type, reference_prefix, definitions);
      definitions[type.name] = std::move(definition);
    }
    return Value::map({{"$ref", reference_prefix + type.name}});
  }
  Value element = schema_of(*type.element, reference_prefix, definitions);
  if (type.shape == Shape::List) return Value::map({{"type", "array"}, {"items", element}});
  if (type.shape == Shape::Optional) return element;
  return Value::map({{"type", "object"}, {"additionalProperties", element}});
}

std::string reference_of(const Type& type) { return reference_of(std::vector{&type}); }

std::string reference_of(std::vector<const Type*> documents) {
  std::string page;
  std::vector<const Type*> records;
  for (std::size_t next = 0; next < records.size() || !documents.empty();) {
    if (next == records.size()) {
      records.push_back(documents.front());
      documents.erase(documents.begin());
    }
    const Type& record = *records[next++];
    page += formatted("\n## {}\n\n{}\n\n| Field | Type | Default | Meaning |\n|---|---|---|---|\n",
                      record.name, record.doc);
    for (const auto& field : record.fields) {
      const auto fallback = default_of(record, field);
      page +=
          formatted("| `{}` | {} | {} | {} |\n", field.name, type_in_words(*field.type, records),
                    field.is_required ? "required"
                    : fallback        ? "`" + fallback->text + "`"
                                      : "",
                    replace_all(field.doc, "|", "\\|"));
    }
  }
  return page;
}

}  // namespace muster
