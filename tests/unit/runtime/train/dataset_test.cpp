#include "train/dataset.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <fstream>
#include <string>
#include <vector>

#include "../error_of.h"
#include "in_a_folder.h"
#include "storage/safetensors.h"
#include "train/fit.h"

namespace muster::runtime {
namespace {

namespace fs = std::filesystem;

constexpr const char* kImages = "train-images-idx3-ubyte";
constexpr const char* kLabels = "train-labels-idx1-ubyte";
constexpr const char* kTestImages = "t10k-images-idx3-ubyte";

std::string idx(const std::vector<std::uint32_t>& shape, const std::string& values) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const std::uint32_t extent : shape) {
    for (const int shift : {24, 16, 8, 0}) bytes += static_cast<char>(extent >> shift);
  }
  return bytes + values;
}

std::string image(char shade) { return std::string().append(784, shade); }

// All that muster-train does with data before its second step.
std::string error_in(const Options& options) {
  return error_of<FileError>([&] {
    const Dataset dataset = open_dataset(options.data);
    check_fit(options, dataset);
    describe_dataset(dataset);
    if (dataset.test) dataset.test->inputs.content.get();
  });
}

class IdxData : public InAFolder {
 protected:
  void SetUp() override {
    InAFolder::SetUp();
    write_good_files();
  }

