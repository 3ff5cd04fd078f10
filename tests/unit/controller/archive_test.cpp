#include "backends/staging/archive.h"

#include <gmock/gmock.h>

#include "common/crypto.h"
#include "common/error.h"

namespace muster {
namespace {

class Archive : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root_); }

  [[nodiscard]] fs::path fresh_folder() const { return root_ / random_name(8); }

  static std::string archive_of(const std::vector<std::pair<PackedFile, std::string>>& entries) {
    GzipWriter writer;
    for (const auto& [file, content] : entries) add_to_archive(writer, file, content);
    return writer.finish();
  }

 private:
  fs::path root_ = fs::temp_directory_path() / random_token();
};

TEST_F(Archive, KeepsAnyNameAndWhatCanBeRun) {
  const fs::path folder = fresh_folder();
  unpack_archive(
      archive_of({{{.path = "a/\xff\n b", .executable = true}, "x"}, {{.path = "empty"}, ""}}),
      folder);
  EXPECT_EQ(read_file(folder / "a/\xff\n b"), "x");
  EXPECT_NE(fs::status(folder / "a/\xff\n b").permissions() & fs::perms::owner_exec,
            fs::perms::none);
  EXPECT_EQ(read_file(folder / "empty"), "");
}

TEST_F(Archive, RefusesOneThatIsCutChangedOrLeadsOut) {
  const std::string whole = archive_of({{{.path = "a"}, random_token()}});
  for (std::size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(unpack_archive(whole.substr(0, size), fresh_folder()), Error) << size;
  std::string changed = whole;
  ++changed[changed.size() - 6];
  EXPECT_THROW(unpack_archive(changed, fresh_folder()), Error);
  EXPECT_THROW(unpack_archive(archive_of({{{.path = "../a"}, "x"}}), fresh_folder()), Error);
}

}  // namespace
}  // namespace muster
