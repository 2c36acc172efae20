stridefuzz_library(format
  SOURCES format/case.cpp format/constructs.cpp format/dtype.cpp format/edit.cpp format/lex.cpp format/parse.cpp format/print.cpp
  USES stridefuzz_support)
stridefuzz_test(format SOURCES format/format_test.cpp USES stridefuzz_format)
