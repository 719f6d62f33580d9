// The menu. Its wording is what ESP-IDF's host tools look for.
#pragma once

#include "assertions.h"

#ifndef TEST_MENU_ALLOWED_LEAK
#define TEST_MENU_ALLOWED_LEAK 0
#endif

namespace TestMenu {

// What follows `text` if the flash holds it at `flash`, or else null.
static inline const char *after(const char *flash, const char *text) {
  for (; *text; text++, flash++) {
    if (TEST_MENU_READ(flash) != *text) return 0;
  }
  return flash;
}

static inline const char *findTag(const Case &which, const char *text) {
  for (const char *at = which.field(TAGS); TEST_MENU_READ(at) != SEPARATOR; at++) {
    if (const char *rest = after(at, text)) return rest;
  }
  return 0;
}

static inline void sayParts(const Case &which) {
  const char *at = which.field(PARTS);
  for (int number = 1; TEST_MENU_READ(at); number++) {
    TEST_MENU_SAY("\t("), sayNumber(number), TEST_MENU_SAY(")\t\"");
    for (char letter; (letter = TEST_MENU_READ(at)) && (at++, letter != ',');) {
      if (letter != ' ') say(letter);
    }
    TEST_MENU_SAY("\"\r\n");
  }
}

static inline void sayMenu() {
  TEST_MENU_SAY("\r\nHere's the test menu, pick your combo:\r\n");
  int number = 0;
  for (const Case *which = state().first; which; which = which->next) {
    say('('), sayNumber(++number), TEST_MENU_SAY(")\t\""), sayFlash(which->field(NAME)), TEST_MENU_SAY("\" ");
    // pytest-embedded-idf cannot read a line with no tag.
    TEST_MENU_READ(which->field(TAGS)) == SEPARATOR ? TEST_MENU_SAY("[untagged]") : sayFlash(which->field(TAGS));
    endLine();
    sayParts(*which);
  }
  TEST_MENU_SAY("\r\nEnter test for running.\r\n");
}

// Asks for the stage or role, if the case has several. Null if the answer names none.
static inline Function chooseFunction(const Case &which) {
  if (!TEST_MENU_READ(which.field(PARTS))) return which.functions[0];
  sayParts(which);
  const char *answer;
  while (!*(answer = awaitLine())) sayParts(which);
  int wanted = atoi(answer);
  for (int index = 0; which.functions[index]; index++) {
    if (index + 1 == wanted) return which.functions[index];
  }
  return 0;
}

static inline Outcome run(const Case &which) {
  TEST_MENU_SAY("Running "), sayFlash(which.field(NAME)), TEST_MENU_SAY("...\r\n");
  state().running = &which;
  state().allowedLeak = TEST_MENU_ALLOWED_LEAK;
  long line = Case::numberAt(which.field(LINE));
  Function function = chooseFunction(which);
  if (!function) return beginFailure(line), TEST_MENU_SAY("No such stage or role\r\n"), FAILED;

  long before = heapUsed();
  Outcome outcome = call(function);
  long leaked = heapUsed() - before;
  if (outcome != PASSED) return outcome;
  if (const char *limit = findTag(which, "[leaks=")) state().allowedLeak = Case::numberAt(limit);
  if (leaked > state().allowedLeak && !findTag(which, "[leaks]")) {
    beginFailure(line), TEST_MENU_SAY("Leaked "), sayNumber(leaked);
    TEST_MENU_SAY(" bytes of heap, more than the allowed "), sayNumber(state().allowedLeak), endLine();
    return FAILED;
  }
  sayPlace(line), TEST_MENU_SAY("PASS\r\n");
  return PASSED;
}

static inline bool isChosen(const Case &which, int number, const char *choice) {
  if (*choice == '*') return true;
  if (*choice == '[') return findTag(which, choice);
  if (*choice == '!') return !findTag(which, choice + 1);
  if (*choice != '"') return atoi(choice) == number;
  const char *name = which.field(NAME);
  for (choice++; *choice && *choice == TEST_MENU_READ(name); choice++) name++;
  return choice[0] == '"' && !choice[1] && TEST_MENU_READ(name) == SEPARATOR;
}

static inline void runChosen(const char *typed) {
  char choice[sizeof line().text];  // A case may read lines of its own.
  strcpy(choice, typed);
  int counts[3] = {}, number = 0;
  for (const Case *which = state().first; which; which = which->next) {
    if (isChosen(*which, ++number, choice)) counts[run(*which)]++;
  }
  if (freeHeap() >= 0) TEST_MENU_SAY("Free heap: "), sayNumber(freeHeap()), endLine();
  TEST_MENU_SAY("\r\n-----------------------\r\n");
  sayNumber(counts[PASSED] + counts[FAILED] + counts[IGNORED]), TEST_MENU_SAY(" Tests ");
  sayNumber(counts[FAILED]), TEST_MENU_SAY(" Failures "), sayNumber(counts[IGNORED]), TEST_MENU_SAY(" Ignored \r\n");
  counts[FAILED] ? TEST_MENU_SAY("FAIL\r\n") : TEST_MENU_SAY("OK\r\n");
  TEST_MENU_SAY("Enter next test, or 'enter' to see menu\r\n");
}

// Call it from setup(), after Serial.begin().
static inline void begin() {
  connectOutput();
  TEST_MENU_SAY("\r\nPress ENTER to see the list of tests.\r\n");
}

// Call it from loop().
static inline void poll() {
  if (const char *typed = pollLine()) *typed ? runChosen(typed) : sayMenu();
}

}  // namespace TestMenu
