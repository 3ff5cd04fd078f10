#include "dataset.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <cstdlib>
#include <fstream>
#include <string>
#include <vector>

#include "error_of.h"
#include "idx.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* kImages = "train-images-idx3-ubyte";
constexpr const char* kLabels = "train-labels-idx1-ubyte";

std::string idx(const std::vector<std::uint32_t>& shape, const std::string& values) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const std::uint32_t extent : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + values;
}

std::string image(char shade) { return std::string().append(kImagePixels, shade); }

class DatasetTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "muster-dataset-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder_ = pattern;
    write_good_files();
  }

  void TearDown() override { fs::remove_all(folder_); }

  void write_good_files() {
    write(kImages, idx({2, 28, 28}, image(10) + image(30)));
    write(kLabels, idx({2}, {3, 9}));
    write("t10k-images-idx3-ubyte", idx({1, 28, 28}, image(40)));
    write("t10k-labels-idx1-ubyte", idx({1}, {7}));
  }

  void write(const std::string& name, const std::string& bytes) {
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
  }

  // Replaces the plain file.
  fs::path write_gzipped(const std::string& name, const std::string& bytes) {
    fs::remove(folder_ / name);
    fs::path path = folder_ / (name + ".gz");
    gzFile file = gzopen(path.c_str(), "wb");
    gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
    gzclose(file);
    return path;
  }

  std::string load_error() {
    return error_of<DataError>([&] { load_dataset(folder_); });
  }

  fs::path folder_;
};

TEST_F(DatasetTest, GathersSamplesStandardizedByTheTrainingSplit) {
  write_gzipped(kLabels, idx({2}, {4, 5}));
  const Dataset dataset = load_dataset(folder_);

  const Batch train = gather(dataset.train, std::vector<std::size_t>{1, 0}, dataset.standardizer);
  EXPECT_EQ(train.labels, (std::vector<std::int64_t>{5, 4}));
  ASSERT_EQ(train.inputs.size(), 2U * kImagePixels);
  EXPECT_FLOAT_EQ(train.inputs.front(), 1);
  EXPECT_FLOAT_EQ(train.inputs.back(), -1);

  const Batch test = gather(dataset.test, std::vector<std::size_t>{0}, dataset.standardizer);
  EXPECT_EQ(test.labels, std::vector<std::int64_t>{7});
  EXPECT_FLOAT_EQ(test.inputs.front(), 2);
}

TEST_F(DatasetTest, BlankImagesStayFinite) {
  write(kImages, idx({2, 28, 28}, image(5) + image(5)));
  const Dataset dataset = load_dataset(folder_);
  EXPECT_EQ(gather(dataset.train, std::vector<std::size_t>{0}, dataset.standardizer).inputs[0], 0);
}

TEST_F(DatasetTest, NamesTheFileTheCauseAndAFix) {
  const std::string again = "; download or copy it again";
  const struct {
    const char* file;
    std::string bytes, message;
  } cases[] = {
      {kImages, "", "truncated after 0 of 4 bytes of header" + again},
      {kImages, "<html>", "not an IDX file of unsigned bytes; use data in MNIST's format"},
      {kImages, idx({2, 28, 28}, "").substr(0, 9),
       "truncated after 1 of 4 bytes of a dimension" + again},
      {kImages, idx({2, 28, 28}, image(1)), "truncated after 784 of 1568 bytes of data" + again},
      {kImages, idx({4000000000, 28, 28}, ""),
       "truncated after 0 of 3136000000000 bytes of data" + again},
      {kImages, idx({~0U, ~0U, ~0U}, ""), "its header gives an impossible size" + again},
      {kImages, idx({1, 2, 2}, "abcd"),
       "its shape is [1, 2, 2], not [N, 28, 28]; use images of 28 by 28 pixels"},
      {kImages, idx({0, 28, 28}, ""), "holds no images; use a split with at least one"},
      {kLabels, idx({2}, {1, 2, 3}), "longer than its header says" + again},
      {kLabels, idx({2, 1}, {1, 2}), "its shape is [2, 1], not [N]; use one label for each image"},
      {kLabels, idx({2}, {1, 10}), "sample 1 has label 10; use labels from 0 to 9"},
      {kLabels, idx({3}, {1, 2, 3}),
       "3 labels for the 2 images of train-images-idx3-ubyte; "
       "take both files from the same data set"},
  };
  for (const auto& c : cases) {
    write_good_files();
    write(c.file, c.bytes);
    EXPECT_EQ(load_error(), (folder_ / c.file).string() + ": " + c.message);
  }
}

TEST_F(DatasetTest, RefusesAGzipFileCutAnywhere) {
  const fs::path file = write_gzipped(kImages, idx({2, 28, 28}, image(10) + image(30)));
  // Below two bytes it no longer looks gzipped.
  for (auto size = fs::file_size(file) - 1; size >= 2; --size) {
    fs::resize_file(file, size);
    EXPECT_TRUE(load_error().starts_with(file.string() + ": truncated")) << load_error();
  }
}

TEST_F(DatasetTest, RefusesAWrongGzipChecksum) {
  const fs::path file = write_gzipped(kLabels, idx({2}, {4, 5}));
  std::fstream(file, std::ios::in | std::ios::out).seekp(-8, std::ios::end) << "oops";
  EXPECT_EQ(load_error(), file.string() + ": its gzip data is damaged; download or copy it again");
}

TEST_F(DatasetTest, RefusesAFolderInPlaceOfAFile) {
  fs::remove(folder_ / kImages);
  fs::create_directory(folder_ / kImages);
  EXPECT_EQ(load_error(), (folder_ / kImages).string() +
                              ": Is a directory; check that it is a file that you can read");
}

}  // namespace
}  // namespace muster::runtime
