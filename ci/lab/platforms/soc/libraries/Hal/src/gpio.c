#include "Hal.h"

int hal_gpio(void) { return 0; }
