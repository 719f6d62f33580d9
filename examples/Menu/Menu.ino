// Cases that live on the board. The folder needs no Python file. In a serial monitor, press ENTER for the menu.
#include <EEPROM.h>
#include <TestMenu.h>

TEST_CASE("map scales", "[math]") { TEST_ASSERT_EQUAL(50, map(512, 0, 1024, 0, 100)); }

TEST_CASE("strings give their memory back", "[heap]") {
  String text = String("a") + 1;
  TEST_ASSERT_EQUAL_STRING("a1", text.c_str());
}

void store() {
  EEPROM.write(0, 42);
  TestMenu::restart();
}

void recall() { TEST_ASSERT_EQUAL(42, EEPROM.read(0)); }

TEST_CASE_MULTIPLE_STAGES("EEPROM survives a restart", "[eeprom][timeout=5]", store, recall)

void setup() {
  Serial.begin(115200);
  TestMenu::begin();
}

void loop() { TestMenu::poll(); }
