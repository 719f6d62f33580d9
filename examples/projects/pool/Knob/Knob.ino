void setup() {
  Serial.begin(115200);
  Serial.println(analogRead(A0));
}

void loop() {}
