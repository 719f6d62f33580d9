// Each press of a button toggles the LED. A level counts once it has lasted for 20 ms.
const int BUTTON = 2;
const unsigned long SETTLE_MS = 20;

int lastReading = HIGH;
int settledLevel = HIGH;
unsigned long changedAt;

void setup() {
  pinMode(BUTTON, INPUT_PULLUP);
  pinMode(LED_BUILTIN, OUTPUT);
}

void loop() {
  int reading = digitalRead(BUTTON);
  if (reading != lastReading) {
    lastReading = reading;
    changedAt = millis();
  }
  if (reading != settledLevel && millis() - changedAt >= SETTLE_MS) {
    settledLevel = reading;
    if (reading == LOW) digitalWrite(LED_BUILTIN, !digitalRead(LED_BUILTIN));
  }
}
