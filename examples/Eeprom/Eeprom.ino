// An upload leaves the EEPROM as it is, so a test that needs it blank must ask the sketch to erase it.
#include <EEPROM.h>

void setup() { Serial.begin(115200); }

void loop() {
  int command = Serial.read();
  if (command == 's') EEPROM.update(0, 42);
  if (command == 'e') {
    for (unsigned address = 0; address < EEPROM.length(); address++) EEPROM.update(address, 0xFF);
  }
  if (command > ' ') Serial.println(String("kept=") + EEPROM.read(0));
}
