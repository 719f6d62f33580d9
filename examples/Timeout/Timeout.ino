// Switches a heater off when nobody has been seen for an hour.
const int MOTION = 2;
const int HEATER = 8;
const unsigned long HOUR_MS = 60UL * 60 * 1000;

unsigned long seenAt;

void setup() {
  pinMode(MOTION, INPUT);
  pinMode(HEATER, OUTPUT);
}

void loop() {
  if (digitalRead(MOTION)) seenAt = millis();
  digitalWrite(HEATER, millis() - seenAt < HOUR_MS);
  delay(100);
}
