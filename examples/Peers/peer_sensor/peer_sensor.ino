void setup() {
  Serial.begin(115200);
  Serial.println("reading=35");
}

void loop() {}
