// Prints the whole degrees from an LM75 once a second, and says so when the sensor does not answer.
#include <Wire.h>

const int SENSOR = 0x48;
const int TEMPERATURE_REGISTER = 0;

void setup() {
  Serial.begin(115200);
  Wire.begin();
}

void loop() {
  Wire.beginTransmission(SENSOR);
  Wire.write(TEMPERATURE_REGISTER);
  if (Wire.endTransmission() == 0 && Wire.requestFrom(SENSOR, 1) == 1) {
    Serial.print((int8_t)Wire.read());
    Serial.println(" C");
  } else {
    Serial.println("sensor missing");
  }
  delay(1000);
}
