// Says nothing until it is asked, as a board must whose start the host cannot see.
void setup() { Serial.begin(115200); }

void loop() {
  if (Serial.read() == '?') Serial.println("ready");
}
