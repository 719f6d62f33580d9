// Raises an alarm when a reading is too high.
void setup() {
  Serial.begin(115200);
  Serial.println("started");
}

void loop() {
  if (Serial.available()) Serial.println(Serial.readStringUntil('\n').toInt() > 30 ? "alarm" : "calm");
}
