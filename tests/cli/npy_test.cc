#include "cli/npy.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>
#include <stdexcept>

#include "tests/cli/values.h"

namespace preheat::cli {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
using testing::ElementsAre;
using testing::HasSubstr;

std::string Npy(const std::string& header, const std::string& elements = "", char version = 1) {
  std::string length(version == 1 ? 2 : 4, '\0');
  length[0] = static_cast<char>(header.size());
  length[1] = static_cast<char>(header.size() >> 8);
  return "\x93NUMPY"s + version + '\0' + length + header + elements;
}

std::string Dict(const std::string& descr, const std::string& shape, const std::string& fortran = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran + ", 'shape': " + shape + ", }\n";
}

Value Decode(const std::string& file) {
  std::istringstream stream(file);
  return ReadNpy(stream);
}

std::string Encode(const Value& value) {
  std::ostringstream stream;
  WriteNpy(value, stream);
  return stream.str();
}

std::string Complaint(const std::string& file) {
  try {
    Decode(file);
  } catch (const std::runtime_error& error) {
    return error.what();
  }
  return "accepted";
}

TEST(Npy, ReadsEveryFormatVersion) {
  for (const char version : {1, 2, 3}) {
    const Value tensor = Decode(Npy(Dict("|i1", "(1, 2)"), "\x05\xff", version));
    EXPECT_EQ(tensor.dtype, PREHEAT_I8);
    EXPECT_THAT(tensor.sizes, ElementsAre(1, 2));
    EXPECT_THAT(Parts(tensor), ElementsAre(5, -1));
  }
}

TEST(Npy, ReadsHeadersOfOtherWriters) {
  EXPECT_THAT(Parts(Decode(Npy(R"({"shape":(2L,),"fortran_order":False,"descr":"u1"})", "\1\2"))), ElementsAre(1, 2));
}

TEST(Npy, TurnsFortranOrderIntoRowMajor) {
  const Value tensor = Decode(Npy(Dict("|u1", "(2, 1, 3)", "True"), "\1\4\2\5\3\6"));
  EXPECT_THAT(Parts(tensor), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Npy, SwapsEachPartOfABigEndianComplexNumber) {
  EXPECT_THAT(Parts(Decode(Npy(Dict(">c8", "()"), "\x3f\x80\0\0\xc0\0\0\0"s))), ElementsAre(1, -2));
}

TEST(Npy, ReadsTwoByteVoidAsBFloat16) {
  const Value tensor = Decode(Npy(Dict("|V2", "(1,)"), "\xc0\x3f"));
  EXPECT_EQ(tensor.dtype, PREHEAT_BF16);
  EXPECT_THAT(Parts(tensor), ElementsAre(1.5));
}

TEST(Npy, MakesEveryTrueByteOne) { EXPECT_THAT(Parts(Decode(Npy(Dict("|b1", "(2,)"), "\0\xff"s))), ElementsAre(0, 1)); }

TEST(Npy, ReadsEmptyArrays) { EXPECT_THAT(Decode(Npy(Dict("<f4", "(3, 0)", "True"))).sizes, ElementsAre(3, 0)); }

TEST(Npy, NamesWhatItCannotRead) {
  EXPECT_THAT(Complaint(""), HasSubstr("empty"));
  EXPECT_THAT(Complaint("PK\3\4 and more"), HasSubstr(".npz"));
  EXPECT_THAT(Complaint("1,2,3\n4,5,6\n"), HasSubstr("not a .npy file"));
  EXPECT_THAT(Complaint(Npy(Dict("<f4", "()"), "", 4)), HasSubstr("format is 4"));
  EXPECT_THAT(Complaint(Npy(Dict("|O", "(1,)"))), HasSubstr("pickled"));
  EXPECT_THAT(Complaint(Npy(Dict("<U3", "(1,)"))), HasSubstr("'<U3'"));
  EXPECT_THAT(Complaint(Npy(Dict("", "(1,)"))), HasSubstr("dtype"));
  EXPECT_THAT(Complaint(Npy("{'descr': [('a', '<f4')], }")), HasSubstr("named fields"));
  EXPECT_THAT(Complaint(Npy("{'descr': '<f4'}")), HasSubstr("lacks"));
  EXPECT_THAT(Complaint(Npy(Dict("<f4", "(-1,)"))), HasSubstr("damaged at '-1"));
}

TEST(Npy, RefusesHugeClaimsWithoutAllocatingThem) {
  EXPECT_THAT(Complaint("\x93NUMPY\2\0\xff\xff\xff\xff"s), HasSubstr("4294967295 bytes"));
  EXPECT_THAT(Complaint(Npy(Dict("<f8", "(4294967296, 4294967296)"))), HasSubstr("too large"));
  EXPECT_THAT(Complaint(Npy(Dict("|u1", "(1000000000000,)"), "abc")), HasSubstr("3 of the 1000000000000 bytes"));
}

TEST(Npy, RefusesEveryCutOfAFile) {
  const std::string file = Npy(Dict("<i2", "(2,)"), "abcd");
  for (size_t length = 6; length < file.size(); ++length) {
    EXPECT_THAT(Complaint(file.substr(0, length)), HasSubstr("cut short")) << length;
  }
}

TEST(Npy, WritesWhatNumPyWrites) {
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(Encode(TensorOf<int16_t>(PREHEAT_I16, {2}, {1, -2})),
            Npy(header + std::string(117 - header.size(), ' ') + "\n", "\1\0\xfe\xff"s));
}

TEST(Npy, WritesAStringAsCodePoints) {
  Value text = TensorOf<uint8_t>(PREHEAT_U8, {4}, {'a', 0xE2, 0x82, 0xAC});
  text.kind = PREHEAT_STRING;
  EXPECT_THAT(Encode(text), testing::AllOf(HasSubstr("'<U2'"), testing::EndsWith("a\0\0\0\xac\x20\0\0"s)));
}

TEST(Npy, EveryDTypeComesBack) {
  for (int dtype = PREHEAT_BOOL; dtype <= PREHEAT_C128; ++dtype) {
    Value tensor = Value::Zeros(static_cast<preheat_dtype>(dtype), {2, 3});
    tensor.bytes[1] = std::byte{1};
    const Value again = Decode(Encode(tensor));
    EXPECT_EQ(again.dtype, tensor.dtype);
    EXPECT_EQ(again.sizes, tensor.sizes);
    EXPECT_EQ(again.bytes, tensor.bytes);
  }
}

}  // namespace
}  // namespace preheat::cli
