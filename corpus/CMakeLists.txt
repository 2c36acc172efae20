stridefuzz_library(format
  SOURCES format/case.cpp format/constructs.cpp format/dtype.cpp format/edit.cpp format/lex.cpp format/parse.cpp format/print.cpp
  USES stridefuzz_support)
# fuzz_parser links copies of these two in their place.
set_source_files_properties(format/lex.cpp format/parse.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
stridefuzz_test(format SOURCES format/format_test.cpp USES stridefuzz_format)
