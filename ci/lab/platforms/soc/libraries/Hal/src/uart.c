#include "Hal.h"

int hal_uart(void) { return 0; }
