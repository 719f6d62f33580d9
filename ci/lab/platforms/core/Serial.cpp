#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "Arduino.h"

HostSerial Serial;

// Standard input and output are the serial line. When it closes, the sketch ends.
static int next_byte = -1;

int HostSerial::available() {
  pollfd line = {STDIN_FILENO, POLLIN, 0};
  uint8_t byte;
  if (next_byte < 0 && poll(&line, 1, 1) > 0) {
    if (::read(STDIN_FILENO, &byte, 1) != 1) exit(0);
    next_byte = byte;
  }
  return next_byte >= 0;
}

int HostSerial::read() {
  int byte = available() ? next_byte : -1;
  next_byte = -1;
  return byte;
}

void HostSerial::write(const void *bytes, size_t count) {
  for (const char *at = (const char *)bytes, *end = at + count; at < end;) {
    ssize_t sent = ::write(STDOUT_FILENO, at, end - at);
    if (sent < 0) exit(0);
    at += sent;
  }
}

void HostSerial::print(const char *text) { write(text, strlen(text)); }

void HostSerial::print(long number) {
  char digits[24];
  write(digits, snprintf(digits, sizeof digits, "%ld", number));
}

unsigned long millis() {
  timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

void delay(unsigned long milliseconds) { usleep(milliseconds * 1000); }
