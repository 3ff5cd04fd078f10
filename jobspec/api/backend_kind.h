#pragma once

#include <any>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/doc/reflect.h"
#include "common/os/environment.h"
#include "jobspec/api/capabilities.h"

namespace muster {

struct BackendDefinition;

// The allocation that a process is in.
struct EnclosingAllocation {
  std::string id;
  bool holds_this_node = false;  // the process has been given its node's share already
};

// One of the registered backends: by default, the first.
class BackendKind {
 public:
  BackendKind();
  explicit BackendKind(const BackendDefinition& definition) : definition_(&definition) {}

  [[nodiscard]] const BackendDefinition& definition() const { return *definition_; }
  [[nodiscard]] const Capabilities& capabilities() const;
  [[nodiscard]] std::optional<EnclosingAllocation> allocation_in(
      const Environment& environment) const;
  bool operator==(const BackendKind&) const = default;

 private:
  const BackendDefinition* definition_;
};
MUSTER_DECLARE_LEAF(BackendKind);

// All of them. backends/registry.cpp defines it.
const std::vector<BackendKind>& registered_backends();
const std::string& name_of(BackendKind backend);
const Strings& names_of(BackendKind);

// The backends' own parts of a document, each found by its type.
class BackendSections {
 public:
  // Null if it was not written.
  template <class Section>
  [[nodiscard]] const Section* find() const {
    for (const std::any& held : sections_) {
      if (const auto* section = std::any_cast<Section>(&held)) return section;
    }
    return nullptr;
  }
  template <class Section>
  [[nodiscard]] Section* find() {
    return const_cast<Section*>(std::as_const(*this).find<Section>());
  }

  // Its defaults if it was not written.
  template <class Section>
  [[nodiscard]] const Section& get() const {
    static const Section defaults{};
    const auto* section = find<Section>();
    return section != nullptr ? *section : defaults;
  }

  // Adds it if it was not written.
  template <class Section>
  Section& edit() {
    auto* section = find<Section>();
    return section != nullptr ? *section : sections_.emplace_back().template emplace<Section>();
  }

 private:
  std::vector<std::any> sections_;
};

}  // namespace muster