  void write_good_files() {
    write(kImages, idx({2, 28, 28}, image(10) + image(30)));
    write(kLabels, idx({2}, {3, 9}));
    write(kTestImages, idx({1, 28, 28}, image(40)));
    write("t10k-labels-idx1-ubyte", idx({1}, {7}));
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

  std::string load_error() { return error_in({.data = folder_}); }
};

TEST_F(IdxData, GathersRowsOfPlainAndGzippedFiles) {
  write_gzipped(kLabels, idx({2}, {4, 5}));
  const Split train = open_dataset(folder_).train;
  const std::vector<std::size_t> samples{1, 0};
  std::string images = image(0) + image(0);
  std::string labels = "..";
  train.inputs.gather(samples, images.data());
  train.targets.gather(samples, labels.data());
  EXPECT_EQ(images, image(30) + image(10));
  EXPECT_EQ(labels, (std::string{5, 4}));
  EXPECT_EQ(train.inputs.row_shape, (Shape{1, 28, 28}));
}

TEST_F(IdxData, IsStandardizedByItsTrainingSplit) {
  const auto fitted = [&] { return fit_standardizer(open_dataset(folder_).train.inputs).value(); };
  EXPECT_FLOAT_EQ(fitted().mean, 20);
  EXPECT_FLOAT_EQ(fitted().inverse_deviation, 0.1F);
  write(kImages, idx({2, 28, 28}, image(5) + image(5)));
  EXPECT_EQ(fitted().inverse_deviation, 1);
}

TEST_F(IdxData, IsToldApartByItsValuesAndNotByItsPacking) {
  const auto description = [&] { return describe_dataset(open_dataset(folder_)); };
  const std::string plain = description();
  write_gzipped(kImages, idx({2, 28, 28}, image(10) + image(30)));
  EXPECT_EQ(description(), plain);
  write(kLabels, idx({2}, {3, 8}));
  EXPECT_NE(description(), plain);
  write_good_files();
  write(kImages, idx({2, 28, 28}, image(10) + image(31)));
  EXPECT_NE(description(), plain);
}

TEST_F(IdxData, IsSampledEvenlyWhenItIsOverABudget) {
  write(kImages, idx({4, 28, 28}, image(1) + image(2) + image(3) + image(4)));
  write(kLabels, idx({4}, {0, 0, 0, 0}));
  const Column images = open_dataset(folder_).train.inputs;
  const auto rows = [&](std::size_t budget) {
    const auto some = images.some_rows(budget);
    return std::vector<std::string>(some.begin(), some.end());
  };
  EXPECT_EQ(rows(1), std::vector{image(1)});
  EXPECT_EQ(rows(2 * 784), (std::vector{image(1), image(3)}));
}

TEST_F(IdxData, NamesTheFileTheCauseAndAFix) {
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
      {kImages, idx({0, 28, 28}, ""),
       "its shape is [0, 28, 28], which holds no samples; use a split with at least one"},
      {kTestImages, idx({1, 2, 2}, "abcd"),
       "it is U8 [1, 2, 2], but the training split's is U8 [2, 28, 28]; "
       "give the samples of both splits one type and shape"},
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

TEST_F(IdxData, RefusesAGzipFileCutAnywhere) {
  const fs::path file = write_gzipped(kImages, idx({2, 28, 28}, image(10) + image(30)));
  // Below two bytes it no longer looks gzipped.
  for (auto size = fs::file_size(file) - 1; size >= 2; --size) {
    fs::resize_file(file, size);
    EXPECT_TRUE(load_error().starts_with(file.string() + ": truncated")) << load_error();
  }
}

TEST_F(IdxData, RefusesAGzipFileOfAnotherLengthThanItsHeaderGives) {
  const std::string file = write_gzipped(kLabels, idx({2}, {1, 2, 3}));
  EXPECT_EQ(load_error(), file + ": longer than its header says; download or copy it again");
  write_gzipped(kLabels, idx({2}, {1}));
  EXPECT_EQ(load_error(),
            file + ": truncated after 1 of 2 bytes of data; download or copy it again");
}

TEST_F(IdxData, RefusesAWrongGzipChecksum) {
  const fs::path file = write_gzipped(kLabels, idx({2}, {4, 5}));
  std::fstream(file, std::ios::in | std::ios::out).seekp(-8, std::ios::end) << "oops";
  EXPECT_EQ(load_error(), file.string() + ": its gzip data is damaged; download or copy it again");
}

TEST_F(IdxData, RefusesAFolderInPlaceOfAFile) {
  fs::remove(folder_ / kImages);
  fs::create_directory(folder_ / kImages);
  EXPECT_EQ(load_error(), (folder_ / kImages).string() +
                              ": Is a directory; check that it is a file that you can read");
}

using SafetensorsData = InAFolder;

TEST_F(SafetensorsData, NamesTheTensorTheCauseAndAFix) {
  using enum Dtype;
  const std::string zeros(2 * 784 * 4, 0);
  const auto array = [&](Dtype dtype, const Shape& shape) {
    std::size_t bytes = facts_of(dtype).bytes;
    for (const std::int64_t extent : shape) bytes *= static_cast<std::size_t>(extent);
    return Array{dtype, shape, std::string_view(zeros).substr(0, bytes)};
  };
  const struct {
    const char* name;
    Array array;
    std::string message;
    LossKind loss = LossKind::CrossEntropy;
  } cases[] = {
      {"test.inputs", array(F32, {2, 784}),
       "it has no tensor named test.targets; save train.inputs and train.targets, and both "
       "test.inputs and test.targets or neither"},
      {"train.targets", array(I64, {3}),
       "train.targets: 3 targets for 2 inputs; give both a row for each sample"},
      {"train.inputs", array(F32, {}),
       "train.inputs: its shape is [], which holds no samples; use a split with at least one"},
      {"train.inputs", array(F32, {2, 5}),
       "train.inputs: its shape is [2, 5], not [N, 28, 28]; "
       "use images of 28 by 28 pixels, or a model of your own"},
      {"train.inputs", array(I32, {2, 784}),
       "train.inputs: its type is I32; save pixels as U8 or F32"},
      {"train.inputs", array(Bool, {2, 784}),
       "train.inputs: its type is BOOL; use F16, BF16, F32, F64, U8 or signed integers"},
      {"train.targets", array(F32, {2}),
       "train.targets: its type is F32, but cross-entropy takes class numbers; "
       "save them as integers, or use the loss mse"},
      {"train.targets",
       {I16, {2}, "\xFF\xFF\xFF\xFF"},
       "train.targets: sample 0 has label -1; use labels from 0 to 9"},
      {"train.targets", array(I64, {2, 10}),
       "train.targets: a batch of these has the shape [64, 10], but mlp gives [64, 10]; "
       "cross-entropy needs outputs of the targets' shape, with the classes as an added second "
       "dimension"},
      {"train.targets", array(F32, {2}),
       "train.targets: a batch of these has the shape [64], but mlp gives [64, 10]; "
       "mse needs outputs of the targets' shape",
       LossKind::Mse},
  };
  for (const auto& c : cases) {
    Arrays arrays{{"train.inputs", array(F32, {2, 784})}, {"train.targets", array(I64, {2})}};
    arrays[c.name] = c.array;
    const SafetensorsLayout layout(arrays);
    const fs::path file = folder_ / "data.safetensors";
    write_durably(file, layout.pieces());
    EXPECT_EQ(error_in({.data = file, .loss = c.loss}), file.string() + ": " + c.message);
  }
}

}  // namespace
}  // namespace muster::runtime
