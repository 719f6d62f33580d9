#include <Average.h>

void setup() {
  Serial.begin(115200);
  Serial.println(average(30000, 32000));
}

void loop() {}
