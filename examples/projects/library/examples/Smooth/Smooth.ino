#include <Average.h>

void setup() { Serial.begin(115200); }

void loop() { Serial.println(average(analogRead(A0), analogRead(A0))); }
