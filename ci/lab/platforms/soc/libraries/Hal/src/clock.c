#include "Hal.h"

int hal_clock(void) { return 0; }
