void setup() {
  Serial.begin(115200);
  delay(500);
  Serial.println(millis());
}

void loop() {}
