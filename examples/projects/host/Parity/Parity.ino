void setup() { Serial.begin(115200); }

void loop() {
  int digit = Serial.read() - '0';
  if (digit >= 0 && digit <= 9) Serial.println(digit % 2 ? "odd" : "even");
}
