// All that differs between boards: flash strings, the heap and restarting.
#pragma once

#include <Arduino.h>
#include <stdint.h>
#include <stdlib.h>

#if defined(PROGMEM) && defined(pgm_read_byte) && defined(PSTR)
#define TEST_MENU_FLASH PROGMEM
#define TEST_MENU_TEXT(literal) PSTR(literal)
#define TEST_MENU_READ(address) ((char)pgm_read_byte(address))
#else
#define TEST_MENU_FLASH
#define TEST_MENU_TEXT(literal) (literal)
#define TEST_MENU_READ(address) (*(address))
#endif

#ifndef TEST_MENU_SERIAL
#define TEST_MENU_SERIAL Serial
#endif

#if defined(__AVR__)
#include <avr/wdt.h>
extern "C" {
extern char __heap_start, *__brkval;
extern struct __freelist *__flp;
}
#elif defined(__arm__) && defined(__NEWLIB__)
#include <malloc.h>
#endif

// The functions are static, not inline: on AVR a flash string cannot be part of a function that the linker merges.
namespace TestMenu {

// Grows by what is allocated. Only differences mean anything. Where the board cannot tell, there are none.
static inline long heapUsed() {
#if defined(__AVR__)
  struct FreeBlock {
    size_t size;
    FreeBlock *next;
  };
  long used = __brkval ? __brkval - &__heap_start : 0;
  for (FreeBlock *block = (FreeBlock *)__flp; block; block = block->next) used -= block->size + sizeof(size_t);
  return used;
#elif defined(ESP32) || defined(ESP8266)
  return -(long)ESP.getFreeHeap();
#elif defined(__arm__) && defined(__NEWLIB__)
  return mallinfo().uordblks;
#else
  return 0;
#endif
}

// Negative where the board cannot tell.
static inline long freeHeap() {
#if defined(__AVR__)
  return (long)SP - (long)(size_t)&__heap_start - heapUsed();
#elif defined(ESP32) || defined(ESP8266)
  return ESP.getFreeHeap();
#else
  return -1;
#endif
}

#if defined(__AVR__) || defined(ESP32) || defined(ESP8266) || defined(ARDUINO_ARCH_RP2040) || defined(__CORTEX_M)
// For [reset] cases, and the end of a stage.
static inline void restart() {
  TEST_MENU_SERIAL.flush();
#if defined(__AVR__)
  wdt_enable(WDTO_15MS);
#elif defined(ESP32) || defined(ESP8266)
  ESP.restart();
#elif defined(__CORTEX_M)
  NVIC_SystemReset();
#else
  rp2040.reboot();
#endif
  for (;;) {
  }
}
#endif

}  // namespace TestMenu
