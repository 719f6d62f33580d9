void setup() {
  Serial.begin(115200);
  Serial.println("hello");
}

void loop() {}
