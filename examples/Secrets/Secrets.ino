// WIFI_SSID and VERBOSE come from build_config.toml.
void setup() {
  Serial.begin(115200);
#ifdef VERBOSE
  Serial.println("joining " WIFI_SSID);
#endif
}

void loop() {}
