#include "corpus/format/limits.h"
#include "corpus/format/testing.h"

namespace stridefuzz {
namespace {

constexpr std::string_view kEverything = R"(stridefuzz case 2
# A note.
dynamic

fn(a, b):
  rows = sym_size.int(a, 0)
  tail = slice.Tensor(a, 0, (rows - 1) * 2 // max(rows, 1), None) @python
  low, high = split.Tensor(tail, 1) @stage="a \"norm\"\012"
  with no_grad, preserve_version(b):
    set_.source_Tensor(b, tail)
  c = mylib::op.overload([a, None], -inf, nan, complex(1.0, -0.5), "text", dtype=float64, flag=True)
  return tail, b

call:
  x = tensor(float32, [3, 2], [1, 2, 3, 4, 5, 6], requires_grad=True)
  return x, x

after(a, b, tail, c):
  backward(tail, retain_graph=True)
)";

constexpr std::string_view kConstructs = R"(stridefuzz case 2
dynamic auto
under no_grad
option inplace_buffers=False
option cpp.simdlen=256
warm_cache

def update(cache, x):
  copy_(cache, x)

def twice(x):
  y = mul.Tensor(x, 2)
  return y

fn(cache @buffer, x, scale @number):
  invoke(update, cache, x) @as="custom_op"
  p = any(x) @graph_break
  y = cond(p, twice, twice, [x])
  return y

call:
  c = tensor(float32, [2])
  number = tensor(int64, [], [3])
  return c, c, number

call spare:
  c = tensor(float32, [2])
  number = tensor(int64, [], [4])
  return c, c, number
)";

std::string error_in(const std::string& text) {
  return message_from([&] { parse_case(text, "f.case"); });
}

std::string with_body(const std::string& body) {
  return "stridefuzz case 1\nfn(a):\n" + body + "\ncall:\n  x = tensor(float32, [2])\n  return x\n";
}

TEST(Format, PrintsWhatItParsed) { EXPECT_EQ(print_case(parse_case(kEverything)), kEverything); }

TEST(Format, ACaseIsWrittenInTheLowestVersionThatHoldsIt) {
  EXPECT_EQ(print_case(parse_case(kConstructs)), kConstructs);
  EXPECT_EQ(print_case(parse_case(replace_all(kEverything, "case 2", "case 1"))), kEverything);
}

TEST(Format, AWrongConstructIsNamed) {
  const auto error_with = [](std::string_view from, std::string_view to) {
    return error_in(replace_all(kConstructs, from, to));
  };
  EXPECT_THAT(error_with("@buffer", "@bufer"), HasSubstr("one of number, parameter, buffer"));
  EXPECT_THAT(error_with("inplace_buffers", "cpp_wrapper"), HasSubstr("one of aggressive_fusion"));
  EXPECT_THAT(error_with("invoke(update", "invoke(updat"), HasSubstr("the nearest name is 'update'"));
  EXPECT_THAT(error_with("\ncall:", "\ncall spare:"), HasSubstr("spare calls come after the others"));
  EXPECT_THAT(error_with("return c, c, number", "return 1, c, number"), HasSubstr("a number for 'cache'"));
}

TEST(Format, LayoutChangesNothing) {
  const Case plain = parse_case(kEverything);
  const auto changed = [](std::string_view from, std::string_view to) {
    return parse_case(replace_all(kEverything, from, to));
  };
  EXPECT_EQ(parse_case("\xEF\xBB\xBF" + std::string(kEverything)), plain);
  EXPECT_EQ(changed("\n", "\r\n"), plain);
  EXPECT_EQ(changed("  ", "\t"), plain);
  EXPECT_EQ(changed("\n", "  # why\n\n \t\n"), plain);
  EXPECT_EQ(changed(", ", " ,"), plain);
  EXPECT_EQ(changed("[3, 2]", "[\n3,\n  2,\n]"), plain);
  EXPECT_EQ(changed("sym_size.int", "aten::sym_size.int"), plain);
  EXPECT_NE(changed("rows - 1", "rows - 2"), plain);
}

TEST(Format, ANameMayBeAssignedAgain) {
  const Case program = parse_case(with_body("  a = t(a)\n  a = t(a)\n  return a"));
  EXPECT_EQ(index_of(program.fn.returns[0]), 2);
  EXPECT_EQ(parse_case(print_case(program)), program);
}

TEST(Format, AnErrorGivesItsPlaceAndCause) {
  EXPECT_EQ(error_in(with_body("  tail = t(a)\n  return tial")),
            "f.case:4:10: 'tial' is not defined; the nearest name is 'tail'");
  EXPECT_THAT(error_in(with_body("  t(a")), HasSubstr("f.case:4:1: expected ',' or ')'"));
  EXPECT_THAT(error_in(with_body("  view(a, (1, 2))")),
              HasSubstr("3:13: a list is written in square brackets"));
  EXPECT_THAT(error_in(with_body("  add.Tensor(a, 99999999999999999999)")),
              HasSubstr("does not fit in 64 bits"));
  EXPECT_THAT(error_in(with_body("  t(t(a))")), HasSubstr("an argument cannot call an operator"));
  EXPECT_THAT(error_in(""), HasSubstr("f.case:1:1: expected the header"));
  EXPECT_THAT(error_in("\xFF\xFEs"), HasSubstr("UTF-16"));
  EXPECT_THAT(error_in("stridefuzz case 3\n"),
              HasSubstr("version 3, and this release reads up to version 2"));
  EXPECT_THAT(error_in("stridefuzz case 1\nfn(a):\n"), HasSubstr("needs at least one 'call:'"));
  EXPECT_THAT(error_in("stridefuzz case 1\nfn(a):\ncall:\n"),
              HasSubstr("returns 0 arguments, but fn takes 1"));
}

TEST(Format, RefusesWhatIsPastALimit) {
  EXPECT_THAT(error_in(std::string(limits::kFileBytes + 1, '#')), HasSubstr("larger than the limit"));
  for (const char* opener : {"[", "(", "-", "1 + "}) {
    EXPECT_THAT(error_in(with_body("  view(a, " + repeated(opener, 100'000))),
                HasSubstr("levels of nesting"));
  }
  EXPECT_THAT(error_in(with_body(repeated("  t(a)\n", limits::kStatements))), HasSubstr("20000 statements"));
  EXPECT_NO_THROW(parse_case(with_body(repeated("  t(a)\n", limits::kStatements - 1))));
  EXPECT_THAT(error_in(with_body("  " + repeated("n", 201) + "(a)")), HasSubstr("200 characters"));
}

}  // namespace
}  // namespace stridefuzz
