#include "jobspec/load/python_scalars.h"

#include <algorithm>

#include "common/doc/yaml.h"
#include "jobspec/plan/substitution.h"

namespace muster {
namespace {

using Kind = Value::Kind;

template <class Visit>
void for_each_scalar(Value& value, const Visit& visit) {
  if (value.is_scalar()) visit(value);
  for (auto& item : value.items) for_each_scalar(item, visit);
  for (auto& member : value.members) for_each_scalar(member.value, visit);
}

Value* find(Value* value, const Strings& path) {
  for (const auto& key : path)
    value = value != nullptr && value->find(key) != nullptr ? &(*value)[key] : nullptr;
  return value;
}

void respell(Value* value) {
  if (value == nullptr) return;
  for_each_scalar(*value, [](Value& scalar) {
    if (!scalar.is(Kind::Text)) scalar.text = usual_spelling(scalar.text).value_or(scalar.text);
  });
}

}  // namespace

void settle_python_scalars(Value& document) {
  Value* job = find(&document, {"spec", "job"});
  if (job == nullptr) job = find(&document, {"spec"});
  if (Value* set = find(job, {"configFile", "set"})) {
    respell(set);
    for_each_scalar(*set, [&](const Value& scalar) {
      const std::string reference = reference_at(scalar.text).value_or("");
      if (!reference.starts_with("params.") || scalar.text != "${" + reference + "}") return;
      const std::string name = reference.substr(reference.find('.') + 1);
      respell(find(job, {"params", name}));
      Value* choices = find(&document, {"spec", "space", name, "choice"});
      if (choices == nullptr) return;
      // Among other words, as in [no, steps, epoch], `no` is a word too.
      const bool has_words =
          std::ranges::any_of(choices->items, [](const Value& it) { return it.is(Kind::Text); });
      for (Value& choice : choices->items) {
        if (!has_words || !choice.is(Kind::Bool)) respell(&choice);
      }
    });
  }
  for_each_scalar(document, [](Value& scalar) {
    if (usual_spelling(scalar.text)) scalar.kind = Kind::Text;
  });
}

}  // namespace muster
