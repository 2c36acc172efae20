stridefuzz_library(support
  SOURCES
    activity.cpp captured_output.cpp console.cpp files.cpp leak_check.cpp markup.cpp process.cpp shared_library.cpp text.cpp
    usage.cpp warnings.cpp
  USES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
