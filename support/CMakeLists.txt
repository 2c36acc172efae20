stridefuzz_library(support
  SOURCES files.cpp markup.cpp process.cpp shared_library.cpp text.cpp
  USES nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
