#include "Average.h"

int average(int a, int b) { return (long(a) + b) / 2; }
