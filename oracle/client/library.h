#pragma once

#include <string>
#include <vector>

#include "support/json.h"

// --library: a shared library, a Python file, or the name of a Python module.
namespace stridefuzz::oracle {

/// A file's absolute path, or a module's name as it is.
std::string library_name(const std::string& given);

/// Makes its operators known to this process and its children. Throws InputError if it cannot, or if there
/// are none.
void load_library(const std::string& name, const std::string& python);

/// The calls that the `samples` of Python libraries give for an overload, as stridefuzz/_passes/libraries.py
/// describes them.
std::vector<Json> samples_of(const std::string& op);

bool libraries_use_triton();

/// For a script.
std::string statements_that_load(const std::vector<std::string>& libraries);

}  // namespace stridefuzz::oracle
