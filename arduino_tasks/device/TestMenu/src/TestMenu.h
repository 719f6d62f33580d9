// Test cases that live on the board, behind the serial menu of ESP-IDF's Unity runner.
//
//   #include <TestMenu.h>
//
//   TEST_CASE("adds", "[math]") { TEST_ASSERT_EQUAL(4, 2 + 2); }
//
//   void setup() { Serial.begin(115200); TestMenu::begin(); }
//   void loop() { TestMenu::poll(); }
//
// Include <unity.h> first to use Unity's own assertions. Define TEST_MENU_SERIAL for another port than Serial, and
// TEST_MENU_ALLOWED_LEAK for the bytes of heap that a case may keep by default.
#pragma once

#include "test_menu/assertions.h"
#include "test_menu/cases.h"
#include "test_menu/menu.h"
