// Declares cases. Each takes ten bytes of RAM on AVR; its name, tags and place stay in flash.
#pragma once

#include <setjmp.h>

#include "console.h"

namespace TestMenu {

// A case's description in flash is its file's name, padded to FILE_SIZE, and then these fields, each after a
// SEPARATOR. The host finds it in the firmware by the first, and so lists the cases with no board.
enum Field { MARK, LINE, NAME, TAGS, PARTS };
const int FILE_SIZE = 32;

typedef void (*Function)();

struct Case {
  const char *description;
  const Function *functions;  // Ends with a null.
  Case *next;

  Case(const char *description, const Function *functions);

  const char *field(Field wanted) const {
    const char *at = description + FILE_SIZE;
    for (int passed = 0; passed <= wanted;) passed += TEST_MENU_READ(at++) == SEPARATOR;
    return at;
  }

  // By file and line, so that a case's number does not depend on the linker.
  bool comesBefore(const Case &other) const {
    for (int i = 0; i < FILE_SIZE; i++) {
      uint8_t mine = TEST_MENU_READ(description + i), theirs = TEST_MENU_READ(other.description + i);
      if (mine != theirs) return mine < theirs;
    }
    return numberAt(field(LINE)) < numberAt(other.field(LINE));
  }

  static long numberAt(const char *flash) {
    long number = 0;
    for (char digit; (digit = TEST_MENU_READ(flash++)) >= '0' && digit <= '9';) number = 10 * number + digit - '0';
    return number;
  }
};

enum Outcome { PASSED, FAILED, IGNORED };

struct State {
  Case *first;
  const Case *running;
  long allowedLeak;
  jmp_buf abort;
};

inline State &state() {
  static State shared;
  return shared;
}

inline Case::Case(const char *description, const Function *functions) : description(description), functions(functions) {
  Case **place = &state().first;
  while (*place && !comesBefore(**place)) place = &(*place)->next;
  next = *place;
  *place = this;
}

// Lets the running case keep this many bytes of heap. A [leaks] tag outranks it.
static inline void allowLeak(long bytes) { state().allowedLeak = bytes; }

// Only the file's name is kept. Its whole path would fill an Uno, and tie the firmware to one checkout.
constexpr size_t nameStart(const char *path, size_t end) {
  return end == 0 || path[end - 1] == '/' || path[end - 1] == '\\' ? end : nameStart(path, end - 1);
}

constexpr char letterAt(const char *path, size_t length, size_t index) { return index < length ? path[index] : 0; }

}  // namespace TestMenu

#define TEST_MENU_QUOTE_(text) #text
#define TEST_MENU_QUOTE(text) TEST_MENU_QUOTE_(text)
#define TEST_MENU_JOIN_(a, b) a##b
#define TEST_MENU_JOIN(a, b) TEST_MENU_JOIN_(a, b)
#define TEST_MENU_LETTER(n) \
  TestMenu::letterAt(__FILE__, sizeof __FILE__ - 1, TestMenu::nameStart(__FILE__, sizeof __FILE__ - 1) + n)
#define TEST_MENU_FOUR(n) TEST_MENU_LETTER(n), TEST_MENU_LETTER(n + 1), TEST_MENU_LETTER(n + 2), TEST_MENU_LETTER(n + 3)
#define TEST_MENU_SIXTEEN(n) TEST_MENU_FOUR(n), TEST_MENU_FOUR(n + 4), TEST_MENU_FOUR(n + 8), TEST_MENU_FOUR(n + 12)
#define TEST_MENU_FIELDS(name, tags, parts) \
  "\x1f" "TestMenu1" "\x1f" TEST_MENU_QUOTE(__LINE__) "\x1f" name "\x1f" tags "\x1f" parts

#define TEST_MENU_DECLARE(id, name, tags, parts, ...)                                          \
  static const struct {                                                                        \
    char file[TestMenu::FILE_SIZE], fields[sizeof TEST_MENU_FIELDS(name, tags, parts)];        \
  } TEST_MENU_JOIN(id, _description) TEST_MENU_FLASH = {                                       \
      {TEST_MENU_SIXTEEN(0), TEST_MENU_SIXTEEN(16)}, TEST_MENU_FIELDS(name, tags, parts)};     \
  static const TestMenu::Function TEST_MENU_JOIN(id, _functions)[] = {__VA_ARGS__, 0};         \
  static TestMenu::Case TEST_MENU_JOIN(id, _case)((const char *)&TEST_MENU_JOIN(id, _description), \
                                                  TEST_MENU_JOIN(id, _functions));

// The body is a method, because arduino-cli would write a prototype for a plain function.
#define TEST_MENU_SINGLE(id, name, tags)        \
  namespace {                                   \
  struct id {                                   \
    static void run();                          \
  };                                            \
  }                                             \
  TEST_MENU_DECLARE(id, name, tags, "", id::run) \
  void id::run()

#define TEST_MENU_ID TEST_MENU_JOIN(TestMenuCase, __COUNTER__)

#undef TEST_CASE
#undef TEST_CASE_MULTIPLE_STAGES
#undef TEST_CASE_MULTIPLE_DEVICES

#define TEST_CASE(name, tags) TEST_MENU_SINGLE(TEST_MENU_ID, name, tags)
// The functions run one after another, with a restart between them.
#define TEST_CASE_MULTIPLE_STAGES(name, tags, ...) \
  TEST_MENU_DECLARE(TEST_MENU_ID, name, tags "[multi_stage]", #__VA_ARGS__, __VA_ARGS__)
// The functions run at once, each on a board of its own.
#define TEST_CASE_MULTIPLE_DEVICES(name, tags, ...) \
  TEST_MENU_DECLARE(TEST_MENU_ID, name, tags "[multi_device]", #__VA_ARGS__, __VA_ARGS__)
