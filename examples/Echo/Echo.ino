// Answers each number with its double.
void setup() {
  Serial.begin(115200);
  Serial.println("started");
}

void loop() {
  if (!Serial.available()) return;
  long number = Serial.readStringUntil('\n').toInt();
  Serial.print("double=");
  Serial.println(2 * number);
}
