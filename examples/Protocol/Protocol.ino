// The least that ArduTest's protocol needs, written out. A real suite would use the ArduTest library.
void say(const String &line) { Serial.println("AT < " + line); }

void setup() {
  Serial.begin(115200);
  say("READY");
}

void loop() {
  if (!Serial.available()) return;
  String command = Serial.readStringUntil('\n');
  if (command == "AT > HELLO 1") say("HELLO 1 Protocol 1.0");
  if (command == "AT > LIST") {
    say("TEST delay_waits");
    say("END_LIST");
  }
  if (command == "AT > RUN delay_waits") {
    say("RUNNING delay_waits");
    unsigned long start = millis();
    delay(20);
    unsigned long waited = millis() - start;
    say(String("METRIC delay_waits ms ") + waited);
    say(waited >= 19 ? "RESULT delay_waits passed" : "RESULT delay_waits failed");
  }
}
