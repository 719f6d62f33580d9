#include "Radio.h"

#ifndef CHANNEL
#define CHANNEL 1
#endif

int radioChannel() { return CHANNEL; }
