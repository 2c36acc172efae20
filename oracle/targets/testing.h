#pragma once

#include "corpus/format/testing.h"
#include "oracle/targets/registry.h"

namespace stridefuzz::oracle {

inline bool uses(const Case& program, const std::string& op) {
  return std::ranges::count(program.fn.statements, op, &Statement::op) > 0;
}

/// `fn` is one call of `op` on a vector.
inline Case case_of(const std::string& op) {
  return brief_case("fn(a):;b = " + op + "(a);return b;call:;x = tensor(float32, [2]);return x");
}

/// What a test does inside the target's process.
struct Tampering {
  std::function<void(Case&)> before_judging = [](Case&) {};  // The engine gets what it leaves of the case.
  std::function<void(std::span<const Case>)> before_preparing = [](std::span<const Case>) {};
  std::function<bool()> is_spent = [] { return false; };
  std::size_t batch_size = 1;
};

/// Adds a target that is the engine, tampered with.
inline TargetOptions tampered_engine(const Tampering& tampering) {
  struct Tampered : Target {
    explicit Tampered(Tampering given) : tampering(std::move(given)) {}
    void prepare(std::span<const Case> batch) override { tampering.before_preparing(batch); }
    bool is_spent() const override { return tampering.is_spent(); }
    Verdict judge(const Case& program, const Reference& reference) override {
      Case changed = program;
      tampering.before_judging(changed);
      return engine->judge(changed, reference);
    }
    Tampering tampering;
    std::unique_ptr<Target> engine = make_target({});
  };
  add_target({{"tampered"}, "", [tampering](const TargetOptions& options) {
                Description target = describe(options.named("engine"));
                target.start = [tampering] { return std::make_unique<Tampered>(tampering); };
                target.batch_size = tampering.batch_size;
                target.locate = [](const Experiments&) { return Blame{"the tampering"}; };
                return target;
              }});
  return {.name = "tampered"};
}

/// It takes each call of one operator for a call of another.
inline Tampering mistaking(const std::map<std::string, std::string>& operators) {
  return {.before_judging = [operators](Case& program) {
    for (Statement& statement : program.fn.statements) {
      if (operators.contains(statement.op)) statement.op = operators.at(statement.op);
    }
  }};
}

}  // namespace stridefuzz::oracle
