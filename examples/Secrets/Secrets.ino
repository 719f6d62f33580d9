// WIFI_SSID comes from build_config.toml.
void setup() {
  Serial.begin(115200);
  Serial.println("joining " WIFI_SSID);
}

void loop() {}
