void setup() {
  Serial.begin(115200);
  light(true);
}

void loop() {}
