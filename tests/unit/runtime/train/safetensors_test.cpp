#include "storage/safetensors.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <random>
#include <string>
#include <vector>

#include "../error_of.h"
#include "storage/crc32.h"
#include "storage/file_error.h"

namespace muster::runtime {
namespace {

std::string sample_file() {
  const SafetensorsLayout layout({{"a", {Dtype::U8, {3}, "abc"}},
                                  {"empty", {Dtype::F32, {0, 4}, ""}},
                                  {"scalar", {Dtype::I64, {}, "12345678"}},
                                  {"z", {Dtype::F16, {1, 2}, "wxyz"}}});
  std::string bytes;
  for (const std::string_view piece : layout.pieces()) bytes += piece;
  return bytes;
}

std::string file_with(const std::string& header, const std::string& data = "") {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string error_in(std::string_view bytes) {
  return error_of<FileError>([&] { parse_safetensors(bytes, "f"); });
}

TEST(Safetensors, ReadsWhatItWroteAndAlignsIt) {
  const std::string bytes = sample_file();
  std::vector<std::string> read;
  for (const auto& [name, array] : parse_safetensors(bytes, "f")) {
    read.push_back(name + " " + describe_type(array.dtype, array.shape) + " ");
    read.back() += array.bytes;
    EXPECT_EQ((array.bytes.data() - bytes.data()) % facts_of(array.dtype).bytes, 0U) << name;
  }
  EXPECT_EQ(read, (std::vector<std::string>{"a U8 [3] abc", "empty F32 [0, 4] ",
                                            "scalar I64 [] 12345678", "z F16 [1, 2] wxyz"}));
}

TEST(Safetensors, RefusesAFileCutAnywhere) {
  const std::string bytes = sample_file();
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_TRUE(error_in(bytes.substr(0, size)).starts_with("f: truncated")) << size;
  }
}

TEST(Safetensors, SaysWhatIsWrong) {
  const auto tensor = [](const std::string& dtype, const std::string& shape, const char* offsets) {
    return file_with(R"({"t":{"dtype":)" + dtype + R"(,"shape":)" + shape + R"(,"data_offsets":)" +
                         offsets + "}}",
                     "abcd");
  };
  const std::string lacks = R"(tensor "t" lacks a valid dtype, shape or data_offsets)";
  const std::string huge = "4611686018427387904";
  const std::pair<std::string, std::string> cases[] = {
      {"PK\3\4 a zip archive", "not a safetensors file"},
      {file_with("{oops"), "its header is not JSON"},
      {file_with(R"({"t":)" + std::string(100000, '[') + std::string(100000, ']') + "}"), lacks},
      {tensor("4", "[4]", "[0,4]"), lacks},
      {tensor(R"("U8")", "[-4]", "[0,4]"), lacks},
      {tensor(R"("U8")", "[4]", "[0,18446744073709551615]"), lacks},
      {tensor(R"("U8")", "[4]", "[4]"), lacks},
      {tensor(R"("F4\n")", "[4]", "[0,4]"), R"(tensor "t" has the unknown dtype "F4\n")"},
      {tensor(R"("F32")", "[4]", "[0,4]"), R"(tensor "t" has 4 bytes, which do not make F32 [4])"},
      {tensor(R"("U8")", "[4]", "[4,0]"), R"(tensor "t" has -4 bytes, which do not make U8 [4])"},
      {tensor(R"("F32")", "[0," + huge + "]", "[0,0]"),
       R"(tensor "t" has 0 bytes, which do not make F32 [0, )" + huge + "]"},
      {tensor(R"("U8")", "[3]", "[1,4]"), R"(tensor "t" does not start where the last ends)"},
      {tensor(R"("U8")", "[3]", "[0,3]"), "longer than its header says"},
  };
  for (const auto& [bytes, cause] : cases) {
    const std::string message = error_in(bytes);
    EXPECT_EQ(message.substr(0, message.rfind(';')), "f: " + cause);
  }
}

TEST(Safetensors, EitherRefusesChangedBytesOrStaysInsideThem) {
  constexpr std::string_view kLikely = "0123456789[]{},:\"-e. ";
  std::mt19937 random(1);
  int accepted = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string bytes = sample_file();
    for (auto changes = 1 + random() % 3; changes > 0; --changes) {
      const char any = static_cast<char>(random());
      bytes[random() % bytes.size()] = round % 2 == 0 ? any : kLikely[random() % kLikely.size()];
    }
    try {
      for (const auto& [name, array] : parse_safetensors(bytes, "f")) {
        std::size_t size = facts_of(array.dtype).bytes;
        for (const std::int64_t extent : array.shape) size *= static_cast<std::size_t>(extent);
        ASSERT_EQ(array.bytes.size(), size);
        ASSERT_LE(array.bytes.data() - bytes.data() + size, bytes.size());
      }
      ++accepted;
    } catch (const FileError&) {
      continue;
    }
  }
  EXPECT_GT(accepted, 0);
}

TEST(Crc32, IsZlibsAtEveryLengthAndInPieces) {
  const std::string bytes = sample_file();
  const auto whole = crc32_of(bytes);
  for (std::size_t size = 0; size <= bytes.size(); ++size) {
    const auto start = crc32_of(bytes.substr(0, size));
    EXPECT_EQ(start, crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), size));
    EXPECT_EQ(crc32_of(bytes.substr(size), start), whole);
  }
}

}  // namespace
}  // namespace muster::runtime
