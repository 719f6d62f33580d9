void setup() { int spare; }

void loop() {}
