// What differs from host to host: a GPU that faults, scripts/gpu, wheels, compilers and GitHub's runners.

#include "fuzzers/cli/testing.h"

namespace stridefuzz::cli {
namespace {

constexpr const char* kVector = ";call:;x = tensor(float32, [4]);return x";
constexpr const char* kStandIn = "LD_LIBRARY_PATH=$LIBRARIES/stand_in STRIDEFUZZ_NVRTC=libcuda.so.1 ";
constexpr const char* kScript =
    "STRIDEFUZZ_BUILD=$LIBRARIES/.. STRIDEFUZZ_OUT=out $ROOT/fuzzers/measure/gpu_on_the_stand_in.sh ";

class GpuHost : public Shell {
 protected:
  void SetUp() override {
    const std::string version = run("stridefuzz --version").out;
    if (contains(version, "without CUDA")) GTEST_SKIP() << "it needs CUDA's headers";
    if (contains(version, "+cu")) GTEST_SKIP() << "this PyTorch's own CUDA part would be loaded";
    write_case("cases/1.case", std::string("fn(a):;b = sin(a);return b") + kVector);
    // It has no sine, and reads nothing.
    write_case("cases/2.case", "fn(a):;b = ones_like(a);return b;call:;x = tensor(float32, [2]);return x");
  }
};

TEST_F(GpuHost, AFaultInCudaEagerCostsOnlyItsOwnCase) {
  const std::string faulty = std::string("STAND_IN_FAULTS_IN=aten::sin ") + kStandIn;
  EXPECT_EQ(outcomes("cases --target engine:cuda --device cuda", faulty), "invalid agreed");
  const Outcome hunt = run(faulty +
                           "stridefuzz fuzz --target engine:cuda --device cuda --allow-op sin --allow-op neg "
                           "--runs 200 --seed 1 --json");
  ASSERT_EQ(hunt.status, 0) << hunt.err;
  EXPECT_GT(hunt.json()["invalid"], 0);
  EXPECT_GT(hunt.json()["agreed"], 0);
}

TEST_F(GpuHost, AFaultInAKernelIsACrashOfItsCase) {
  for (const std::string device : {"cpu", "cuda"}) {
    const std::string flags = " --target engine:cuda --pass $LIBRARIES/bad_access.so --device " + device;
    EXPECT_EQ(outcomes("cases" + flags, kStandIn), "crash agreed") << device;
    expect(1, kStandIn + ("stridefuzz replay cases" + flags), "1 failed");
  }
}

TEST_F(GpuHost, AllStepsAfterTheBuildRunAndLeaveOnlyTheArchive) {
  expect(0,
         std::string("CASES=$PWD/cases SIDE=64 SEED=1 ENGINE_SECONDS=1 HUNT_SECONDS=3 ") + kScript +
             "--only-archive corpus planted memcheck racecheck synccheck timings engine resident inductor");
  EXPECT_EQ(run("ls -A out").out, "gpu-results.tar.gz\n");
  const std::string show = "tar -xOf out/gpu-results.tar.gz gpu-results/";
  EXPECT_EQ(run(show + "summary.txt | grep -c ': passed'").out, "9\n");
  expect(0, show + "timings.log", "| a square product |");
}

TEST_F(GpuHost, ASanitizerThatMissesThePlantedFaultFailsItsStep) {
  write("blind/compute-sanitizer", "#!/bin/sh\nwhile [ ! -x \"$1\" ]; do shift; done\nexec \"$@\"\n");
  expect(1,
         std::string(
             "chmod +x blind/*; PATH=$PWD/blind:$PATH STRIDEFUZZ_BUILD=$LIBRARIES/.. STRIDEFUZZ_OUT=out ") +
             kStandIn + "$ROOT/scripts/gpu planted",
         "planted: FAILED");
}

TEST_F(GpuHost, StepsThatHangDoNotOutlastTheDeadline) {
  write("hung/compute-sanitizer", "#!/bin/sh\nexec sleep 600\n");
  write("hung/python3", "#!/bin/sh\n");
  expect(1,
         "chmod +x hung/*; PATH=$PWD/hung:$PATH STRIDEFUZZ_BUILD=$LIBRARIES/.. STRIDEFUZZ_OUT=out timeout 60 "
         "$ROOT/scripts/gpu --within 4 memcheck racecheck synccheck");
  const std::string summary = run("tar -xOf out/gpu-results.tar.gz gpu-results/summary.txt").out;
  for (const std::string step : {"memcheck", "racecheck", "synccheck"})
    EXPECT_THAT(summary, HasSubstr(step + ": FAILED: "));
}

TEST_F(GpuHost, ASeedHasBarriersInALoop) {
  expect(0,
         "stridefuzz compile $ROOT/corpus/seeds/tiled-product.case --emit cuda | sed -n '/__global__/,$p' | "
         "sed -n '/^  for /,/^  }/p'",
         "__syncthreads");
}

TEST_F(GpuHost, NvrtcGetsTheBuiltinsBesideIt) {
  write("nvrtc.cpp", R"(#include <dlfcn.h>
#include <stdlib.h>
extern "C" int nvrtcVersion(int* major, int* minor) { *major = 99, *minor = 1; return 0; }
extern "C" int nvrtcCreateProgram() { exit(dlopen("libnvrtc-builtins.so.99.1", RTLD_NOW) ? 42 : 43); }
)");
  const std::string build = STRIDEFUZZ_CXX " -shared -fPIC nvrtc.cpp -o wheel/";
  const std::string compile =
      "STRIDEFUZZ_NVRTC=$PWD/wheel/libnvrtc.so.99 stridefuzz compile cases/1.case --emit ptx";
  expect(0, "mkdir wheel && " + build + "libnvrtc.so.99");
  expect(3, compile, "exited with status 43");
  expect(0, build + "libnvrtc-builtins.so.99.1 -Wl,-soname,libnvrtc-builtins.so.99.1");
  expect(3, compile, "exited with status 42");
}

/// A copy of the checkout, with the files of a wheel in a virtual environment inside it. It is only
/// configured.
class Checkout : public Shell {
 protected:
  void SetUp() override {
    expect(0, "cp -r $ROOT/{CMakeLists.txt,cmake,corpus,engine,fuzzers,oracle,repro,scripts,support} .");
    for (const std::string file :
         {"__init__.py", "include/ATen/ATen.h", "include/fmt/format.h", "include/CLI/CLI.hpp",
          "include/nlohmann/json.hpp", "include/torch/csrc/api/include/torch.h", "lib/libtorch_cpu.so",
          "lib/libc10.so"})
      write(".venv/torch/" + file, "");
    write(".venv/torch/version.py", "__version__ = '2.14.1'\n");
  }

