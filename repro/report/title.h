#pragma once

#include "oracle/checks/blame.h"
#include "oracle/printer/printer.h"
#include "oracle/targets/options.h"
#include "repro/reduce/reduce.h"
#include "support/files.h"

// What a list of findings shows of each: a line in plain words, and a rank.
namespace stridefuzz::repro {

/// Such as "[inductor] wrong values from flip and add_, with aliased inputs".
std::string title_of(const Failure& failure, Traits traits, const oracle::TargetOptions& target);
/// Such as "[inductor] wrong values in model.py".
std::string title_of(const oracle::Mismatch& mismatch, const oracle::PythonProgram& program,
                     const oracle::TargetOptions& target);
/// The compiler's name, and then `text`.
std::string labelled(std::string_view text, const oracle::TargetOptions& target);
/// A title as the first note of its case, where the target's whole name stands for the label.
std::string note_on(const std::string& title, const oracle::TargetOptions& target);
/// The kind of wrong result that such a note names.
std::optional<oracle::Kind> kind_in_note(std::string_view note);

/// The worst first.
enum class Harm : std::uint8_t { SilentAndOrdinary, SilentAndExotic, LoudAndOrdinary, LoudAndExotic };

Harm harm_of(oracle::Kind kind, const Traits& traits = {});

/// For a watched program. `place` has the operator or the function, and its line.
std::string title_of(const oracle::Mismatch& mismatch, const oracle::Divergence& divergence,
                     const std::string& place);

}  // namespace stridefuzz::repro
