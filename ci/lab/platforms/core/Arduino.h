// Just enough of the Arduino API for the tests' sketches, as a program on this machine.
#pragma once
#include <stddef.h>
#include <stdint.h>

#define F(text) text

class HostSerial {
 public:
  void begin(long) {}
  int available();
  int read();
  void write(uint8_t byte) { write(&byte, 1); }
  void write(const void *bytes, size_t count);
  void print(const char *text);
  void print(long number);
  template <typename T>
  void println(T value) {
    print(value);
    print("\r\n");
  }
};

extern HostSerial Serial;

unsigned long millis();
void delay(unsigned long milliseconds);
void setup();
void loop();
