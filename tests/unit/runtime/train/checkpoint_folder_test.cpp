#include "storage/checkpoint_folder.h"

#include <gtest/gtest.h>

#include <limits>
#include <set>
#include <sstream>
#include <string>

#include "../error_of.h"
#include "in_a_folder.h"
#include "storage/crc32.h"
#include "storage/file_error.h"
#include "storage/files.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

class StoredCheckpoints : public InAFolder {
 protected:
  void save(std::int64_t step, int keep = 3, int epoch = 0) {
    const Arrays arrays{{"w", {Dtype::U8, {3}, "abc"}}};
    CheckpointFolder(folder_).write({.position = {.step = step, .epoch = epoch}}, arrays, arrays,
                                    keep);
  }

  Position newest() {
    notes_.str("");
    const auto stored = CheckpointFolder(folder_).read_newest(notes_);
    return stored ? parse_manifest(stored->manifest).value().position : Position{.step = -1};
  }

  std::string read(const std::string& name) { return std::string(map_file(folder_ / name).view); }

  Names names(const std::string& inner = "") {
    Names found;
    for (const auto& item : fs::directory_iterator(folder_ / inner)) {
      found.insert(item.path().filename());
    }
    return found;
  }

  std::ostringstream notes_;
};

TEST(Manifest, RefusesANumberThatItsFieldCannotHold) {
  const auto with_epoch = [](const std::string& epoch) {
    std::string text = write_manifest({.position = {.epoch = 77777}});
    text.replace(text.find("77777"), 5, epoch);
    // The checksum covers the text without it.
    const auto start = text.find("  \"crc32\"");
    text.erase(start, text.find('\n', start) + 1 - start);
    return parse_manifest("{\"crc32\": " + std::to_string(crc32_of(text)) + "," + text.substr(1));
  };
  EXPECT_EQ(with_epoch("2147483647").value().position.epoch, 2147483647);
  for (const char* epoch : {"2147483648", "1e+308", "0.5"})
    EXPECT_FALSE(with_epoch(epoch)) << epoch;
}

TEST(Manifest, KeepsEveryBitOfItsValues) {
  const std::map<std::string, double> values{{"best", -std::numeric_limits<double>::infinity()},
                                             {"sum", 0.1 + 0.2}};
  const Manifest manifest{.position = {.step = 1LL << 40, .epoch = 2, .batch = 3, .values = values},
                          .world_size = 4,
                          .settings = {{"model", "naïve"}}};
  const Manifest read = parse_manifest(write_manifest(manifest)).value();
  EXPECT_EQ(read.position.values, values);
  EXPECT_EQ(std::tie(read.position.step, read.position.epoch, read.position.batch, read.world_size),
            std::tuple(1LL << 40, 2, 3U, 4));
  EXPECT_EQ(read.settings, manifest.settings);
}

TEST_F(StoredCheckpoints, KeepTheNewestFew) {
  EXPECT_EQ(newest().step, -1);
  for (const std::int64_t step : {5, 90, 999999999, 1000000000}) save(step, 2);
  EXPECT_EQ(names(), (Names{"step-999999999", "step-1000000000"}));
  EXPECT_EQ(newest().step, 1000000000);
}

TEST_F(StoredCheckpoints, DeleteNothingThatOthersMade) {
  save(1);
  write("step-000000001/notes.txt", "mine");
  write("step-000000002/model.safetensors", "mine");
  write("step-000000004/model.safetensors", "mine");
  write("step-3/checkpoint.json", "mine");
  write("step-000000003", "mine");
  save(4, 1);
  EXPECT_EQ(names(), (Names{"step-000000001", "step-000000002", "step-000000003", "step-3",
                            "step-000000004", "step-000000004.displaced"}));
  EXPECT_EQ(names("step-000000001"), Names{"notes.txt"});
  EXPECT_EQ(read("step-000000002/model.safetensors"), "mine");
  EXPECT_EQ(read("step-000000004.displaced/model.safetensors"), "mine");
}

