void setup() {}

void loop() {}
