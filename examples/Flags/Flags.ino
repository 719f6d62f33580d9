// build_config.toml decides which of these lines is compiled.
void setup() {
  Serial.begin(115200);
#ifdef FAKE_SENSOR
  Serial.println("sensor=fake");
#else
  Serial.println("sensor=real");
#endif
}

void loop() {}
