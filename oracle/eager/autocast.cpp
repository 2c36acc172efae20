#include "oracle/eager/autocast.h"

#include <ATen/autocast_mode.h>

namespace stridefuzz::oracle {

Autocast::Autocast(bool is_on) : is_on_(is_on) {
  if (is_on_) at::autocast::set_autocast_enabled(at::kCPU, true);
}

Autocast::~Autocast() {
  if (!is_on_) return;
  at::autocast::set_autocast_enabled(at::kCPU, false);
  at::autocast::clear_cache();
}

}  // namespace stridefuzz::oracle
