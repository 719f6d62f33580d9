// A second tab in the IDE.
void light(bool on) {
  pinMode(LED_BUILTIN, OUTPUT);
  digitalWrite(LED_BUILTIN, on);
  Serial.println(on ? "lamp on" : "lamp off");
}
