// Prints results in Unity's format. A real suite would get these lines from the Unity library.
int tests, failures;

void report(int line, const char *name, bool passed) {
  tests++;
  failures += !passed;
  Serial.println(String("UnityOutput.ino:") + line + ":" + name + (passed ? ":PASS" : ":FAIL"));
}

void setup() {
  Serial.begin(115200);
  report(__LINE__, "map_scales", map(512, 0, 1024, 0, 100) == 50);
  report(__LINE__, "constrain_clips", constrain(300, 0, 255) == 255);
  Serial.println("-----------------------");
  Serial.println(String(tests) + " Tests " + failures + " Failures 0 Ignored");
  Serial.println(failures ? "FAIL" : "OK");
}

void loop() {}
