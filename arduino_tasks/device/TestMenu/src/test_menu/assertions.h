// Unity's most used assertions, for a sketch that does not have Unity itself.
#pragma once

#include <stdio.h>
#include <string.h>

#include "cases.h"

namespace TestMenu {

static inline void sayFile(const Case &which) {
  for (int i = 0; i < FILE_SIZE && TEST_MENU_READ(which.description + i); i++) say(TEST_MENU_READ(which.description + i));
}

// The start of Unity's `file:line:name:RESULT`.
static inline void sayPlace(long line) {
  sayFile(*state().running);
  say(':'), sayNumber(line), say(':');
  sayFlash(state().running->field(NAME));
  say(':');
}

static inline void beginFailure(long line) { sayPlace(line), TEST_MENU_SAY("FAIL: "); }

#ifdef UNITY_FRAMEWORK_H

// Unity prints its own failures, with putchar unless it is configured otherwise.
static inline Outcome call(Function function) {
  char file[FILE_SIZE + 1] = {}, name[64] = {};
  const char *flashName = state().running->field(NAME);
  for (int i = 0; i < FILE_SIZE; i++) file[i] = TEST_MENU_READ(state().running->description + i);
  for (size_t i = 0; i < sizeof name - 1 && TEST_MENU_READ(flashName + i) != SEPARATOR; i++) {
    name[i] = TEST_MENU_READ(flashName + i);
  }
  UnityBegin(file);
  Unity.CurrentTestName = name;
  if (TEST_PROTECT()) setUp(), function();
  if (TEST_PROTECT()) tearDown();
  fflush(stdout);
  if (!Unity.CurrentTestFailed && !Unity.CurrentTestIgnored) return PASSED;
  endLine();
  return Unity.CurrentTestFailed ? FAILED : IGNORED;
}

static inline void connectOutput() {
#ifdef __AVR__
  static FILE stream;
  auto put = [](char letter, FILE *) { return say(letter), 0; };
  fdev_setup_stream(&stream, put, 0, _FDEV_SETUP_WRITE);
  if (!stdout) stdout = &stream;
#endif
}

}  // namespace TestMenu

#else

static inline Outcome call(Function function) {
  switch (setjmp(state().abort)) {
    case 0:
      function();
      return PASSED;
    case IGNORED:
      return IGNORED;
    default:
      return FAILED;
  }
}

static inline void connectOutput() {}

static inline void leave(Outcome outcome) {
  endLine();
  longjmp(state().abort, outcome);
}

static inline void check(bool holds, int line, const char *flashMessage) {
  if (!holds) beginFailure(line), sayFlash(flashMessage), leave(FAILED);
}

static inline void checkSaying(bool holds, int line, const char *message) {
  if (!holds) beginFailure(line), say(message), leave(FAILED);
}

static inline void checkWithin(long long delta, long long expected, long long actual, int line) {
  if ((actual < expected ? (unsigned long long)expected - actual : (unsigned long long)actual - expected) <=
      (unsigned long long)delta) {
    return;
  }
  beginFailure(line);
  TEST_MENU_SAY("Expected "), sayNumber(expected), TEST_MENU_SAY(" Was "), sayNumber(actual);
  leave(FAILED);
}

static inline void checkText(const char *expected, const char *actual, int line) {
  if (expected && actual && !strcmp(expected, actual)) return;
  beginFailure(line);
  TEST_MENU_SAY("Expected '"), say(expected ? expected : ""), TEST_MENU_SAY("' Was '"), say(actual ? actual : ""), say('\'');
  leave(FAILED);
}

static inline bool isNear(double delta, double expected, double actual) {
  return actual - expected <= delta && expected - actual <= delta;
}

static inline void ignore(int line, const char *message) {
  sayPlace(line), TEST_MENU_SAY("IGNORE");
  if (message) TEST_MENU_SAY(": "), say(message);
  leave(IGNORED);
}

}  // namespace TestMenu

// As in Unity, a failed assertion ends the case at once, with no destructor run.
#define TEST_MENU_CHECK(condition, text) TestMenu::check((condition), __LINE__, TEST_MENU_TEXT(text))
#define TEST_ASSERT(condition) TEST_MENU_CHECK(!!(condition), "Expected " #condition)
#define TEST_ASSERT_TRUE(condition) TEST_MENU_CHECK(!!(condition), "Expected " #condition)
#define TEST_ASSERT_FALSE(condition) TEST_MENU_CHECK(!(condition), "Expected not " #condition)
#define TEST_ASSERT_NULL(pointer) TEST_MENU_CHECK(!(pointer), "Expected null: " #pointer)
#define TEST_ASSERT_NOT_NULL(pointer) TEST_MENU_CHECK(!!(pointer), "Expected not null: " #pointer)
#define TEST_ASSERT_NOT_EQUAL(a, b) TEST_MENU_CHECK((a) != (b), "Expected " #a " != " #b)
#define TEST_ASSERT_EQUAL(expected, actual) TestMenu::checkWithin(0, (expected), (actual), __LINE__)
#define TEST_ASSERT_EQUAL_INT(expected, actual) TEST_ASSERT_EQUAL(expected, actual)
#define TEST_ASSERT_INT_WITHIN(delta, expected, actual) TestMenu::checkWithin((delta), (expected), (actual), __LINE__)
#define TEST_ASSERT_FLOAT_WITHIN(delta, expected, actual) \
  TEST_MENU_CHECK(TestMenu::isNear((delta), (expected), (actual)), "Expected " #actual " within " #delta " of " #expected)
#define TEST_ASSERT_EQUAL_STRING(expected, actual) TestMenu::checkText((expected), (actual), __LINE__)
#define TEST_ASSERT_MESSAGE(condition, message) TestMenu::checkSaying(!!(condition), __LINE__, (message))
#define TEST_FAIL_MESSAGE(message) TestMenu::checkSaying(false, __LINE__, (message))
#define TEST_FAIL() TEST_MENU_CHECK(false, "Failed")
#define TEST_IGNORE_MESSAGE(message) TestMenu::ignore(__LINE__, (message))
#define TEST_IGNORE() TestMenu::ignore(__LINE__, 0)

#endif