TEST_F(StoredCheckpoints, AreReplacedByOneOfTheSameStepButNeverPassedBackwards) {
  save(7, 3, 1);
  save(7, 3, 2);
  EXPECT_EQ(newest().epoch, 2);
  EXPECT_EQ(error_of<FileError>([&] { save(6); }),
            (folder_ / "step-000000007").string() +
                ": it would be resumed in place of step 6; "
                "resume from it, or use another checkpoint folder");
  EXPECT_EQ(names(), Names{"step-000000007"});
}

TEST_F(StoredCheckpoints, OutliveAKillInTheMiddleOfAWrite) {
  save(7);
  fs::rename(folder_ / "step-000000007", folder_ / "step-000000007.replaced");
  write(".unfinished-checkpoint/model.safetensors", std::string(1000, 'x'));
  EXPECT_EQ(newest().step, 7);
  save(8, 1);
  EXPECT_EQ(newest().step, 8);
  EXPECT_EQ(names(), Names{"step-000000008"});
}

TEST_F(StoredCheckpoints, FallBackFromAnyFlippedByteOrCut) {
  save(1);
  save(2);
  const fs::path path = folder_ / "step-000000002";
  for (const std::string file : {kManifestFile, kModelFile, kStateFile}) {
    const std::string name = "step-000000002/" + file;
    const std::string whole = read(name);
    // The manifest means the same without its last line break.
    for (std::size_t at = 0; at + 1 < whole.size(); ++at) {
      std::string flipped = whole;
      flipped[at] ^= 1;
      for (const std::string& damaged : {flipped, whole.substr(0, at)}) {
        write(name, damaged);
        ASSERT_EQ(newest().step, 1) << file << " at " << at;
        ASSERT_TRUE(notes_.str().starts_with(path.string() + " is damaged (" + file));
        fs::rename(path.string() + ".damaged", path);
      }
    }
    write(name, whole);
  }
  EXPECT_EQ(newest().step, 2);
}

TEST_F(StoredCheckpoints, AreLeftAsTheyAreWhenAllAreDamaged) {
  save(1);
  fs::remove(folder_ / "step-000000001" / kModelFile);
  EXPECT_EQ(error_of<FileError>([&] { newest(); }),
            (folder_ / "step-000000001").string() +
                ": model.safetensors is missing, and no earlier checkpoint is whole; "
                "restore one, or empty the checkpoint folder to start again");
  EXPECT_EQ(names(), Names{"step-000000001"});
}

TEST_F(StoredCheckpoints, OfANewerFormatAreNeitherReadNorDeleted) {
  save(1);
  write("step-000000002/checkpoint.json", R"({"format": 2})");
  const std::string refusal = (folder_ / "step-000000002").string() +
                              ": its format is 2, and this program reads format 1; "
                              "use the newer muster that wrote it, or another checkpoint folder";
  EXPECT_EQ(error_of<FileError>([&] { newest(); }), refusal);
  EXPECT_EQ(error_of<FileError>([&] { save(3, 1); }), refusal);

  fs::rename(folder_ / "step-000000002", folder_ / "step-000000000");
  save(3, 1);
  EXPECT_EQ(names(), (Names{"step-000000000", "step-000000003"}));
}

TEST_F(StoredCheckpoints, ADamagedFormatNumberIsDamageAndNoNewerFormat) {
  save(1);
  save(2);
  std::string manifest = read("step-000000002/checkpoint.json");
  manifest[manifest.find("\"format\": 1") + 10] = '3';
  write("step-000000002/checkpoint.json", manifest);
  EXPECT_EQ(newest().step, 1);
}

TEST_F(StoredCheckpoints, AFailedWriteCostsNoEarlierOne) {
  save(1);
  const fs::path file = folder_ / ".unfinished-checkpoint" / kStateFile;
  fs::create_directories(file);
  EXPECT_EQ(error_of<FileError>([&] { save(2, 1); }),
            file.string() + ": Is a directory; check that its folder is writable and has room");
  EXPECT_EQ(names(), Names{"step-000000001"});
}

}  // namespace
}  // namespace muster::runtime
