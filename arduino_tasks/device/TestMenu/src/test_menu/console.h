// Lines in and out, with nothing of Serial but write, available and read.
#pragma once

#include "board.h"

#define TEST_MENU_SAY(literal) TestMenu::sayFlash(TEST_MENU_TEXT(literal))

namespace TestMenu {

const char SEPARATOR = '\x1f';

static inline void say(char letter) { TEST_MENU_SERIAL.write((uint8_t)letter); }

static inline void say(const char *text) {
  while (*text) say(*text++);
}

// Up to the end of the text, or to the first `stop`.
static inline void sayFlash(const char *text, char stop = SEPARATOR) {
  for (char letter; (letter = TEST_MENU_READ(text)) && letter != stop; text++) say(letter);
}

static inline void sayNumber(long long number) {
  if (number < 0) say('-');
  unsigned long long size = number < 0 ? 0 - (unsigned long long)number : number;
  if (size >= 10) sayNumber(size / 10);
  say((char)('0' + size % 10));
}

static inline void endLine() { TEST_MENU_SAY("\r\n"); }

struct Line {
  char text[64];
  uint8_t length;
  bool afterReturn;
};

inline Line &line() {
  static Line shared;
  return shared;
}

// Takes what has arrived. Gives the line once it is whole, whichever line end the serial monitor sends.
static inline const char *pollLine() {
  Line &input = line();
  while (TEST_MENU_SERIAL.available()) {
    char letter = TEST_MENU_SERIAL.read();
    bool endsPair = letter == '\n' && input.afterReturn;
    input.afterReturn = letter == '\r';
    if (endsPair) continue;
    if (letter == '\r' || letter == '\n') {
      input.text[input.length] = 0;
      input.length = 0;
      return input.text;
    }
    if (input.length < sizeof input.text - 1) input.text[input.length++] = letter;
  }
  return 0;
}

static inline const char *awaitLine() {
  const char *text;
  while (!(text = pollLine())) delay(1);
  return text;
}

// The host passes a signal on to the other boards of a multi-device case.
static inline void sendSignal(const char *name, const char *value = 0) {
  TEST_MENU_SAY("Send signal: [");
  say(name);
  if (value) TEST_MENU_SAY("]["), say(value);
  TEST_MENU_SAY("]!\r\n");
}

// Gives the signal's value, which lasts until the next line is read.
static inline const char *waitForSignal(const char *name) {
  TEST_MENU_SAY("Waiting for signal: [");
  say(name);
  TEST_MENU_SAY("]!\r\nPress ENTER once another board has sent it.\r\n");
  return awaitLine();
}

}  // namespace TestMenu
