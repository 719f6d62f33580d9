// Says how the core was configured, and then runs the sketch's setup once.
#include "Arduino.h"

#ifndef CORE_BUILD
#error "The platform's core hook did not run."
#endif
#if __has_include("hal_conf_extra.h")
#include "hal_conf_extra.h"
#endif
#if __has_include("generated.h")
#include "generated.h"
#endif
#ifdef NEEDS_SIGNING_HEADER
#include "signing.h"
#endif
#ifndef BUFFER_SIZE
#define BUFFER_SIZE 64
#endif

extern const char variant_name[];

int main() {
  Serial.println(__FILE__);
  Serial.println(SOC_BOARD);
  Serial.println(variant_name);
  Serial.print("buffer ");
  Serial.println(BUFFER_SIZE);
  setup();
}