  /// How the program would be linked.
  std::string configure(const std::string& flags) const {
    expect(0,
           "CMAKE_PREFIX_PATH= PYTHONPATH=$PWD/.venv cmake -B build -G 'Unix Makefiles' "
           "-DCMAKE_CXX_COMPILER=" STRIDEFUZZ_CXX
           " -DPython3_EXECUTABLE=$(type -P python) -DSTRIDEFUZZ_FETCH=OFF " +
               flags);
    return read("build/fuzzers/CMakeFiles/stridefuzz.dir/link.txt");
  }
};

TEST_F(Checkout, TheProgramFindsAWheelInsideItAndTakesThatWheelsFmt) {
  write("fmt/fmt-config-version.cmake", "set(PACKAGE_VERSION 10.0)\nset(PACKAGE_VERSION_COMPATIBLE TRUE)\n");
  write("fmt/fmt-config.cmake",
        "add_library(fmt::fmt INTERFACE IMPORTED)\ntarget_link_libraries(fmt::fmt INTERFACE system_fmt)\n");
  const std::string link = configure("-Dfmt_DIR=$PWD/fmt");
  EXPECT_THAT(link, testing::ContainsRegex("-rpath,[^ ]*/.venv/torch/lib"));
  EXPECT_THAT(link, testing::Not(HasSubstr("system_fmt")));
  EXPECT_THAT(read("build/fuzzers/CMakeFiles/stridefuzz.dir/flags.make"), HasSubstr("FMT_HEADER_ONLY"));
}

TEST_F(Checkout, LibFuzzerIsFoundInAFolderForItsArchitecture) {
  if (!contains(run("stridefuzz --version").out, "by Clang")) GTEST_SKIP() << "it needs Clang";
  write("libclang_rt.fuzzer_no_main.a", "");
  write("clang++",
        "#!/bin/sh\ncase $1 in -print-file-name=*) echo \"$(dirname \"$0\")/${1#*=}\" ;; *) "
        "exec " STRIDEFUZZ_CXX " \"$@\" ;; esac\n");
  expect(0, "chmod +x clang++");
  EXPECT_THAT(configure("-DCMAKE_CXX_COMPILER=$PWD/clang++"), HasSubstr("libclang_rt.fuzzer_no_main.a"));
}

using Action = Shell;

TEST_F(Action, PutsNothingButStridefuzzOnThePath) {
  // The step is the indented lines that end with the one that adds to the path.
  expect(0, R"(sed -n '/run: |/{z;h;d}; H; />>"$GITHUB_PATH"/{x;p}' $ROOT/action.yml >step)");
  expect(0,
         "GITHUB_ACTION_PATH=$ROOT RUNNER_TEMP=$PWD GITHUB_PATH=$PWD/path GITHUB_OUTPUT=$PWD/output bash -e "
         "step");
  EXPECT_EQ(run("ls $(cat path)").out, "stridefuzz\n");
  expect(0, "test $(cat path)/stridefuzz -ef $ROOT/scripts/stridefuzz");
}

}  // namespace
}  // namespace stridefuzz::cli
